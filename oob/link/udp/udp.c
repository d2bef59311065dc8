#include "oob/link/udp/udp.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "oob/link/udp/state.h"

#define DESCRIPTION_SIZE 2048

static void udp_close(struct link *link)
{
    struct udp_link *udp = (struct udp_link *)link;

    udp_backlog_drop(udp);
    udp_sockets_close(udp);
    udp_interfaces_free(&udp->interfaces);
    munmap(udp->buffers, sizeof *udp->buffers);
    free(udp);
}

/* Returns whether the list is new. */
static bool list_locals(struct udp_link *udp)
{
    size_t count = 0;
    bool changed = false;

    for (size_t i = 0; i < udp->interfaces.listed_count; i++) {
        struct link_local local = udp_interfaces_listed(&udp->interfaces, i)->local;

        if (udp_socket_for(udp, local.id) == NULL)
            continue;
        local.address.port = udp->port;
        changed |= udp->locals[count].id != local.id ||
                   udp->locals[count].address.mtu != local.address.mtu;
        udp->locals[count++] = local;
    }

    changed |= count != udp->local_count;
    udp->local_count = count;
    return changed;
}

static const struct link_local *udp_locals(struct link *link, size_t *count)
{
    struct udp_link *udp = (struct udp_link *)link;

    *count = udp->local_count;
    return udp->locals;
}

static size_t udp_link_candidates(struct link *link, const struct link_address *remote,
                                  struct link_candidate *candidates, size_t capacity)
{
    return udp_candidates(&((struct udp_link *)link)->interfaces, remote, candidates, capacity);
}

static void udp_recheck(struct link *link)
{
    struct udp_link *udp = (struct udp_link *)link;

    /* After a failed scan the table is merely old, and the next quiet route brings another. */
    (void)udp_interfaces_scan(&udp->interfaces);
    udp_sockets_update(udp);
    udp_backlog_resume(udp);
    if (list_locals(udp))
        udp->host->changed(udp->host);
}

/* send() holds nothing back. */
static void udp_flush(struct link *link)
{
    (void)link;
}

static int udp_hail(struct link *link, const struct link_address *listener, const uint8_t *bytes,
                    size_t size)
{
    struct iovec piece = {(uint8_t *)bytes, size};
    struct link_train train = {.mtu = size, .pieces = &piece, .piece_count = 1, .length = size};
    struct link_candidate candidates[LINK_LOCALS_MAX];
    size_t count = udp_link_candidates(link, listener, candidates, LINK_LOCALS_MAX);
    int refusal = ENETUNREACH;

    for (size_t i = 0; i < count; i++) {
        int failure = udp_send(link, &candidates[i].route, &train);

        refusal = refusal ? failure : 0;
    }
    return refusal;
}

static void udp_ready(struct link *link, int fd)
{
    struct udp_link *udp = (struct udp_link *)link;

    for (size_t i = 0; i < udp->socket_count; i++)
        udp->sockets[i].readable |= udp->sockets[i].fd == fd;
    if (fd == udp->backlog.fd)
        udp_backlog_resume(udp);
}

static const struct link_operations operations = {
    .name = "udp",
    .close = udp_close,
    .locals = udp_locals,
    .candidates = udp_link_candidates,
    .recheck = udp_recheck,
    .room = udp_room,
    .send = udp_send,
    .flush = udp_flush,
    .hail = udp_hail,
    .ready = udp_ready,
    .receive = udp_receive,
};

static struct udp_link *allocate(const struct link_options *options, struct link_host *host)
{
    struct udp_link *udp = calloc(1, sizeof *udp);

    if (udp == NULL)
        return NULL;

    udp->buffers = mmap(NULL, sizeof *udp->buffers, PROT_READ | PROT_WRITE,
                        MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (udp->buffers == MAP_FAILED) {
        free(udp);
        return NULL;
    }

    udp->link.operations = &operations;
    udp->host = host;
    udp->interfaces.wanted = options->interfaces;
    udp->backlog.fd = -1;
    udp_inbox_init(udp);
    return udp;
}

static struct help_report *explain(const struct udp_link *udp, const struct link_options *options,
                                   int error)
{
    char text[DESCRIPTION_SIZE];

    if (error == ENOMEM)
        return help_report("out-of-memory", NULL);

    if (error == ENODEV) {
        udp_describe(&udp->interfaces, text, sizeof text);
        if (*options->interfaces == '\0')
            return help_report("udp-no-interface", HELP_ARGS("addresses", text));
        return help_report("udp-iface-unusable",
                           HELP_ARGS("iface", options->interfaces, "addresses", text));
    }

    if (options->first_port == 0 || (error != EADDRINUSE && error != EACCES))
        return help_report("udp-socket-failed", HELP_ARGS("cause", strerror(error)));

    if (options->first_port == options->last_port)
        snprintf(text, sizeof text, "%u", options->first_port);
    else
        snprintf(text, sizeof text, "%u-%u", options->first_port, options->last_port);
    if (error == EACCES)
        return help_report("udp-ports-forbidden", HELP_ARGS("ports", text));
    return help_report("udp-ports-taken", HELP_ARGS("ports", text));
}

int udp_open(const struct link_options *options, struct link_host *host, struct link **link,
             struct help_report **report)
{
    struct udp_link *udp = allocate(options, host);

    if (udp == NULL) {
        *report = help_report("out-of-memory", NULL);
        return ENOMEM;
    }

    int error = udp_interfaces_scan(&udp->interfaces);

    if (error == 0 && udp->interfaces.listed_count == 0)
        error = ENODEV;
    if (error == 0)
        error = udp_sockets_open(udp, options->first_port, options->last_port);
    if (error != 0) {
        *report = explain(udp, options, error);
        udp_close(&udp->link);
        return error;
    }

    list_locals(udp);
    *link = &udp->link;
    return 0;
}
