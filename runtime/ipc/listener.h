/* The socket on which an instance's root takes clients. It lies in a folder of its own that only
 * its user can enter, and each end checks who is at the other. */
#ifndef RUNTIME_IPC_LISTENER_H
#define RUNTIME_IPC_LISTENER_H

#include <sys/types.h>

#include "runtime/util/strv.h"

/* The variable that names the socket of the instance that jobs are to run in. */
#define INSTANCE_VARIABLE "OOB_INSTANCE"

/* Gives the socket, and its path for free(); or -1 with errno. */
int listener_open(char **path);

/* Removes the socket and its folder. Accepts NULL. */
void listener_remove(const char *path);

/* These give a connection and the process at its other end, which is 0 if that is in a PID
 * namespace that we cannot see. -1 with errno, which is EACCES if it is another user's. */
int listener_accept(int listener, pid_t *process);
int listener_connect(const char *path, pid_t *process);

/* The paths of this user's sockets on this host, some of which may be dead. */
struct strv listener_list(void);

#endif
