/* The progress thread, which takes the endpoint's turns while the program does not. */
#ifndef OOB_ENDPOINT_PROGRESS_THREAD_H
#define OOB_ENDPOINT_PROGRESS_THREAD_H

#include "oob/endpoint/state.h"

/* Returns 0 or an errno. */
int progress_thread_start(oob_endpoint *endpoint);

/* Waits for its end, if there is one. The caller does not hold the lock. */
void progress_thread_stop(oob_endpoint *endpoint);

#endif
