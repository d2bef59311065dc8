/* Asks a host's kernel about one of its UDP ports, and reads the answer from ICMP.
 *
 * liboob answers nothing that lacks its key, so silence from an open port is told from a dead path
 * by also knocking at a port that should be closed. */
#ifndef OOB_TOOLS_PING_KNOCK_H
#define OOB_TOOLS_PING_KNOCK_H

#include <stdbool.h>

/* What a route has shown. Each says more about the target than those before it. */
enum finding {
    FINDING_NOT_SENT,    /* this host would not send */
    FINDING_UNREACHABLE, /* nobody has that address, or a router has no way there */
    FINDING_SILENT,
    FINDING_PROHIBITED, /* a firewall said so */
    FINDING_CLOSED,     /* the host is up, and nothing listens at the port */
    FINDING_IGNORED,    /* the host is up, and neither refuses nor answers at the port */
    FINDING_WRONG_KEY   /* a listener refused the hello, as only librdmacm can */
};

struct knock {
    int socket;
    int control_socket; /* to the port that should be closed */
    unsigned control_answers;
    enum finding finding;
};

/* `remote` is a UDP route's far end as liboob names it. `device` may be "". */
void knock_open(struct knock *knock, const char *remote, const char *device);

/* Takes the answers so far into `finding`, and knocks again. */
void knock_repeat(struct knock *knock);

void knock_close(struct knock *knock);

#endif
