#include "runtime/bootstrap/key_exchange.h"

#include <assert.h>
#include <stdlib.h>
#include <string.h>

#include <sodium.h>

#include "runtime/bootstrap/transport.h"
#include "runtime/util/memory.h"
#include "runtime/util/table.h"

/* Requests that may wait for their claim. Anybody can send one, so they are counted. */
#define UNCLAIMED_MAX (2 * HOSTS_MAX)

static_assert(PUBLIC_KEY_SIZE == crypto_kx_PUBLICKEYBYTES, "claims hold these keys");
static_assert(BOOTSTRAP_KEY_SIZE == crypto_kx_PUBLICKEYBYTES, "one stands in for the other");

struct key_pair {
    unsigned char public_key[crypto_kx_PUBLICKEYBYTES];
    unsigned char secret_key[crypto_kx_SECRETKEYBYTES];
};

struct answer {
    unsigned char nonce[crypto_secretbox_NONCEBYTES];
    unsigned char box[crypto_secretbox_MACBYTES + BOOTSTRAP_KEY_SIZE];
};

static void ignore(void *context)
{
    (void)context;
}

/* The daemon's own endpoint has the same to say, a moment later. */
static void ignore_notice(void *context, const char *topic, const char *text)
{
    (void)context, (void)topic, (void)text;
}

static void send_bytes(struct transport *transport, tree_peer peer, const void *bytes, size_t size)
{
    transport_send(transport, peer,
                   &(struct tree_frame){.parts = {{(void *)bytes, size}}, .part_count = 1});
}

/* ---- The server ---- */

/* A public key that was claimed, or asked with, or both. */
struct client {
    unsigned char public_key[PUBLIC_KEY_SIZE];
    bool trusted;
    tree_peer waiting; /* the first to ask, before the claim has come */
    UT_hash_handle hh;
};

struct key_server {
    const struct bootstrap_info *info;
    struct key_pair keys;
    struct transport transport;
    struct client *clients;
};

static struct client *provide_client(struct key_server *server, const void *public_key)
{
    struct client *client;

    HASH_FIND(hh, server->clients, public_key, PUBLIC_KEY_SIZE, client);
    if (!client) {
        client = memory_new(1, sizeof *client);
        memcpy(client->public_key, public_key, PUBLIC_KEY_SIZE);
        HASH_ADD(hh, server->clients, public_key, PUBLIC_KEY_SIZE, client);
    }
    return client;
}

static void give_key(struct key_server *server, const struct client *client, tree_peer peer)
{
    unsigned char shared[crypto_kx_SESSIONKEYBYTES];
    struct answer answer;

    if (crypto_kx_server_session_keys(NULL, shared, server->keys.public_key,
                                      server->keys.secret_key, client->public_key) != 0)
        return;

    randombytes_buf(answer.nonce, sizeof answer.nonce);
    crypto_secretbox_easy(answer.box, server->info->key, BOOTSTRAP_KEY_SIZE, answer.nonce, shared);
    sodium_memzero(shared, sizeof shared);
    send_bytes(&server->transport, peer, &answer, sizeof answer);
}

static void on_request(void *context, tree_peer peer, uint32_t tag, const void *data, size_t size)
{
    struct key_server *server = context;

    (void)tag;
    if (size != PUBLIC_KEY_SIZE || HASH_COUNT(server->clients) >= UNCLAIMED_MAX)
        return;

    struct client *client = provide_client(server, data);

    if (client->trusted)
        give_key(server, client, peer);
    else if (client->waiting == TREE_PEER_NONE)
        client->waiting = peer;
}

static void on_client_gone(void *context, tree_peer peer, enum loss_reason reason,
                           const char *cause)
{
    (void)context, (void)peer, (void)reason, (void)cause;
}

/* The endpoint's own key is the public one: it keeps jobs apart, and hides nothing. */
struct key_server *key_server_open(struct ev_loop *loop, const struct bootstrap_info *info,
                                   oob_error **error)
{
    static const struct transport_events events = {.message = on_request,
                                                   .writable = ignore,
                                                   .ended = on_client_gone,
                                                   .notice = ignore_notice};
    struct key_server *server = memory_new(1, sizeof *server);
    struct bootstrap_info own = {.options = info->options};

    server->info = info;
    server->transport = (struct transport){.events = &events, .context = server};
    crypto_kx_keypair(server->keys.public_key, server->keys.secret_key);
    memcpy(own.key, server->keys.public_key, sizeof own.key);
    if (transport_open(&server->transport, loop, &own, error))
        return server;

    key_server_close(server);
    return NULL;
}

void key_server_describe(const struct key_server *server, struct bootstrap_info *info)
{
    memcpy(info->key, server->keys.public_key, sizeof info->key);
    info->key_server = transport_address(&server->transport);
}

void key_server_trust(struct key_server *server, const unsigned char public_key[PUBLIC_KEY_SIZE])
{
    struct client *client = provide_client(server, public_key);

    client->trusted = true;
    if (client->waiting != TREE_PEER_NONE)
        give_key(server, client, client->waiting);
}

void key_server_close(struct key_server *server)
{
    if (!server)
        return;

    transport_close(&server->transport);
    TABLE_CLEAR(server->clients, free);
    sodium_memzero(&server->keys, sizeof server->keys);
    free(server);
}

/* ---- A daemon ---- */

struct fetch {
    struct ev_loop *loop;
    struct bootstrap_info *info;
    struct transport transport;
    unsigned char public_key[PUBLIC_KEY_SIZE];
    unsigned char shared[crypto_kx_SESSIONKEYBYTES];
    bool over;
    bool fetched;
};

static void stop(void *context)
{
    struct fetch *fetch = context;

    fetch->over = true;
    ev_break(fetch->loop, EVBREAK_ALL);
}

static void on_reached(void *context, tree_peer peer)
{
    struct fetch *fetch = context;

    send_bytes(&fetch->transport, peer, fetch->public_key, sizeof fetch->public_key);
}

static void on_answer(void *context, tree_peer peer, uint32_t tag, const void *data, size_t size)
{
    struct fetch *fetch = context;
    const struct answer *answer = data;

    (void)peer, (void)tag;
    if (size == sizeof *answer &&
        crypto_secretbox_open_easy(fetch->info->key, answer->box, sizeof answer->box, answer->nonce,
                                   fetch->shared) == 0) {
        fetch->fetched = true;
        stop(fetch);
    }
}

static void on_unreachable(void *context, const char *cause)
{
    struct fetch *fetch = context;

    if (!fetch->over)
        note_write(&(struct note){fetch->info->host, cause, LOSS_UNREACHABLE});
    stop(fetch);
}

static void on_server_gone(void *context, tree_peer peer, enum loss_reason reason,
                           const char *cause)
{
    (void)peer, (void)reason;
    on_unreachable(context, cause);
}

static bool make_claim(struct fetch *fetch)
{
    struct claim claim = {.host = fetch->info->host};
    unsigned char secret_key[crypto_kx_SECRETKEYBYTES];

    crypto_kx_keypair(fetch->public_key, secret_key);

    int status = crypto_kx_client_session_keys(fetch->shared, NULL, fetch->public_key, secret_key,
                                               fetch->info->key);

    sodium_memzero(secret_key, sizeof secret_key);
    memcpy(claim.public_key, fetch->public_key, sizeof claim.public_key);
    note_write_claim(&claim);
    return status == 0;
}

bool key_exchange_fetch(struct bootstrap_info *info)
{
    static const struct transport_events events = {.message = on_answer,
                                                   .writable = ignore,
                                                   .ended = on_server_gone,
                                                   .notice = ignore_notice,
                                                   .reached = on_reached,
                                                   .unreachable = on_unreachable,
                                                   .lifeline_ended = stop};

    if (!info->key_server)
        return true;

    struct fetch fetch = {.loop = memory_check(ev_loop_new(EVFLAG_NOENV | EVFLAG_NOSIGMASK)),
                          .info = info,
                          .transport = {.events = &events, .context = &fetch}};
    struct bootstrap_info server = *info;

    server.address = info->key_server;
    if (transport_join(&fetch.transport, fetch.loop, &server) && make_claim(&fetch))
        ev_run(fetch.loop, 0);

    transport_close(&fetch.transport);
    ev_loop_destroy(fetch.loop);
    sodium_memzero(fetch.shared, sizeof fetch.shared);
    info->key_server = NULL;
    return fetch.fetched;
}
