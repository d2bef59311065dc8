/* liboob: reliable, ordered, authenticated messages between the processes of a job, over one RDMA
 * Unreliable Datagram queue pair a port, or over UDP where there is no RDMA path.
 *
 * Open an endpoint, hand its address to the other side, connect and send. Then call oob_process()
 * whenever oob_fd() is readable, or call oob_wait(), and take what happened from oob_next_event().
 *
 * Calls that can fail return an oob_status and set their outputs only on success. Where a call
 * takes an `oob_error **`, a failure also stores a report there, which the caller frees; pass NULL
 * to go without.
 *
 * While the program computes, a thread of the library acknowledges, resends and answers for it,
 * unless the option `progress` is "manual". Any call may come from any thread, but oob_close() must
 * be an endpoint's last. In a forked child, calls on an inherited endpoint fail with OOB_CLOSED and
 * oob_close() does nothing. The library never prints, exits, calls back or handles signals. */
#ifndef OOB_H
#define OOB_H

#include <stddef.h>
#include <stdint.h>
#include <sys/uio.h>

#ifdef __cplusplus
#define OOB_AS(type, value) static_cast<type>(value)
extern "C" {
#else
#define OOB_AS(type, value) ((type)(value))
#endif

#pragma GCC visibility push(default)

typedef struct oob_config oob_config;
typedef struct oob_endpoint oob_endpoint;
typedef struct oob_error oob_error;
typedef struct oob_event oob_event;
typedef struct oob_region oob_region;
typedef struct oob_table oob_table;

/* Names one connection of one endpoint. A handle is never reused, and is never OOB_PEER_NONE. */
typedef uint64_t oob_peer;
#define OOB_PEER_NONE OOB_AS(oob_peer, 0)

#define OOB_MESSAGE_MAX OOB_AS(size_t, 1 << 30) /* bytes in a message */
#define OOB_PIECES_MAX OOB_AS(size_t, 65536)    /* iovecs in a message */
#define OOB_KEY_MIN OOB_AS(size_t, 32)          /* bytes in a key */

/* Later releases may add statuses: treat one that you do not know as a failure. */
enum oob_status {
    OOB_OK = 0,
    OOB_AGAIN = -1,     /* send_budget is spent; OOB_EVENT_WRITABLE will follow */
    OOB_INVALID = -2,   /* a bad argument, option, key or address */
    OOB_NO_MEMORY = -3, /* memory, or locked memory, ran out */
    OOB_TOO_LARGE = -4, /* more bytes or pieces than a message may have */
    OOB_CLOSED = -5,    /* the connection has ended, or the endpoint is shut down */
    OOB_TIMED_OUT = -6, /* no answer in time */
    OOB_NO_ROUTE = -7,  /* no usable link, or none in common with the peer, or an unknown host */
    OOB_SYSTEM = -8,    /* the system or the device refused; the report says what */
    OOB_PROTOCOL = -9   /* the peer has the key but broke the protocol */
};

/* The library's version, such as "0.2.0". */
const char *oob_version(void);

/* ---- Errors ---- */

/* A few words on a status. Never NULL. */
const char *oob_status_text(int status);

/* The report for people: a headline, then indented lines with the cause and a remedy. It has no
 * last newline, is safe to print on a terminal, and lives as long as the error. */
const char *oob_error_text(const oob_error *error);

/* The report's stable name, as `oob-info --explain` takes it. */
const char *oob_error_topic(const oob_error *error);

/* Accepts NULL, as do oob_config_free, oob_close, oob_deregister, oob_event_free, oob_table_free.
 */
void oob_error_free(oob_error *error);

/* ---- Configuration ---- */

/* NULL without memory. */
oob_config *oob_config_new(void);

/* Sets an option; oob_list_options() names them all. An option that is not set takes the value of
 * the environment variable OOB_<NAME> when the configuration is used, or else its default. */
int oob_config_set(oob_config *config, const char *name, const char *value, oob_error **error);

/* Sets the job's key, which every endpoint needs: OOB_KEY_MIN or more secret bytes, hashed whole.
 * Only endpoints with the same key hear one another. The bytes are not kept. */
int oob_config_set_key(oob_config *config, const void *key, size_t size, oob_error **error);

void oob_config_free(oob_config *config);

/* ---- Endpoints ---- */

/* Opens every link that the configuration allows. The configuration may be freed afterwards. */
int oob_open(const oob_config *config, oob_endpoint **endpoint, oob_error **error);

/* One printable word that lists the endpoint's routes and holds no secret. It names this endpoint
 * alone, never a later one on the same port. The text lives, unchanged, until oob_close(). Once the
 * host's addresses have changed, a new call gives a new text. */
const char *oob_address(const oob_endpoint *endpoint);

/* Refuses further sends and connections, waits up to `timeout_ms` (-1: no limit) for the peers to
 * acknowledge all that was sent, then disconnects from each. The events that this raised, with one
 * for every lent send, can still be taken. Returns OOB_OK if all was acknowledged, else
 * OOB_TIMED_OUT, or OOB_CLOSED if a peer went away first or this is a second call. A peer whose
 * OOB_EVENT_DISCONNECTED was taken before the call does not count. Both sides may call it at once.
 * A live peer that neither does so nor frees its messages holds the wait up until the limit. */
int oob_shutdown(oob_endpoint *endpoint, int timeout_ms, oob_error **error);

/* Frees the endpoint and its regions at once, and tells the peers if it can. Unacknowledged
 * messages and events not yet taken are dropped; lent bytes are the caller's again, without
 * events. Events already taken stay valid. */
void oob_close(oob_endpoint *endpoint);

/* ---- Peers ---- */

/* Gives a handle to send to, without waiting. `address` is another endpoint's oob_address(), or
 * HOST:PORT ([IPV6]:PORT) of one whose `ports` option names that port. Nothing need be sent first:
 * the address of a peer that is already known gives its handle again, and a peer that connects to
 * us is announced by OOB_EVENT_CONNECTED.
 *
 * A HOST:PORT gives a new handle each time, and can turn out to be a known peer. Both handles then
 * work and end together; messages arrive under the one that was connected first. */
int oob_connect(oob_endpoint *endpoint, const char *address, oob_peer *peer, oob_error **error);

/* Ends a connection at once and tells the peer if it can. Messages not yet acknowledged may be
 * lost; each lent one raises OOB_EVENT_SENT with OOB_CLOSED. OOB_EVENT_DISCONNECTED follows only
 * for other handles of the same connection. */
int oob_disconnect(oob_endpoint *endpoint, oob_peer peer);

/* Sets when silence ends a connection with OOB_TIMED_OUT. With a positive `timeout_ms` the peer
 * is probed even while idle, and is given up after that long without an answer. A stopped process
 * looks dead; one that computes, or frees no events, does not. */
int oob_watch(oob_endpoint *endpoint, oob_peer peer, int timeout_ms);
#define OOB_WATCH_OFF 0          /* the default: peer_timeout, only while data is outstanding */
#define OOB_WATCH_SUSPENDED (-1) /* never give up, even with data outstanding */

/* Tries each route to the peer by itself for `timeout_ms`, with packets up to the largest that it
 * may carry; the peer's library answers. OOB_EVENT_PINGED follows, earlier if all routes answered
 * in full, and oob_list_routes() then has the results. */
int oob_ping(oob_endpoint *endpoint, oob_peer peer, int timeout_ms);

/* Keeps a pointer of the program's own with a handle. Each of the peer's events that is taken from
 * then on carries it, up to OOB_EVENT_DISCONNECTED; after oob_disconnect(), none does. */
int oob_set_peer_context(oob_endpoint *endpoint, oob_peer peer, void *context);
void *oob_peer_context(const oob_endpoint *endpoint, oob_peer peer);

/* ---- Under oobrun ---- */

/* As oob_open(), with the job's key, for each rank of a job: it returns once all have called it.
 * `config` may be NULL. */
int oob_open_job(const oob_config *config, oob_endpoint **endpoint, oob_error **error);

/* This process's rank, from 0, and how many there are. */
int oob_rank(const oob_endpoint *endpoint);
int oob_job_size(const oob_endpoint *endpoint);

/* As oob_connect(), to another rank. */
int oob_connect_rank(oob_endpoint *endpoint, int rank, oob_peer *peer, oob_error **error);

/* A peer's rank, whichever side connected; or a status, which is negative. */
int oob_peer_rank(oob_endpoint *endpoint, oob_peer peer);

/* ---- Sending ---- */

/* Every message is authenticated and encrypted, but for those that the option zero_copy=yes lets
 * oob_sendv() send in place. This flag keeps a message encrypted there too. */
#define OOB_ENCRYPT 1U

/* The message overtakes the peer's ordinary ones, and is limited by neither budget, but by a small
 * one of its own. Urgent messages keep their order among themselves only. */
#define OOB_URGENT 2U
#define OOB_URGENT_MAX OOB_AS(size_t, 4096) /* bytes in such a message */

/* Queues a copy of a message. Messages to one peer arrive whole, in order and once, until the
 * connection ends. The first of a burst leaves at once; the rest may wait to share packets until
 * the next oob_process(), or about 10 ms for the library's thread.
 *
 * Returns OOB_AGAIN, having queued nothing, while more than send_budget bytes are unacknowledged,
 * unless this peer has no more than its equal share of that. */
int oob_send(oob_endpoint *endpoint, oob_peer peer, uint32_t tag, const void *data, size_t size,
             unsigned flags);

/* As oob_send() to each of `peers`, from one copy. A failure queues nothing for any. Peers that
 * have ended are passed over, unless all have. */
int oob_send_many(oob_endpoint *endpoint, const oob_peer *peers, size_t count, uint32_t tag,
                  const void *data, size_t size, unsigned flags);

/* As oob_send(), but gathers the message from `pieces` and borrows their bytes: after OOB_OK, they
 * must stay mapped and unchanged until the one OOB_EVENT_SENT that carries `context`. The array
 * itself is copied. Pieces are host memory, and may be empty or read-only. With zero_copy=yes,
 * large ones are sent in place: registered with the device when their turn comes, and deregistered
 * before the event. */
int oob_sendv(oob_endpoint *endpoint, oob_peer peer, uint32_t tag, const struct iovec *pieces,
              size_t count, unsigned flags, void *context);

/* Registers a long-lived buffer once, so that oob_sendv() need not do so for each send from it.
 * It must stay mapped until oob_deregister(). Without zero_copy=yes or an RDMA device, this does
 * nothing and succeeds. */
int oob_register(oob_endpoint *endpoint, const void *data, size_t size, oob_region **region,
                 oob_error **error);

/* Gives a region up. Sends that are using it keep it registered until they end. */
void oob_deregister(oob_region *region);

/* ---- Progress and events ---- */

/* A descriptor to poll for reading, and nothing else. It is readable whenever oob_process() has
 * work, timers included, and after events were queued outside it. Events that oob_process() left in
 * the queue do not keep it readable. */
int oob_fd(const oob_endpoint *endpoint);

/* Receives, sends and runs timers: a bounded amount of work, without blocking. */
int oob_process(oob_endpoint *endpoint);

/* Processes until an event is queued. Returns OOB_TIMED_OUT after `timeout_ms` (-1: no limit)
 * without one, OOB_AGAIN if a signal handler ran first, or OOB_CLOSED after oob_shutdown(). */
int oob_wait(oob_endpoint *endpoint, int timeout_ms);

/* Later releases may add types: free an event that you do not know. */
typedef enum oob_event_type {
    OOB_EVENT_MESSAGE = 1,      /* peer, tag, data, size */
    OOB_EVENT_SENT = 2,         /* peer, tag, size, context, status. OOB_OK: the peer's library has
                                   the message. Otherwise it may or may not have arrived. */
    OOB_EVENT_WRITABLE = 3,     /* after OOB_AGAIN: try all refused sends again */
    OOB_EVENT_CONNECTED = 4,    /* peer: heard for the first time, whichever side began */
    OOB_EVENT_DISCONNECTED = 5, /* peer, status, error: the handle is dead. OOB_CLOSED: the peer
                                   itself ended the connection, which is no proof that it was
                                   done: its reason can be lost. */
    OOB_EVENT_PINGED = 6,       /* peer, status: OOB_OK if any route answered oob_ping() */
    OOB_EVENT_NOTICE = 7        /* error: work goes on, but a person should know, as when the
                                   locked-memory limit forces copies */
} oob_event_kind; /* C++ needs this name: there, the function below hides the enum's own */

/* The oldest event, now the caller's, or NULL. */
oob_event *oob_next_event(oob_endpoint *endpoint);

/* What an event's type does not have reads as 0 or NULL. Pointers live as long as the event, and
 * a message's data is aligned as malloc() aligns. */
int oob_event_type(const oob_event *event);
oob_peer oob_event_peer(const oob_event *event);
uint32_t oob_event_tag(const oob_event *event);
const void *oob_event_data(const oob_event *event);
size_t oob_event_size(const oob_event *event);
void *oob_event_context(const oob_event *event);
void *oob_event_peer_context(const oob_event *event);
int oob_event_status(const oob_event *event);
const oob_error *oob_event_error(const oob_event *event);

/* Freeing a message returns its share of receive_budget, which lets the senders go on. */
void oob_event_free(oob_event *event);

/* ---- Looking inside ---- */

/* Reads one of the endpoint's counters by name; oob_list_counters() names them all. */
int oob_counter(const oob_endpoint *endpoint, const char *name, uint64_t *value);

/* Each list is a snapshot in rows of named text cells; later releases may add cells.
 *
 * options:  name, default, description
 * counters: name, value, description
 * links:    a row for each address of each RDMA port and IP interface of this host, and for each
 *           port that has none; those that the configuration would use come in order of preference.
 *           link ("ud" or "udp"), device, address, mtu, state, used ("yes" or "no"), and reason if
 *           not used. For UD also port, link_layer, lid, gid_index and gid_type.
 * routes:   a row for each route to a peer, best first.
 *           link, device, port (UD only), local, remote, active ("yes" or "no"), state ("untried",
 *           "silent", "down" or "working"), mtu (the largest datagram that both ends allow),
 *           mtu_in_use (of the active route: less on a narrow path), and where known carried (the
 *           largest that a probe was answered at), rtt_us and reason. Until a HOST:PORT answers,
 *           its rows have only link, remote, active, state and reason. */
int oob_list_options(oob_table **table);
int oob_list_counters(const oob_endpoint *endpoint, oob_table **table);
int oob_list_links(const oob_config *config, oob_table **table, oob_error **error);
int oob_list_routes(const oob_endpoint *endpoint, oob_peer peer, oob_table **table);

size_t oob_table_rows(const oob_table *table);

/* The text of a cell, which lives as long as the table, or NULL if the row has none such. */
const char *oob_table_get(const oob_table *table, size_t row, const char *name);

void oob_table_free(oob_table *table);

#pragma GCC visibility pop

#ifdef __cplusplus
}
#endif

/* In C++, std::unique_ptr<oob_event> and the like free what they hold with the right call. */
#if defined(__cplusplus) && __cplusplus >= 201103L
extern "C++" {
#include <memory>

#define OOB_DELETER(type, call)                      \
    template <> struct default_delete<type> {        \
        void operator()(type *object) const noexcept \
        {                                            \
            call(object);                            \
        }                                            \
    }
namespace std
{
OOB_DELETER(oob_config, oob_config_free);
OOB_DELETER(oob_endpoint, oob_close);
OOB_DELETER(oob_error, oob_error_free);
OOB_DELETER(oob_event, oob_event_free);
OOB_DELETER(oob_region, oob_deregister);
OOB_DELETER(oob_table, oob_table_free);
} // namespace std
#undef OOB_DELETER
}
#endif

#endif
