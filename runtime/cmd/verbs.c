/* Stands between the launcher's copy of liboob and rdma-core, which is loaded only on a host that
 * may have an RDMA device. Loading its four libraries is a fifth of what a daemon costs.
 *
 * If liboob makes a call that is missing here, the linker takes it from rdma-core, and the
 * libraries are loaded as the program starts. */
#include <dlfcn.h>
#include <errno.h>
#include <unistd.h>

#include <infiniband/verbs.h>
#include <rdma/rdma_cma.h>

#include "help/help.h"
#include "runtime/util/status.h"

/* It brings libibverbs along. */
#define LIBRARY "librdmacm.so.1"

static void *find(const char *name)
{
    void *library = dlopen(LIBRARY, RTLD_LAZY);
    void *call = library ? dlsym(library, name) : NULL;

    if (!call) {
        help_show("rdma-core-missing", HELP_ARGS("cause", dlerror()));
        _exit(STATUS_LAUNCHER);
    }
    return call;
}

/* liboob makes no other call until this has shown it a device. A container may lack either path. */
struct ibv_device **ibv_get_device_list(int *num_devices)
{
    if (access("/sys/class/infiniband_verbs", F_OK) < 0 && access("/dev/infiniband", F_OK) < 0) {
        errno = ENOSYS;
        return NULL;
    }
    return ((__typeof__(ibv_get_device_list) *)find("ibv_get_device_list"))(num_devices);
}

/* The parentheses keep a macro of the same name from expanding. */
#define FORWARD(result, name, parameters, ...)      \
    result(name) parameters                         \
    {                                               \
        static __typeof__(name) *_Atomic call;      \
        if (!call)                                  \
            call = (__typeof__(name) *)find(#name); \
        return call(__VA_ARGS__);                   \
    }

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
FORWARD(ssize_t, _ibv_query_gid_table,
        (struct ibv_context * a, struct ibv_gid_entry *b, size_t c, uint32_t d, size_t e), a, b, c,
        d, e)
FORWARD(void, ibv_ack_async_event, (struct ibv_async_event * a), a)
FORWARD(void, ibv_ack_cq_events, (struct ibv_cq * a, unsigned int b), a, b)
FORWARD(struct ibv_pd *, ibv_alloc_pd, (struct ibv_context * a), a)
FORWARD(int, ibv_close_device, (struct ibv_context * a), a)
FORWARD(struct ibv_ah *, ibv_create_ah, (struct ibv_pd * a, struct ibv_ah_attr *b), a, b)
FORWARD(struct ibv_comp_channel *, ibv_create_comp_channel, (struct ibv_context * a), a)
FORWARD(struct ibv_cq *, ibv_create_cq,
        (struct ibv_context * a, int b, void *c, struct ibv_comp_channel *d, int e), a, b, c, d, e)
FORWARD(struct ibv_qp *, ibv_create_qp, (struct ibv_pd * a, struct ibv_qp_init_attr *b), a, b)
FORWARD(int, ibv_dealloc_pd, (struct ibv_pd * a), a)
FORWARD(int, ibv_dereg_mr, (struct ibv_mr * a), a)
FORWARD(int, ibv_destroy_ah, (struct ibv_ah * a), a)
FORWARD(int, ibv_destroy_comp_channel, (struct ibv_comp_channel * a), a)
FORWARD(int, ibv_destroy_cq, (struct ibv_cq * a), a)
FORWARD(int, ibv_destroy_qp, (struct ibv_qp * a), a)
FORWARD(const char *, ibv_event_type_str, (enum ibv_event_type a), a)
FORWARD(int, ibv_fork_init, (void), )
FORWARD(void, ibv_free_device_list, (struct ibv_device * *a), a)
FORWARD(int, ibv_get_async_event, (struct ibv_context * a, struct ibv_async_event *b), a, b)
FORWARD(int, ibv_get_cq_event, (struct ibv_comp_channel * a, struct ibv_cq **b, void **c), a, b, c)
FORWARD(enum ibv_fork_status, ibv_is_fork_initialized, (void), )
FORWARD(int, ibv_modify_qp, (struct ibv_qp * a, struct ibv_qp_attr *b, int c), a, b, c)
FORWARD(struct ibv_context *, ibv_open_device, (struct ibv_device * a), a)
FORWARD(int, ibv_query_device, (struct ibv_context * a, struct ibv_device_attr *b), a, b)
FORWARD(int, ibv_query_pkey, (struct ibv_context * a, uint8_t b, int c, __be16 *d), a, b, c, d)
FORWARD(int, ibv_query_port, (struct ibv_context * a, uint8_t b, struct _compat_ibv_port_attr *c),
        a, b, c)
FORWARD(int, ibv_query_qp,
        (struct ibv_qp * a, struct ibv_qp_attr *b, int c, struct ibv_qp_init_attr *d), a, b, c, d)
FORWARD(struct ibv_mr *, ibv_reg_mr, (struct ibv_pd * a, void *b, size_t c, int d), a, b, c, d)
FORWARD(struct ibv_mr *, ibv_reg_mr_iova2,
        (struct ibv_pd * a, void *b, size_t c, uint64_t d, unsigned int e), a, b, c, d, e)
FORWARD(int, rdma_accept, (struct rdma_cm_id * a, struct rdma_conn_param *b), a, b)
FORWARD(int, rdma_ack_cm_event, (struct rdma_cm_event * a), a)
FORWARD(int, rdma_bind_addr, (struct rdma_cm_id * a, struct sockaddr *b), a, b)
FORWARD(int, rdma_connect, (struct rdma_cm_id * a, struct rdma_conn_param *b), a, b)
FORWARD(struct rdma_event_channel *, rdma_create_event_channel, (void), )
FORWARD(int, rdma_create_id,
        (struct rdma_event_channel * a, struct rdma_cm_id **b, void *c, enum rdma_port_space d), a,
        b, c, d)
FORWARD(void, rdma_destroy_event_channel, (struct rdma_event_channel * a), a)
FORWARD(int, rdma_destroy_id, (struct rdma_cm_id * a), a)
FORWARD(void, rdma_free_devices, (struct ibv_context * *a), a)
FORWARD(int, rdma_get_cm_event, (struct rdma_event_channel * a, struct rdma_cm_event **b), a, b)
FORWARD(struct ibv_context **, rdma_get_devices, (int *a), a)
FORWARD(int, rdma_listen, (struct rdma_cm_id * a, int b), a, b)
FORWARD(int, rdma_resolve_addr,
        (struct rdma_cm_id * a, struct sockaddr *b, struct sockaddr *c, int d), a, b, c, d)
FORWARD(int, rdma_resolve_route, (struct rdma_cm_id * a, int b), a, b)
FORWARD(int, rdma_set_option, (struct rdma_cm_id * a, int b, int c, void *d, size_t e), a, b, c, d,
        e)
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
