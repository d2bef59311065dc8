/* Tells whether a host of a list is the machine that this process runs on. */
#ifndef RUNTIME_HOSTS_LOCAL_H
#define RUNTIME_HOSTS_LOCAL_H

#include <stdbool.h>

/* Whether a name means this machine: localhost, one of its addresses, a name that /etc/hosts
 * gives to one, or its host name with or without the domain. Other names are never looked up. */
bool host_is_local(const char *name);

/* Whether only a login leads to the host. A port, or another user, asks for one even on this
 * machine: a container may be listening there. `user` may be NULL and `port` 0. */
bool host_needs_login(const char *name, const char *user, int port);

#endif
