#include "runtime/util/process_status.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "runtime/util/memory.h"

#define STAT_SIZE 1024

/* Of /proc/PID/stat, as proc(5) numbers them. */
#define FIELD_STATE 3
#define FIELD_FIRST_TIME 14
#define FIELD_LAST_TIME 17
#define FIELD_RESIDENT_PAGES 24

bool process_status_read(pid_t process, struct process_status *status)
{
    char text[STAT_SIZE] = "";
    char *path = memory_format("/proc/%d/stat", (int)process);
    int file = open(path, O_RDONLY | O_CLOEXEC);

    free(path);
    if (file < 0)
        return false;

    ssize_t size = read(file, text, sizeof text - 1);
    const char *name = strchr(text, '(');
    char *rest = strrchr(text, ')');

    close(file);
    if (size <= 0 || !name || !rest || !rest[1])
        return false;

    *status = (struct process_status){.state = rest[strlen(") ")]};
    (void)snprintf(status->name, sizeof status->name, "%.*s", (int)(rest - name - 1), name + 1);
    rest += strlen(") ");

    for (int field = FIELD_STATE; rest && field <= FIELD_RESIDENT_PAGES; field++) {
        uint64_t value = strtoull(strsep(&rest, " "), NULL, 10);

        if (field >= FIELD_FIRST_TIME && field <= FIELD_LAST_TIME)
            status->processor_s += (double)value / (double)sysconf(_SC_CLK_TCK);
        else if (field == FIELD_RESIDENT_PAGES)
            status->resident_bytes = value * (uint64_t)sysconf(_SC_PAGESIZE);
    }
    return true;
}
