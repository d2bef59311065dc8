#include "oob/tools/ping/knock.h"

#include <errno.h>
#include <netdb.h>
#include <netinet/icmp6.h>
#include <netinet/ip_icmp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include <linux/errqueue.h>

#include "oob/tools/command.h"

/* Traceroute's, which also needs a port where nothing listens. */
#define CONTROL_PORT "33434"

/* Hosts ration ICMP, so one answer may have gone to the control though both ports are closed. */
#define CONTROL_ANSWERS_NEEDED 2

/* A socket that queues the ICMP errors about its datagrams, or -1. */
static int connect_to(const char *host, const char *port)
{
    const struct addrinfo hints = {.ai_flags = AI_NUMERICHOST, .ai_socktype = SOCK_DGRAM};
    const int on = 1;
    struct addrinfo *found;

    if (getaddrinfo(host, port, &hints, &found) != 0)
        return -1;

    bool is_v4 = found->ai_family == AF_INET;
    int descriptor = socket(found->ai_family, SOCK_DGRAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);

    if (descriptor >= 0 && (setsockopt(descriptor, is_v4 ? SOL_IP : SOL_IPV6,
                                       is_v4 ? IP_RECVERR : IPV6_RECVERR, &on, sizeof on) != 0 ||
                            connect(descriptor, found->ai_addr, found->ai_addrlen) != 0)) {
        close(descriptor);
        descriptor = -1;
    }
    freeaddrinfo(found);
    return descriptor;
}

void knock_open(struct knock *knock, const char *remote, const char *device)
{
    const char *port = strrchr(remote, ':');
    int brackets = *remote == '[';
    bool is_scoped = *device && strncmp(remote, "[fe80:", strlen("[fe80:")) == 0;
    char *host;

    if (asprintf(&host, "%.*s%s%s", (int)(port - remote) - 2 * brackets, remote + brackets,
                 is_scoped ? "%" : "", is_scoped ? device : "") < 0)
        command_fail("out-of-memory", NULL);

    *knock = (struct knock){.socket = connect_to(host, port + 1),
                            .control_socket = connect_to(host, CONTROL_PORT),
                            .finding = FINDING_SILENT};
    free(host);
}

static enum finding judge(const struct sock_extended_err *error)
{
    bool is_filtered = error->ee_origin == SO_EE_ORIGIN_ICMP &&
                       error->ee_type == ICMP_DEST_UNREACH &&
                       (error->ee_code == ICMP_NET_ANO || error->ee_code == ICMP_HOST_ANO ||
                        error->ee_code == ICMP_PKT_FILTERED);

    /* Linux gives IPv6's prohibitions an errno of their own. */
    if (is_filtered || error->ee_errno == EACCES)
        return FINDING_PROHIBITED;
    if (error->ee_errno == ECONNREFUSED)
        return FINDING_CLOSED;
    return error->ee_errno == EHOSTUNREACH || error->ee_errno == ENETUNREACH ? FINDING_UNREACHABLE
                                                                             : FINDING_SILENT;
}

/* False if none is waiting. */
static bool take_answer(int descriptor, enum finding *finding)
{
    union {
        struct cmsghdr alignment;
        char bytes[CMSG_SPACE(sizeof(struct sock_extended_err) + sizeof(struct sockaddr_in6))];
    } control;
    struct msghdr message = {.msg_control = &control, .msg_controllen = sizeof control};
    struct sock_extended_err error;

    if (recvmsg(descriptor, &message, MSG_ERRQUEUE) < 0 || !CMSG_FIRSTHDR(&message))
        return false;
    memcpy(&error, CMSG_DATA(CMSG_FIRSTHDR(&message)), sizeof error);
    *finding = judge(&error);
    return true;
}

void knock_repeat(struct knock *knock)
{
    enum finding answer;

    if (knock->socket < 0 || knock->control_socket < 0)
        return;

    while (take_answer(knock->socket, &answer))
        knock->finding = answer;
    while (take_answer(knock->control_socket, &answer))
        knock->control_answers += answer == FINDING_CLOSED || answer == FINDING_PROHIBITED;
    if (knock->finding == FINDING_SILENT && knock->control_answers >= CONTROL_ANSWERS_NEEDED)
        knock->finding = FINDING_IGNORED;
    if (knock->finding != FINDING_SILENT)
        return;

    /* In this order, so that the port itself has the first claim on a rationed answer. */
    if (send(knock->socket, "", 1, 0) < 0 && errno == EPERM)
        knock->finding = FINDING_NOT_SENT;
    else
        (void)send(knock->control_socket, "", 1, 0);
}

void knock_close(struct knock *knock)
{
    if (knock->socket >= 0)
        close(knock->socket);
    if (knock->control_socket >= 0)
        close(knock->control_socket);
}
