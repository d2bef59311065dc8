#include "runtime/daemon/holders.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "runtime/util/number.h"
#include "runtime/util/table.h"

#define LINK_SIZE 64
#define STAT_SIZE 1024

/* Of /proc/PID/stat, as proc(5) numbers them. */
#define FIELD_STATE 3
#define FIELD_FIRST_TIME 14
#define FIELD_LAST_TIME 17

struct held_file {
    UT_hash_handle hh;
    char link[LINK_SIZE]; /* as /proc/PID/fd shows it */
    uint32_t rank;
};

void holders_add(struct holders *holders, int descriptor, uint32_t rank)
{
    struct held_file *file = memory_new(1, sizeof *file);
    struct stat pipe;
    if (fstat(descriptor, &pipe) == 0 && S_ISFIFO(pipe.st_mode))
        (void)snprintf(file->link, LINK_SIZE, "pipe:[%llu]", (unsigned long long)pipe.st_ino);
    else
        (void)ptsname_r(descriptor, file->link, LINK_SIZE);

    file->rank = rank;
    HASH_ADD_STR(holders->files, link, file);
}

/* A link's mode shows how its file was opened, which tells a pipe's two ends apart. */
static const struct held_file *held_as(const struct holders *holders, int folder, const char *name)
{
    char link[LINK_SIZE] = "";
    struct held_file *file = NULL;
    if (readlinkat(folder, name, link, LINK_SIZE - 1) > 0)
        HASH_FIND_STR(holders->files, link, file);

    struct stat mode;
    return file && fstatat(folder, name, &mode, AT_SYMLINK_NOFOLLOW) == 0 && mode.st_mode & S_IWUSR
               ? file
               : NULL;
}

static const struct held_file *held_by(const struct holders *holders, const char *process)
{
    char *path = memory_format("/proc/%s/fd", process);
    DIR *folder = opendir(path);
    free(path);
    if (!folder)
        return NULL;

    const struct held_file *file = NULL;
    for (const struct dirent *entry; !file && (entry = readdir(folder));)
        file = held_as(holders, dirfd(folder), entry->d_name);
    closedir(folder);
    return file;
}

static void describe(struct holders *holders, const char *process, uint32_t rank)
{
    char text[STAT_SIZE] = "";
    char *path = memory_format("/proc/%s/stat", process);
    int file = open(path, O_RDONLY | O_CLOEXEC);
    free(path);
    if (file < 0)
        return;
    ssize_t size = read(file, text, sizeof text - 1);
    close(file);

    const char *name = strchr(text, '(');
    char *rest = strrchr(text, ')');
    if (size <= 0 || !name || !rest || !rest[1])
        return;
    strv_take(&holders->names, memory_format("%.*s (process %s, from rank %u)",
                                             (int)(rest - name - 1), name + 1, process, rank));

    rest += strlen(") ");
    holders->detained |= *rest == 'T' || *rest == 'D';
    for (int field = FIELD_STATE; rest && field <= FIELD_LAST_TIME; field++) {
        const char *value = strsep(&rest, " ");
        if (field >= FIELD_FIRST_TIME)
            holders->processor_s += strtod(value, NULL) / (double)sysconf(_SC_CLK_TCK);
    }
}

void holders_find(struct holders *holders)
{
    DIR *processes = opendir("/proc");
    if (!processes)
        return;

    for (const struct dirent *entry; (entry = readdir(processes));) {
        uint32_t process;
        if (!number_parse(entry->d_name, &process) || process == (uint32_t)getpid())
            continue;

        const struct held_file *file = held_by(holders, entry->d_name);
        if (file)
            describe(holders, entry->d_name, file->rank);
    }
    closedir(processes);
}

void holders_clear(struct holders *holders)
{
    TABLE_CLEAR(holders->files, free);
    strv_clear(&holders->names);
}
