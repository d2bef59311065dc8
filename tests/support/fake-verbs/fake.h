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
#define FAKE_KEYS_MAX 4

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
    bool has_srq;
    bool can_resize_srq;
    bool has_sqe_state; /* a failed send leads to SQE, not ERR */
};

/* "infiniband", "roce", "narrow" (one element, nothing inline, no SRQ), "boastful" (refuses what it
 * advertises), "efa" or "iwarp". */
struct fake_profile fake_profile(const char *name);

/* Tests change these at will, and raise whatever event a device would. */
struct fake_port {
    enum ibv_port_state state;
    enum ibv_mtu mtu;
    enum ibv_mtu reported_mtu; /* at the last query */
    uint16_t lid;
    bool needs_grh;
    uint16_t keys[FAKE_KEYS_MAX];

    /* On RoCE, at first: link-local as v1 and v2, then 192.0.2.N as v1 and v2. */
    struct fake_gid {
        union ibv_gid value; /* zero: unused */
        enum ibv_gid_type type;
    } gids[FAKE_GIDS_MAX];
};

struct fake_device {
    struct ibv_device verbs;
    struct fake_profile profile;
    uint8_t port_count;
    struct fake_port ports[FAKE_PORTS_MAX];

    bool is_removed; /* no longer listed, though open contexts go on */
    bool is_dead;    /* every verb but the destroying ones fails */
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
    unsigned lookups; /* calls of rdma_connect() */
    size_t pinned_bytes;
    size_t most_pinned_bytes;
};

extern struct fake_settings fake_settings;
extern struct fake_counts fake_counts;

/* Adds fakeN, counting from 0. Its first port has the LID and the last address byte 10 * N + 1. */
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

void fake_release_sends(void);

/* While set, ibv_create_ah() blocks for a RoCE neighbour that does not exist, and then fails. */
void fake_stall_absent_neighbours(bool stalls);

#endif
