#include "runtime/daemon/holders.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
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

static const struct held_file *linked_at(const struct holders *holders, int folder,
                                         const char *name)
{
    char link[LINK_SIZE] = "";
    struct held_file *file = NULL;
    if (readlinkat(folder, name, link, LINK_SIZE - 1) > 0)
        HASH_FIND_STR(holders->files, link, file);
    return file;
}

/* Takes the path. */
static bool read_text(char *path, char text[STAT_SIZE])
{
    int file = open(path, O_RDONLY | O_CLOEXEC);
    free(path);
    if (file < 0)
        return false;

    ssize_t size = read(file, text, STAT_SIZE - 1);
    close(file);
    text[size > 0 ? size : 0] = '\0';
    return size > 0;
}

/* The next number in a folder of /proc, or NULL. */
static const char *next_numbered(DIR *folder)
{
    uint32_t number;
    for (const struct dirent *entry; (entry = readdir(folder));) {
        if (number_parse(entry->d_name, &number))
            return entry->d_name;
    }
    return NULL;
}

/* ---- Writers ---- */

/* A link's mode shows how its file was opened, which tells a pipe's two ends apart. */
static const struct held_file *held_as(const struct holders *holders, int folder, const char *name)
{
    const struct held_file *file = linked_at(holders, folder, name);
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
    for (const char *descriptor; !file && (descriptor = next_numbered(folder));)
        file = held_as(holders, dirfd(folder), descriptor);
    closedir(folder);
    return file;
}

static void describe(struct holders *holders, const char *process, uint32_t rank)
{
    char text[STAT_SIZE];
    if (!read_text(memory_format("/proc/%s/stat", process), text))
        return;

    const char *name = strchr(text, '(');
    char *rest = strrchr(text, ')');
    if (!name || !rest || !rest[1])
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

    for (const char *process; (process = next_numbered(processes));) {
        const struct held_file *file = held_by(holders, process);
        if (file)
            describe(holders, process, file->rank);
    }
    closedir(processes);
}

/* ---- Readers ---- */

static bool is_poll(long call)
{
#ifdef SYS_poll
    if (call == SYS_poll || call == SYS_select || call == SYS_epoll_wait)
        return true;
#endif
    return call == SYS_ppoll || call == SYS_pselect6 || call == SYS_epoll_pwait;
}

static const struct held_file *descriptor_of(const struct holders *holders, const char *process,
                                             long descriptor)
{
    char path[LINK_SIZE];
    (void)snprintf(path, sizeof path, "/proc/%.10s/fd/%ld", process, descriptor);
    return linked_at(holders, AT_FDCWD, path);
}

/* What a poll waits for does not show. It counts in the main thread, as libraries' threads poll all
 * the time. A thread that we may not look at counts too, or a prompt would stay unseen. */
static bool awaits_input(const struct holders *holders, const char *process, const char *thread)
{
    char text[STAT_SIZE];
    if (!read_text(memory_format("/proc/%s/task/%s/syscall", process, thread), text))
        return true;

    char *rest;
    long call = strtol(text, &rest, 10);
    if (rest == text)
        return false; /* "running" */
    if (call == SYS_read || call == SYS_readv || call == SYS_splice)
        return descriptor_of(holders, process, strtol(rest, NULL, 16)) != NULL;
    return is_poll(call) && strcmp(process, thread) == 0;
}

static bool has_reading_thread(const struct holders *holders, const char *process)
{
    char *path = memory_format("/proc/%s/task", process);
    DIR *threads = opendir(path);
    free(path);
    if (!threads)
        return false;

    bool reading = false;
    for (const char *thread; !reading && (thread = next_numbered(threads));)
        reading = awaits_input(holders, process, thread);
    closedir(threads);
    return reading;
}

void holders_find_readers(const struct holders *holders,
                          void (*found)(void *context, uint32_t rank), void *context)
{
    DIR *processes = holders->files ? opendir("/proc") : NULL;
    if (!processes)
        return;

    for (const char *process; (process = next_numbered(processes));) {
        const struct held_file *file = descriptor_of(holders, process, STDIN_FILENO);
        if (file && has_reading_thread(holders, process))
            found(context, file->rank);
    }
    closedir(processes);
}

void holders_clear(struct holders *holders)
{
    TABLE_CLEAR(holders->files, free);
    strv_clear(&holders->names);
}
