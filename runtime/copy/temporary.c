#include "runtime/copy/temporary.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <inttypes.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include <sodium.h>

#define ABANDONED_AFTER_S 3600
#define BOOT_ID_SIZE 40 /* a UUID's text, rounded up so that no padding follows it */

/* The prefix, the writer's process table, its id there, and a random number. */
#define PREFIX ".oob-"
#define NAME_FORMAT PREFIX "%016" PRIx64 "-%08" PRIx32 "-%08" PRIx32
#define HEX_4 "[0-9a-f][0-9a-f][0-9a-f][0-9a-f]"
#define NAME_PATTERN PREFIX HEX_4 HEX_4 HEX_4 HEX_4 "-" HEX_4 HEX_4 "-" HEX_4 HEX_4

/* Equal for processes that know each other by the same ids: those of one boot and PID namespace. */
static uint64_t process_table(void)
{
    static uint64_t table;

    if (table)
        return table;

    struct {
        char boot[BOOT_ID_SIZE];
        uint64_t pid_namespace;
    } identity = {0};
    int file = open("/proc/sys/kernel/random/boot_id", O_RDONLY | O_CLOEXEC);
    struct stat status;

    if (file >= 0 && read(file, identity.boot, sizeof identity.boot) > 0 &&
        stat("/proc/self/ns/pid", &status) == 0) {
        identity.pid_namespace = status.st_ino;
        (void)crypto_shorthash((unsigned char *)&table, (unsigned char *)&identity, sizeof identity,
                               (unsigned char[crypto_shorthash_KEYBYTES]){0});
    } else {
        randombytes_buf(&table, sizeof table);
    }
    if (file >= 0)
        close(file);
    return table;
}

void temporary_choose_name(char name[TEMPORARY_NAME_SIZE])
{
    (void)snprintf(name, TEMPORARY_NAME_SIZE, NAME_FORMAT, process_table(), (uint32_t)getpid(),
                   randombytes_random());
}

static bool is_abandoned(int folder, const char *name)
{
    struct stat status;

    if (fnmatch(NAME_PATTERN, name, 0) != 0 ||
        fstatat(folder, name, &status, AT_SYMLINK_NOFOLLOW) != 0 || status.st_uid != geteuid())
        return false;

    char *rest;
    uint64_t table = strtoull(name + sizeof PREFIX - 1, &rest, 16);
    pid_t writer = (pid_t)(strtoul(rest + 1, NULL, 16) & INT32_MAX);

    if (table == process_table() && kill(writer, 0) != 0 && errno == ESRCH)
        return true;

    /* A file that is whole gets its source's time of modification just before its name. */
    return time(NULL) - MAX(status.st_atime, status.st_mtime) > ABANDONED_AFTER_S;
}

void temporary_sweep(int folder)
{
    int descriptor = openat(folder, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    DIR *listing = descriptor < 0 ? NULL : fdopendir(descriptor);

    if (!listing) {
        if (descriptor >= 0)
            close(descriptor);
        return;
    }

    for (const struct dirent *entry; (entry = readdir(listing));)
        if (is_abandoned(descriptor, entry->d_name))
            (void)unlinkat(descriptor, entry->d_name, 0);
    closedir(listing);
}
