/* The processes below this one, which is a subreaper: whatever a rank leaves behind becomes its
 * child, even after setsid().
 *
 * A child that is a daemon is always spared, with all below it. It stands for another host on this
 * machine, may outlive the daemon that started it, and ends by itself. */
#ifndef RUNTIME_UTIL_DESCENDANTS_H
#define RUNTIME_UTIL_DESCENDANTS_H

#include <stdbool.h>
#include <sys/types.h>

/* Whether to leave a child alone, with all that is below it. */
typedef bool descendants_spare(void *context, pid_t child);

/* All of them, for free(). */
pid_t *descendants_list(size_t *count);

/* Any process and all below it, each before its children, for free(). */
pid_t *descendants_of(pid_t process, size_t *count);

/* One system call. */
bool descendants_exist(void);

/* Signals every descendant, each before its own children. `spare` may be NULL. Returns whether
 * there was any. */
bool descendants_signal(int number, descendants_spare *spare, void *context);

/* Kills and reaps them all. Where there are none, this costs one system call. */
void descendants_kill(void);

#endif
