/* What /proc says of a process. */
#ifndef RUNTIME_UTIL_PROCESS_STATUS_H
#define RUNTIME_UTIL_PROCESS_STATUS_H

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

struct process_status {
    char name[16];
    char state;         /* as in the STAT column of ps */
    double processor_s; /* with that of the children that it has reaped */
    uint64_t resident_bytes;
};

/* False if there is no such process. */
bool process_status_read(pid_t process, struct process_status *status);

#endif
