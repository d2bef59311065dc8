/* The calls for a rank under oobrun. They speak PMI-1, once for the whole process.
 *
 * Each rank publishes its address under its rank, and its rank under its incarnation. Either is
 * fetched only when the program asks, so that opening costs the same in a job of any size. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include <sodium.h>

#include "oob/endpoint/endpoint.h"
#include "oob/endpoint/error.h"
#include "oob/endpoint/quantity.h"
#include "oob/pmi/client.h"

#define ADDRESS_NAME "oob-%u-address-%d"
#define RANK_NAME "oob-%u-rank-%016" PRIx64

/* No endpoint's lock is held while this one is awaited, since the launcher may be slow. */
static pthread_mutex_t session_lock = PTHREAD_MUTEX_INITIALIZER;
static _Atomic pid_t session_owner;
static unsigned session_users, session_openings;
static struct pmi_client client;

static int fail(oob_error **error)
{
    return error_give(
        error, OOB_SYSTEM,
        help_report("job-unavailable", HELP_ARGS("step", client.step, "cause", client.cause)));
}

static void leave_locked(void)
{
    if (session_users > 0 && --session_users == 0)
        pmi_client_finish(&client);
}

static void leave(void)
{
    pthread_mutex_lock(&session_lock);
    leave_locked();
    pthread_mutex_unlock(&session_lock);
}

/* The launcher fails a job whose rank leaves without a word, but a program need not close. */
__attribute__((destructor)) static void leave_at_exit(void)
{
    if (session_owner != getpid() || pthread_mutex_trylock(&session_lock) != 0)
        return;
    while (session_users > 0)
        leave_locked();
    pthread_mutex_unlock(&session_lock);
}

static int open_with_key(const oob_config *config, oob_endpoint **endpoint, oob_error **error)
{
    if (config_key(config))
        return oob_open(config, endpoint, error);

    char *key = pmi_client_get(&client, "oob-key");
    if (!key)
        return fail(error);

    oob_config *keyed = oob_config_new();
    int status =
        keyed ? oob_config_set_key(keyed, key, strlen(key), error) : error_no_memory(error);
    if (status == OOB_OK)
        status = endpoint_open(config, config_key(keyed), endpoint, error);
    oob_config_free(keyed);
    sodium_memzero(key, strlen(key));
    sodium_memzero(client.buffer, client.line_size);
    free(key);
    return status;
}

static bool meet_the_others(oob_endpoint *endpoint)
{
    char address_name[PMI_NAME_BYTES];
    char rank_name[PMI_NAME_BYTES];

    endpoint->job.number = ++session_openings;
    endpoint->job.rank = (int)client.rank;
    endpoint->job.size = (int)client.size;
    snprintf(address_name, sizeof address_name, ADDRESS_NAME, endpoint->job.number,
             endpoint->job.rank);
    snprintf(rank_name, sizeof rank_name, RANK_NAME, endpoint->job.number,
             endpoint->protocol.incarnation);
    return pmi_client_publish(&client, address_name, oob_address(endpoint)) &&
           pmi_client_publish(&client, rank_name, HELP_NUMBER(client.rank)) &&
           pmi_client_enter_barrier(&client) && pmi_client_leave_barrier(&client);
}

static int join(const oob_config *config, oob_endpoint **endpoint, oob_error **error)
{
    oob_endpoint *opened = NULL;

    if (session_users == 0 && !pmi_client_open(&client))
        return fail(error);
    session_users++;

    int status = open_with_key(config, &opened, error);
    if (opened && meet_the_others(opened)) {
        opened->job.leave = leave;
        *endpoint = opened;
        return OOB_OK;
    }
    if (opened)
        status = fail(error);
    oob_close(opened);
    leave_locked();
    return status;
}

int oob_open_job(const oob_config *config, oob_endpoint **endpoint, oob_error **error)
{
    pid_t owner = 0;

    /* A child shares its parent's socket to the launcher, and would take the parent's replies. */
    if (!atomic_compare_exchange_strong(&session_owner, &owner, getpid()) && owner != getpid())
        return error_inherited(error);

    pthread_mutex_lock(&session_lock);
    int status = join(config, endpoint, error);
    pthread_mutex_unlock(&session_lock);
    return status;
}

int oob_rank(const oob_endpoint *endpoint)
{
    return endpoint->job.size > 0 ? endpoint->job.rank : OOB_INVALID;
}

int oob_job_size(const oob_endpoint *endpoint)
{
    return endpoint->job.size;
}

/* For free(), or NULL with a report. */
static char *fetch(const char *name, oob_error **error)
{
    pthread_mutex_lock(&session_lock);
    char *word = pmi_client_fetch(&client, name);
    if (!word)
        fail(error);
    pthread_mutex_unlock(&session_lock);
    return word;
}

int oob_connect_rank(oob_endpoint *endpoint, int rank, oob_peer *peer, oob_error **error)
{
    char name[PMI_NAME_BYTES];

    if (lock_is_inherited(endpoint->lock))
        return error_inherited(error);
    if (rank < 0 || rank >= endpoint->job.size) {
        snprintf(name, sizeof name, "%d", rank);
        return error_give(error, OOB_INVALID,
                          help_report("rank-unknown", HELP_ARGS("rank", name, "size",
                                                                HELP_NUMBER(endpoint->job.size))));
    }

    snprintf(name, sizeof name, ADDRESS_NAME, endpoint->job.number, rank);
    char *address = fetch(name, error);
    int status = address ? oob_connect(endpoint, address, peer, error) : OOB_SYSTEM;
    free(address);
    return status;
}

/* The rank that published an incarnation, or OOB_INVALID. */
static int look_up_rank(const oob_endpoint *endpoint, uint64_t incarnation)
{
    char name[PMI_NAME_BYTES];
    uint64_t rank;

    if (endpoint->job.size == 0)
        return OOB_INVALID;
    snprintf(name, sizeof name, RANK_NAME, endpoint->job.number, incarnation);

    char *word = fetch(name, NULL);
    bool is_known = word && quantity_number(word, 10, (uint64_t)endpoint->job.size - 1, &rank);
    free(word);
    return is_known ? (int)rank : OOB_INVALID;
}

int oob_peer_rank(oob_endpoint *endpoint, oob_peer peer)
{
    if (!lock_take(endpoint->lock))
        return OOB_CLOSED;

    struct peer *named = peers_named(&endpoint->peers, peer);
    int rank = named ? named->rank : peers_missing_status(&endpoint->peers, peer);

    if (named && rank < 0) {
        uint64_t incarnation = named->incarnation;

        lock_release(endpoint->lock);
        rank = look_up_rank(endpoint, incarnation);
        lock_take(endpoint->lock);
        named = peers_named(&endpoint->peers, peer);
        if (named)
            named->rank = rank;
    }
    lock_release(endpoint->lock);
    return rank;
}
