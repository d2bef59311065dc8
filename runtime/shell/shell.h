/* The shell: the process that runs one job on one host, with the jobs that it spawns. It serves one
 * after another, until one makes it load libpmix.
 *
 * Both it and its daemon are subreapers, and either cleans up if the other is killed. */
#ifndef RUNTIME_SHELL_SHELL_H
#define RUNTIME_SHELL_SHELL_H

/* Serves the daemon at the other end of the socket until that closes it, and cleans up. The caller
 * has every signal blocked. If the daemon has died, gives the name of its host for free(), where a
 * job has told it; otherwise NULL. */
char *shell_run(int socket);

#endif
