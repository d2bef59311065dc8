/* What our programs do to the process before they run libev's default loop. */
#ifndef RUNTIME_UTIL_LOOP_H
#define RUNTIME_UTIL_LOOP_H

#include <ev.h>

/* Also ignores the signals that a failed write raises, and fills those of descriptors 0 to 2 that
 * are closed. Exits with a report if there can be no loop. */
struct ev_loop *loop_open(void);

/* Undoes the signal mask that the process was started with. */
void loop_unblock_signals(void);

/* Exits without the libraries' exit handlers. They only free memory, and their page faults cost 3%
 * of a launch. */
_Noreturn void loop_exit(int status);

#endif
