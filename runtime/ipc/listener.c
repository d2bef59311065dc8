#include "runtime/ipc/listener.h"

#include <errno.h>
#include <glob.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include "runtime/util/memory.h"

/* Not TMPDIR or XDG_RUNTIME_DIR, which differ between a batch job and the login that looks at it.
 */
static const char *const parents[] = {"/tmp", "/dev/shm"};
#define PARENTS (sizeof parents / sizeof *parents)

#define SOCKET_NAME "/socket"

static int close_and_fail(int descriptor, int error)
{
    close(descriptor);
    errno = error;
    return -1;
}

static int open_socket(const char *path, struct sockaddr_un *address, int flags)
{
    *address = (struct sockaddr_un){.sun_family = AF_UNIX};
    if (strlen(path) >= sizeof address->sun_path) {
        errno = ENAMETOOLONG;
        return -1;
    }
    memcpy(address->sun_path, path, strlen(path));
    return socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | flags, 0);
}

/* The socket gets its name only once it listens, so one that refuses a connection is dead. */
static int listen_in(const char *folder, const char *path)
{
    char *draft = memory_format("%s/new", folder);
    struct sockaddr_un address;
    int listener = open_socket(draft, &address, SOCK_NONBLOCK);

    if (listener >= 0 && (bind(listener, (struct sockaddr *)&address, sizeof address) < 0 ||
                          listen(listener, SOMAXCONN) < 0 || rename(draft, path) < 0)) {
        int error = errno;

        (void)unlink(draft);
        listener = close_and_fail(listener, error);
    }
    free(draft);
    return listener;
}

int listener_open(char **path)
{
    int listener = -1;

    for (size_t i = 0; listener < 0 && i < PARENTS; i++) {
        char *folder = memory_format("%s/oob-%u.XXXXXX", parents[i], (unsigned)geteuid());

        if (mkdtemp(folder)) {
            *path = memory_format("%s" SOCKET_NAME, folder);
            listener = listen_in(folder, *path);
            if (listener < 0) {
                (void)rmdir(folder);
                free(*path);
            }
        }
        free(folder);
    }
    if (listener < 0)
        *path = NULL;
    return listener;
}

void listener_remove(const char *path)
{
    if (!path || unlink(path) < 0)
        return;

    char *folder = memory_format("%.*s", (int)(strlen(path) - strlen(SOCKET_NAME)), path);

    (void)rmdir(folder);
    free(folder);
}

static int check_peer(int connection, pid_t *process)
{
    struct ucred peer;
    socklen_t size = sizeof peer;

    if (getsockopt(connection, SOL_SOCKET, SO_PEERCRED, &peer, &size) < 0 || peer.uid != geteuid())
        return close_and_fail(connection, EACCES);

    *process = peer.pid;
    return connection;
}

int listener_accept(int listener, pid_t *process)
{
    int connection = accept4(listener, NULL, NULL, SOCK_CLOEXEC);

    return connection < 0 ? -1 : check_peer(connection, process);
}

int listener_connect(const char *path, pid_t *process)
{
    struct sockaddr_un address;
    int connection = open_socket(path, &address, 0);

    if (connection < 0)
        return -1;
    if (connect(connection, (struct sockaddr *)&address, sizeof address) < 0)
        return close_and_fail(connection, errno);
    return check_peer(connection, process);
}

struct strv listener_list(void)
{
    struct strv paths = {0};

    for (size_t i = 0; i < PARENTS; i++) {
        char *pattern = memory_format("%s/oob-%u.??????", parents[i], (unsigned)geteuid());
        glob_t found = {0};
        struct stat folder;

        (void)glob(pattern, 0, NULL, &found);
        for (size_t n = 0; n < found.gl_pathc; n++) {
            if (lstat(found.gl_pathv[n], &folder) == 0 && S_ISDIR(folder.st_mode) &&
                folder.st_uid == geteuid())
                strv_take(&paths, memory_format("%s" SOCKET_NAME, found.gl_pathv[n]));
        }
        globfree(&found);
        free(pattern);
    }
    return paths;
}
