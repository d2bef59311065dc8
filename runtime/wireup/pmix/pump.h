/* A thread that copies bytes both ways between pairs of sockets.
 *
 * The shell's loop cannot do it. libpmix's one thread blocks until a new client has said who it is,
 * and the loop blocks on that thread whenever it registers or forgets a job. */
#ifndef RUNTIME_WIREUP_PMIX_PUMP_H
#define RUNTIME_WIREUP_PMIX_PUMP_H

#include <stdbool.h>

/* A descriptor that stands for the pump, or -1 with errno. Closing it ends the thread, which closes
 * all its sockets. */
int pump_start(void);

/* Takes over both sockets. False with errno, and then they are still the caller's. */
bool pump_add(int pump, int one, int other);

#endif
