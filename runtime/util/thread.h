/* Threads for the descriptors that oobrun inherits. O_NONBLOCK would also change them for the
 * caller, so calls on them block, and must do so away from the loop. */
#ifndef RUNTIME_UTIL_THREAD_H
#define RUNTIME_UTIL_THREAD_H

/* Starts a thread that lasts as long as the process. It has every signal blocked, so the terminal
 * never stops oobrun on its account. */
void thread_start(void *(*run)(void *), void *context);

/* Waits until a descriptor that came to us non-blocking is ready for poll()'s `events`. */
void thread_await(int descriptor, short events);

#endif
