#include "oob/link/udp/udp.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

#include <linux/rtnetlink.h>

#include "oob/link/ip.h"
#include "oob/link/udp/state.h"

#define DESCRIPTION_SIZE 2048

static void udp_close(struct link *link)
{
    struct udp_link *udp = (struct udp_link *)link;

    if (udp->changes_fd >= 0) {
        udp->host->unwatch(udp->host, udp->changes_fd);
        close(udp->changes_fd);
    }
    udp_backlog_drop(udp);
    udp_sockets_close(udp);
    udp_interfaces_free(&udp->interfaces);
    munmap(udp->buffers, sizeof *udp->buffers);
    free(udp->locals);
    free(udp);
}

/* Returns whether the list is new. Without memory the old one stays. */
static bool list_locals(struct udp_link *udp)
{
    struct link_local *locals = calloc(udp->interfaces.listed_count + 1, sizeof *locals);
    size_t count = 0;
    bool changed = false;

    if (locals == NULL)
        return false;

    for (size_t i = 0; i < udp->interfaces.listed_count; i++) {
        struct link_local local = udp_interfaces_ranked(&udp->interfaces, i)->local;

        if (udp_socket_for(udp, local.id) == NULL)
            continue;
        local.address.port = udp->port;
        changed |= count >= udp->local_count || udp->locals[count].id != local.id ||
                   memcmp(&udp->locals[count].address, &local.address, sizeof local.address) != 0;
        locals[count++] = local;
    }

    changed |= count != udp->local_count;
    free(udp->locals);
    udp->locals = locals;
    udp->local_count = count;
    return changed;
}

void udp_promote(struct udp_link *udp, uint16_t local, const uint8_t sender[16])
{
    struct udp_address *address = &udp->interfaces.addresses[local - 1];

    if (ip_is_loopback(sender) || address->leads_to_peer ||
        udp_interfaces_have(&udp->interfaces, sender))
        return;

    address->leads_to_peer = true;
    udp_interfaces_choose(&udp->interfaces);
    if (list_locals(udp))
        udp->host->changed(udp->host);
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

static void rescan(struct udp_link *udp)
{
    /* After a failed scan the table is merely old, and the next quiet route brings another. */
    udp->is_outdated = udp_interfaces_scan(&udp->interfaces) != 0;
    udp_sockets_update(udp);
    udp_send_backlog(udp);
    if (list_locals(udp))
        udp->host->changed(udp->host);
}

static void watch_changes(struct udp_link *udp)
{
    struct sockaddr_nl groups = {
        .nl_family = AF_NETLINK,
        .nl_groups = RTMGRP_LINK | RTMGRP_IPV4_IFADDR | RTMGRP_IPV6_IFADDR,
    };
    int fd = socket(AF_NETLINK, SOCK_RAW | SOCK_NONBLOCK | SOCK_CLOEXEC, NETLINK_ROUTE);

    if (fd < 0)
        return;
    if (bind(fd, (struct sockaddr *)&groups, sizeof groups) == 0 &&
        udp->host->watch(udp->host, &udp->link, fd) == 0)
        udp->changes_fd = fd;
    else
        close(fd);
}

/* What the announcements say does not matter, nor that some were lost: one scan covers them all. */
static void take_changes(struct udp_link *udp)
{
    char unread;

    while (recv(udp->changes_fd, &unread, sizeof unread, 0) >= 0 || errno == ENOBUFS)
        continue;
    rescan(udp);
}

/* The kernel announces every change, so this has work only where that has failed. */
static void udp_recheck(struct link *link, const struct link_route *route)
{
    struct udp_link *udp = (struct udp_link *)link;

    (void)route;
    if ((udp->changes_fd >= 0 && !udp->is_outdated) || udp->rechecked_at_s == time(NULL))
        return;
    udp->rechecked_at_s = time(NULL);
    rescan(udp);
}

/* send() holds nothing back. */
static void udp_flush(struct link *link)
{
    (void)link;
}

static int udp_send_hello(struct link *link, const struct link_address *listener,
                          const uint8_t *bytes, size_t size)
{
    struct iovec piece = {(uint8_t *)bytes, size};
    struct link_train train = {.mtu = size, .pieces = &piece, .piece_count = 1, .length = size};
    struct link_candidate candidates[LINK_LOCALS_FIRST];
    size_t count = udp_link_candidates(link, listener, candidates, LINK_LOCALS_FIRST);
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
        udp_backlog_ready(udp);
    else if (fd == udp->changes_fd)
        take_changes(udp);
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
    .send_hello = udp_send_hello,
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
    udp->traffic_class = options->traffic_class;
    udp->backlog.fd = udp->changes_fd = -1;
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

    /* Before the scan, so that no change falls between the two. */
    watch_changes(udp);

    int error = udp_interfaces_scan(&udp->interfaces);

    if (error == 0 && udp->interfaces.listed_count == 0)
        error = ENODEV;
    if (error == 0)
        error = udp_sockets_open(udp, options->first_port, options->last_port);
    if (error == 0 && !list_locals(udp))
        error = ENOMEM;
    if (error != 0) {
        *report = explain(udp, options, error);
        udp_close(&udp->link);
        return error;
    }

    *link = &udp->link;
    return 0;
}
