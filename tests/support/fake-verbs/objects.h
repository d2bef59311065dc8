/* The fake's own state. One lock guards all of it. */
#ifndef TESTS_SUPPORT_FAKE_VERBS_OBJECTS_H
#define TESTS_SUPPORT_FAKE_VERBS_OBJECTS_H

#include "tests/support/fake-verbs/fake.h"

#include <errno.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include <utlist.h>

#define FAKE_ELEMENTS_MAX 32
#define FAKE_INLINE_MAX 512
#define FAKE_GRH_SIZE 40
#define FAKE_IPV4_OFFSET_IN_GID 12

struct fake_event {
    struct ibv_async_event verbs;
    struct fake_event *next;
};

struct fake_context {
    struct ibv_context verbs;
    struct fake_device *device;
    bool is_dead;
    int children;
    int unacknowledged;
    struct fake_event *events;
    struct ibv_comp_channel *lost_channel; /* that could not be destroyed */
    struct fake_context *next;
};

struct fake_pd {
    struct ibv_pd verbs;
    int children;
};

struct fake_mr {
    struct ibv_mr verbs;
    int access;
    struct fake_mr *next;
};

struct fake_ah {
    struct ibv_ah verbs;
    struct ibv_ah_attr attributes;
    struct fake_gid source; /* as it was when the handle was made */
    unsigned target_mac;
};

struct fake_cq {
    struct ibv_cq verbs;
    struct fake_completion {
        struct ibv_wc verbs;
        struct fake_qp *qp;
        uint64_t send_number; /* counted from 1; 0 for a receive */
    } * entries;
    size_t first;
    size_t count;

    size_t locked_bytes;
    bool is_armed;
    unsigned unread_events;
    unsigned unacknowledged;
    int users;
    struct fake_cq *next;
};

/* The receives that are posted to a queue pair. */
struct fake_receives {
    struct fake_receive {
        uint64_t id;
        struct ibv_sge element;
    } * entries;
    size_t first;
    size_t count;
    size_t depth;
};

struct fake_send {
    struct ibv_send_wr request;
    struct ibv_sge elements[FAKE_ELEMENTS_MAX];
    uint8_t inline_bytes[FAKE_INLINE_MAX];
    size_t size;
    bool is_polled;
};

struct fake_qp {
    struct ibv_qp verbs;
    struct ibv_qp_cap granted;
    uint8_t port;
    uint16_t key_index;
    uint32_t queue_key;
    bool spoils_next_send;
    bool survives_fork;
    size_t locked_bytes;

    struct fake_receives receives;
    struct fake_send *sends;
    uint64_t posted;
    uint64_t executed;
    uint64_t freed; /* a slot is free only once its completion, or a later one, was polled */

    struct fake_qp *next;
};

struct fake_world {
    pthread_mutex_t lock;
    pthread_cond_t has_changed;
    struct fake_device *devices;
    struct fake_context *contexts;
    struct fake_mr *registrations;
    struct fake_cq *cqs;
    struct fake_qp *qps;
    bool stalls;
};

extern struct fake_world fake_world;

/* Holds the lock until the end of the block. */
#define FAKE_LOCKED __attribute__((cleanup(fake_unlock), unused)) int fake_guard = fake_lock()
int fake_lock(void);
void fake_unlock(const int *guard);

#define FAKE_RULE(condition, rule) ((condition) ? (void)0 : fake_breach(__func__, rule))
_Noreturn void fake_breach(const char *verb, const char *rule);

/* Counts a call of a verb. Returns 0, or the errno with which it is to fail, and sets errno. */
int fake_refusal(const char *verb, const struct ibv_context *context);

/* What a device's queue takes of locked memory, or 0. */
size_t fake_queue_size(const struct ibv_context *context, size_t entries, size_t entry_bytes);

/* Charges locked memory. False if that would pass the limit. */
bool fake_lock_memory(size_t bytes);

/* What a verb that has destroyed something returns. */
int fake_destroyed(const struct ibv_context *context);

/* Sets errno and returns NULL. */
void *fake_refuse(int error);

/* Zeroed, and never by way of malloc(), whose failures are for the code under test. */
void *fake_allocate(size_t size);

/* A descriptor that is readable once for each fake_signal(). */
int fake_event_fd(void);
void fake_signal(int fd);
bool fake_take_signal(int fd);

static inline struct fake_context *fake_context_of(const struct ibv_context *context)
{
    return (struct fake_context *)context;
}

static inline struct fake_device *fake_device_of(const struct ibv_context *context)
{
    return fake_context_of(context)->device;
}

static inline bool fake_is_efa(const struct fake_device *device)
{
    return device->profile.transport == IBV_TRANSPORT_UNSPECIFIED;
}

static inline struct fake_send *fake_send_at(const struct fake_qp *qp, uint64_t number)
{
    return &qp->sends[number % qp->granted.max_send_wr];
}

/* Calling these also draws every part of the fake out of its archive, ahead of the real thing. */
void fake_check_devices_closed(void);
void fake_check_cm_closed(void);

void fake_queue_event(struct ibv_context *context, struct ibv_async_event event);

/* Drops the unread events about an object that is being destroyed. */
void fake_cancel_events(struct ibv_context *context, const void *object);

/* The port with this GID, which is of any type if `type` is negative. Sets `device`. */
struct fake_port *fake_find_gid(const union ibv_gid *gid, int type, struct fake_device **device);

void fake_check_element(const struct ibv_pd *pd, const struct ibv_sge *element, int access);
void fake_complete(struct ibv_cq *cq, struct fake_completion completion);
void fake_enter_error(struct fake_qp *qp);

int fake_poll_cq(struct ibv_cq *verbs, int capacity, struct ibv_wc *completions);
int fake_req_notify_cq(struct ibv_cq *verbs, int solicited_only);
int fake_post_send(struct ibv_qp *verbs, struct ibv_send_wr *request, struct ibv_send_wr **refused);
int fake_post_recv(struct ibv_qp *verbs, struct ibv_recv_wr *request, struct ibv_recv_wr **refused);

#endif
