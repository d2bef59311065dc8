/* Preloaded into a program, makes its real queue pair fail again and again, as SPOIL says:
 *
 *     send       a request gets a key that the device does not know
 *     receive    a buffer is posted too short for any datagram
 *     silent     the queue pair is moved to ERR, with no completion to tell of it
 *
 * It writes to standard error whenever a queue pair goes from ERR to RESET, and whenever an address
 * handle is refused, with the number of sends that were posted while that call blocked. */
#include <dlfcn.h>
#include <errno.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#pragma GCC visibility push(default)
#include <infiniband/verbs.h>
#pragma GCC visibility pop

#define CALLS_BETWEEN_FAULTS 40
#define RESETS 3 /* after which the faults end */
#define UNKNOWN_KEY 0x7fffff00

static struct ibv_context_ops real;
static atomic_uint posts;
static unsigned resets;

static bool is_due(const char *fault)
{
    static unsigned calls;
    const char *chosen = getenv("SPOIL");

    return chosen && strcmp(chosen, fault) == 0 && ++calls % CALLS_BETWEEN_FAULTS == 0 &&
           resets < RESETS;
}

static int post_send(struct ibv_qp *qp, struct ibv_send_wr *request, struct ibv_send_wr **refused)
{
    if (is_due("send")) {
        request->send_flags &= ~(unsigned)IBV_SEND_INLINE;
        request->sg_list->lkey = UNKNOWN_KEY;
    }

    posts++;
    int error = real.post_send(qp, request, refused);
    if (is_due("silent"))
        ibv_modify_qp(qp, &(struct ibv_qp_attr){.qp_state = IBV_QPS_ERR}, IBV_QP_STATE);
    return error;
}

static int post_recv(struct ibv_qp *qp, struct ibv_recv_wr *request, struct ibv_recv_wr **refused)
{
    uint32_t length = request->sg_list->length;

    if (is_due("receive"))
        request->sg_list->length = sizeof(struct ibv_grh) + 1;

    int error = real.post_recv(qp, request, refused);
    request->sg_list->length = length;
    return error;
}

struct ibv_ah *ibv_create_ah(struct ibv_pd *pd, struct ibv_ah_attr *attr)
{
    struct ibv_ah *(*create)(struct ibv_pd *, struct ibv_ah_attr *) = dlsym(RTLD_NEXT, __func__);
    unsigned before = posts;
    struct ibv_ah *handle = create(pd, attr);
    int error = errno;

    if (!handle)
        fprintf(stderr, "spoil: no handle after %u posts\n", posts - before);
    errno = error;
    return handle;
}

int ibv_modify_qp(struct ibv_qp *qp, struct ibv_qp_attr *attr, int attr_mask)
{
    int (*modify)(struct ibv_qp *, struct ibv_qp_attr *, int) = dlsym(RTLD_NEXT, __func__);
    struct ibv_context_ops *operations = &qp->context->ops;

    if (operations->post_send != post_send) {
        real = *operations;
        operations->post_send = post_send;
        operations->post_recv = post_recv;
    }

    if (qp->state == IBV_QPS_ERR && attr->qp_state == IBV_QPS_RESET) {
        resets++;
        fputs("spoil: reset\n", stderr);
    }
    return modify(qp, attr, attr_mask);
}
