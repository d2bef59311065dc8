#include "runtime/wireup/pmix/ranks_library.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "runtime/util/descendants.h"
#include "runtime/util/memory.h"

#define LIBRARY_NAME "/libpmix.so"

static bool is_same_here(pid_t process, const char *path)
{
    char *theirs = memory_format("/proc/%d/root%s", (int)process, path);
    struct stat here;
    struct stat there;
    bool same = stat(path, &here) == 0 && stat(theirs, &there) == 0 &&
                here.st_dev == there.st_dev && here.st_ino == there.st_ino;
    free(theirs);
    return same;
}

/* A line of the maps ends with the file's path, which has the line's first slash. */
static char *find_in(pid_t process)
{
    char *name = memory_format("/proc/%d/maps", (int)process);
    FILE *maps = fopen(name, "re");
    free(name);
    if (!maps)
        return NULL;

    char *found = NULL;
    char *line = NULL;
    size_t capacity = 0;
    while (!found && getline(&line, &capacity, maps) > 0) {
        line[strcspn(line, "\n")] = '\0';
        const char *path = strchr(line, '/');
        if (path && strncmp(strrchr(path, '/'), LIBRARY_NAME, strlen(LIBRARY_NAME)) == 0 &&
            is_same_here(process, path))
            found = memory_copy(path);
    }
    free(line);
    (void)fclose(maps);
    return found;
}

char *ranks_library_find(void)
{
    size_t count;
    pid_t *processes = descendants_list(&count);
    char *found = NULL;
    for (size_t i = 0; !found && i < count; i++)
        found = find_in(processes[i]);
    free(processes);
    return found;
}
