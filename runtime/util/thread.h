/* Threads for what must go on apart from the loop, such as calls on the descriptors that oobrun
 * inherits. Those block, since O_NONBLOCK would also change them for the caller. */
#ifndef RUNTIME_UTIL_THREAD_H
#define RUNTIME_UTIL_THREAD_H

/* Starts a thread that nobody joins. It has every signal blocked, so the terminal
 * never stops oobrun on its account. */
void thread_start(void *(*run)(void *), void *context);

/* Waits until a descriptor that came to us non-blocking is ready for poll()'s `events`. */
void thread_await(int descriptor, short events);

#endif
