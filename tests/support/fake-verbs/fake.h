/* A strict stand-in for libibverbs and librdmacm, for what Soft-RoCE cannot show.
 *
 * Its devices share one fabric within the process, and really carry datagrams. Any breach of the
 * rules of UD verbs aborts the program with "fake verbs: " and the rule, also where a real device
 * would fail in silence.
 *
 * Link libfakeverbs.la and call fake_add_device(). Or preload .libs/fake-verbs.so into any program,
 * with FAKE_VERBS naming a profile for each device: FAKE_VERBS=roce,infiniband. */
#ifndef TESTS_SUPPORT_FAKE_VERBS_FAKE_H
#define TESTS_SUPPORT_FAKE_VERBS_FAKE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#pragma GCC visibility push(default)
#include <infiniband/verbs.h>
#include <rdma/rdma_cma.h>
#pragma GCC visibility pop

#define FAKE_PORTS_MAX 2
#define FAKE_GIDS_MAX 24
#define FAKE_KEYS_MAX 128

struct fake_profile {
    const char *name;
    enum ibv_transport_type transport;
    uint8_t link_layer;

    /* What the device grants. It advertises `advertised_factor` times as much. */
    uint32_t elements;
    uint32_t inline_bytes;
    uint32_t depth;
    int advertised_factor;

    int handles;
    bool has_sqe_state; /* a failed send leads to SQE, not ERR */
    enum fake_reset {
        FAKE_RESET_WORKS,
        FAKE_RESET_IGNORED, /* by a queue pair in error, which then refuses INIT */
        FAKE_RESET_CORRUPTS /* the provider's tables, which is a breach */
    } reset;

    bool refuses_datagrams; /* a UD queue pair gives EOPNOTSUPP */
    bool refuses_channels;  /* so does a completion queue with a channel */
    bool cuts_source; /* queue pairs are numbered past 65,535, and completions lose those bits */
    bool has_heap_queues; /* they count as locked memory, and need ibv_fork_init() on old kernels */
};

/* A real provider, as its source describes it: "mlx5" (on InfiniBand), "mlx5-roce", "efa",
 * "efa-old", "irdma", "bnxt_re", "mana". Or a plain "infiniband", "roce" or "iwarp" device, a
 * "narrow" one (one element, nothing inline) or a "boastful" one (refuses what it advertises). */
struct fake_profile fake_profile(const char *name);

/* Tests change these at will, and raise whatever event a device would. */
struct fake_port {
    enum ibv_port_state state;
    enum ibv_mtu mtu;
    enum ibv_mtu reported_mtu; /* at the last query */
    uint16_t lid;
    bool needs_grh;
    uint16_t keys[FAKE_KEYS_MAX];
    uint8_t width; /* as ibv_port_attr's active_width */

    bool is_silent; /* it carries nothing, whatever its state */
    unsigned rail;  /* only ports on the same one hear each other */
    unsigned mac;   /* a RoCE handle leads to the one that its port had when it was made */

    /* On RoCE, at first: link-local as v1 and v2, then 192.0.2.N as v1 and v2. */
    struct fake_gid {
        union ibv_gid value; /* zero: unused */
        enum ibv_gid_type type;
        uint32_t interface; /* the index that the table gives, or 0 */
    } gids[FAKE_GIDS_MAX];
};

struct fake_device {
    struct ibv_device verbs;
    struct fake_profile profile;
    uint8_t port_count;
    struct fake_port ports[FAKE_PORTS_MAX];

    bool is_removed;   /* no longer listed, though open contexts go on */
    bool is_dead;      /* every verb but the destroying ones fails */
    bool is_unplugged; /* and those too, though the kernel has taken their objects back */
    int open_count;
    int handle_count;
    struct fake_device *next;
};

struct fake_settings {
    size_t memlock_limit;
    enum ibv_fork_status fork_status;
    bool holds_sends; /* until fake_release_sends() */

    unsigned failing_call;    /* the call with this number fails; they count from 1 */
    const char *failing_verb; /* every call of this verb fails */
    int error;                /* with this errno */
};

struct fake_counts {
    unsigned calls; /* of verbs that can fail */
    unsigned posts; /* calls of ibv_post_send() */
    unsigned sends;
    unsigned signalled_sends;
    unsigned inline_sends;
    unsigned arms;
    unsigned drops; /* for want of a receive buffer */
    unsigned handles_made;
    unsigned handles_destroyed;
    unsigned handles_destroyed_in_place; /* by the process's first thread */
    unsigned firmware_commands;          /* queries of a port, a P_Key or a queue pair */
    struct ibv_ah_attr last_handle;
    unsigned lookups; /* calls of rdma_connect() */
    size_t pinned_bytes;
    size_t most_pinned_bytes;
};

extern struct fake_settings fake_settings;
extern struct fake_counts fake_counts;

/* Adds fakeN, counting from 0. Its first port has the LID 10 * N + 1, and its addresses end in
 * that. */
struct fake_device *fake_add_device(struct fake_profile profile);

/* Removes the devices and restores the settings. Anything still open is a breach. */
void fake_reset(void);

struct fake_gid fake_gid(const char *address, enum ibv_gid_type type);

/* For every context of the device. Events about a queue come once for each that it has. */
void fake_raise(struct fake_device *device, enum ibv_event_type type);

/* As a fatal error does; clearing `is_dead` lets the device be opened again. */
void fake_kill(struct fake_device *device);

/* The next send of each of the device's queue pairs fails. */
void fake_spoil_next_send(struct fake_device *device);

/* Puts the device's queue pairs in ERR, without an event. */
void fake_break_queue_pairs(struct fake_device *device);

/* Delivers `size` bytes, whatever the MTU, to each of the device's queue pairs. */
void fake_intrude(struct fake_device *device, size_t size);

/* Stands for a fork, which is a breach while there are heap queues that nothing has protected. */
void fake_fork(void);

void fake_release_sends(void);

/* While set, ibv_create_ah() blocks for a RoCE neighbour that does not exist, and then fails. */
void fake_stall_absent_neighbours(bool stalls);

#endif
