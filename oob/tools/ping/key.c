#include "oob/tools/ping/key.h"

#include <errno.h>
#include <fcntl.h>
#include <pwd.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "help/help.h"
#include "oob/tools/command.h"

/* Keeps `--key-file /dev/zero` from reading for ever. */
#define KEY_FILE_MAX_BYTES ((size_t)64 << 20)

static void find_default(char path[PATH_MAX])
{
    const char *base = getenv("XDG_CONFIG_HOME");
    const char *rest = "oob/key";

    /* The XDG specification says to ignore a relative path. */
    if (!base || base[0] != '/') {
        base = getenv("HOME");
        rest = ".config/oob/key";
    }
    if (!base || !base[0]) {
        const struct passwd *user = getpwuid(getuid());

        base = user ? user->pw_dir : NULL;
    }

    if (!base || snprintf(path, PATH_MAX, "%s/%s", base, rest) >= PATH_MAX)
        command_fail("ping-key-not-made",
                     HELP_ARGS("file", "~/.config/oob/key", "cause", "no usable home folder"));
}

/* A failure shows when the file is created. */
static void make_parents(char *path)
{
    for (char *slash = strchr(path + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
        *slash = '\0';
        mkdir(path, S_IRWXU);
        *slash = '/';
    }
}

/* The key is complete before it gets its name, and link() never replaces a file, even over NFS:
 * of several hosts that start at once, all end up with the same key. False if another won. */
static bool create(char *path)
{
    unsigned char key[OOB_KEY_MIN];
    char temporary[PATH_MAX + sizeof ".XXXXXX"];

    make_parents(path);
    snprintf(temporary, sizeof temporary, "%s.XXXXXX", path);
    int file = mkstemp(temporary);
    if (file < 0)
        command_fail("ping-key-not-made", HELP_ARGS("file", path, "cause", strerror(errno)));

    errno = ENOSPC; /* what a short write means */
    bool made = getentropy(key, sizeof key) == 0 && write(file, key, sizeof key) == sizeof key &&
                fsync(file) == 0 && link(temporary, path) == 0;
    int cause = errno;

    explicit_bzero(key, sizeof key);
    close(file);
    unlink(temporary);
    if (!made && cause != EEXIST)
        command_fail("ping-key-not-made", HELP_ARGS("file", path, "cause", strerror(cause)));
    return made;
}

static void read_key(oob_config *config, const char *path)
{
    FILE *file = fopen(path, "rbe");
    if (!file)
        command_fail("ping-key-unreadable", HELP_ARGS("file", path, "cause", strerror(errno)));

    /* Only the pages that are read into become real. */
    unsigned char *key = command_need(malloc(KEY_FILE_MAX_BYTES + 1));
    size_t size = fread(key, 1, KEY_FILE_MAX_BYTES + 1, file);
    int cause = ferror(file) ? errno : 0;
    bool fits = size >= OOB_KEY_MIN && size <= KEY_FILE_MAX_BYTES;
    int status = fits ? oob_config_set_key(config, key, size, NULL) : OOB_OK;

    explicit_bzero(key, size);
    free(key);
    fclose(file);
    if (cause)
        command_fail("ping-key-unreadable", HELP_ARGS("file", path, "cause", strerror(cause)));
    if (!fits)
        command_fail(
            "ping-key-size",
            HELP_ARGS("file", path, "size", size < OOB_KEY_MIN ? HELP_NUMBER(size) : "too many"));
    command_check(status, "oob_config_set_key");
}

void key_load(const struct ping_options *options, struct key_origin *origin)
{
    const char *named = options->key_file;

    if (!named)
        find_default(origin->path);
    else if (!*named || snprintf(origin->path, PATH_MAX, "%s", named) >= PATH_MAX)
        command_fail("tool-bad-value", HELP_ARGS("option", "--key-file", "value", named, "expected",
                                                 "the name of a file"));

    origin->is_new = (!named || options->mode == PING_SERVE) &&
                     faccessat(AT_FDCWD, origin->path, F_OK, AT_EACCESS) != 0 &&
                     create(origin->path);
    read_key(options->config, origin->path);
}
