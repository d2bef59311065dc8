/* The manager: an instance's clients, their jobs, the queue, and the free slots. It does no I/O of
 * its own and is handed the time.
 *
 * Clients talk to it in the messages of messages/session.h, and hosts in those of messages/job.h.
 */
#ifndef RUNTIME_MANAGER_MANAGER_H
#define RUNTIME_MANAGER_MANAGER_H

#include <ev.h>

#include "runtime/messages/session.h"
#include "runtime/overlay/loss.h"

struct manager;
struct client;

/* None of these may call the manager. */
struct manager_transport {
    double (*now)(void *context); /* seconds that never go back, above 0 */

    /* manager_step() has work. */
    void (*wake)(void *context);

    /* A job's channel over those daemons, for channel_close(). */
    struct channel *(*open_channel)(void *context, const int *daemons, int count);

    /* Starts a daemon on a host that has none, and gives its number. */
    int (*start_daemon)(void *context, const struct host *host);

    /* As ipc_relay() and ipc_relay_is_busy(), for the connection that a client was added with. */
    struct channel *(*relay)(void *connection, struct channel *channel);
    bool (*relay_is_busy)(struct channel *relay);

    /* The instance has no more to do. Stop its daemons, and soon if `hurried`. */
    void (*finished)(void *context, bool hurried);
};

struct manager_settings {
    const struct manager_transport *transport;
    void *context;
    struct ev_loop *loop;    /* for wire-up's timers */
    struct channel *daemons; /* the instance's own */

    /* Copied. The daemons that are being started are on the hosts that `started` names. */
    const struct hostlist *hosts;
    const uint32_t *started;
    uint32_t started_count;

    bool standing;      /* any client may submit jobs; otherwise only the owner */
    bool single_job;    /* the instance is finished when the first job has ended */
    bool virtual_hosts; /* several may share a machine */
    json_t *options;    /* what the instance was started with, for clients to compare with theirs */
};

struct manager *manager_new(const struct manager_settings *settings);

/* Ends its jobs and frees its clients, without a word to either. */
void manager_free(struct manager *manager);

/* The owner is the client that started the instance. `process` is what its jobs are named by. */
struct client *manager_add_client(struct manager *manager, struct channel *channel,
                                  void *connection, pid_t process, bool is_owner);

/* Call before its connection is freed. Its jobs are killed, and the owner takes the instance along.
 */
void manager_remove_client(struct client *client);

/* An ensemble's tasks keep off a host until then, so that a login that hangs holds none up. */
void manager_hear_joined(struct manager *manager, int daemon);

/* Whether the only job is being ended by its user, while some of its hosts have yet to start. */
bool manager_awaits_hosts_in_vain(const struct manager *manager);

/* Every daemon has joined or is lost. */
void manager_hear_ready(struct manager *manager);

void manager_lose_daemon(struct manager *manager, int daemon, const struct loss *loss);

/* Ends every job as if its client had got the signal, and takes no more. */
void manager_cancel(struct manager *manager, int number);

/* Starts and ends jobs. Gives the time at which to call it again if it is not woken, or 0. */
double manager_step(struct manager *manager);

#endif
