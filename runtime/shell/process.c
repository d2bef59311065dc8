#include "runtime/shell/process.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <paths.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "runtime/util/memory.h"
#include "runtime/util/status.h"

#define TEXT_SAMPLE_BYTES 80

char *process_find(const char *name, const char *first, const char *path, const char *folder)
{
    if (strchr(name, '/'))
        return memory_copy(name);

    char *list =
        memory_format("%s%s%s:", first ? first : "", first ? ":" : "", path ? path : _PATH_DEFPATH);
    char *found = NULL;
    int error = ENOENT;
    for (char *rest = list, *entry; !found && (entry = strsep(&rest, ":"));) {
        char *candidate = entry[0] == '/' ? memory_format("%s/%s", entry, name)
                                          : memory_format("%s/%s/%s", folder, entry, name);
        struct stat file;
        if (stat(candidate, &file) == 0 && !S_ISDIR(file.st_mode)) {
            error = EACCES;
            if (access(candidate, X_OK) == 0)
                found = memory_copy(candidate);
        }
        free(candidate);
    }

    free(list);
    errno = error;
    return found;
}

/* ---- Between vfork() and execve(): system calls only ---- */

static bool place_descriptors(const struct process_request *request)
{
    for (int target = 0; target <= STDERR_FILENO; target++) {
        if (dup2(request->standard[target], target) < 0)
            return false;
    }

    if (request->pmi_descriptor < 0) {
        closefrom(STDERR_FILENO + 1);
        return true;
    }

    if (dup2(request->pmi_descriptor, PROCESS_PMI_DESCRIPTOR) < 0 ||
        fcntl(PROCESS_PMI_DESCRIPTOR, F_SETFD, 0) < 0)
        return false;
    for (int descriptor = STDERR_FILENO + 1; descriptor < PROCESS_PMI_DESCRIPTOR; descriptor++)
        close(descriptor);
    closefrom(PROCESS_PMI_DESCRIPTOR + 1);
    return true;
}

/* Ignored signals would outlast execve(), and the daemon's handlers must not run in the child.
 * libc's wrapper refuses the two signals that libc keeps, which its posix_spawn() leaves ignored.
 * All zeros mean the default action in the kernel's layout too. */
static void reset_signals(void)
{
    static const struct sigaction standard;
    for (int number = 1; number < NSIG; number++)
        (void)syscall(SYS_rt_sigaction, number, &standard, NULL, NSIG / CHAR_BIT);

    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
}

/* A program for another machine must not be taken for a script. Keeps errno at ENOEXEC. */
static bool is_text(const char *path)
{
    char start[TEXT_SAMPLE_BYTES];
    int file = open(path, O_RDONLY | O_CLOEXEC);
    ssize_t size = read(file, start, sizeof start);

    errno = ENOEXEC;
    return size >= 0 && !memchr(start, '\0', (size_t)size);
}

/* Returns only on failure, with errno. */
static enum fault_kind become(const struct process_request *request)
{
    if (setsid() < 0 || prctl(PR_SET_PDEATHSIG, SIGKILL) < 0 || !place_descriptors(request) ||
        (request->controlling && ioctl(STDIN_FILENO, TIOCSCTTY, 0) < 0) ||
        (request->descriptor_limit && setrlimit(RLIMIT_NOFILE, request->descriptor_limit) < 0))
        return FAULT_SPAWN;

    errno = binding_apply(request->binding, request->local_rank);
    if (errno)
        return FAULT_SPAWN;
    if (chdir(request->folder) < 0)
        return FAULT_FOLDER;

    limits_apply(&request->limits);
    reset_signals();
    if (request->ignores_broken_pipes)
        (void)signal(SIGPIPE, SIG_IGN);
    if (request->held && ptrace(PTRACE_TRACEME, 0, NULL, NULL) < 0)
        return FAULT_SPAWN;
    execve(request->path, request->arguments, request->environment);
    if (errno == ENOEXEC && is_text(request->path))
        execvpe(request->path, request->arguments, request->environment); /* through /bin/sh */
    return FAULT_PROGRAM;
}

/* posix_spawn() can set neither a limit nor an affinity, and fork() would copy the daemon's page
 * tables for every rank. The child shares our memory, so it can leave its fault there. */
// NOLINTBEGIN(clang-analyzer-security.insecureAPI.vfork,clang-analyzer-unix.Vfork)
static pid_t fork_and_become(const struct process_request *request, volatile struct fault *fault)
{
    pid_t process = vfork();
    if (process == 0) {
        fault->kind = become(request);
        fault->code = errno;
        _exit(STATUS_CANNOT_RUN);
    }
    return process;
}
// NOLINTEND(clang-analyzer-security.insecureAPI.vfork,clang-analyzer-unix.Vfork)

/* A traced process stops at the end of execve(). It stays stopped, and free for a debugger to
 * trace. One that has died instead is left for the loop to reap. */
static void leave_stopped(pid_t process)
{
    siginfo_t state;
    if (waitid(P_PID, (id_t)process, &state, WSTOPPED | WEXITED | WNOWAIT) == 0)
        (void)ptrace(PTRACE_DETACH, process, NULL, (long)SIGSTOP);
}

pid_t process_start(const struct process_request *request, struct fault *fault)
{
    sigset_t all;
    sigset_t previous;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &previous);

    fault->kind = FAULT_SPAWN;
    fault->code = 0;
    pid_t process = fork_and_become(request, fault);
    if (process < 0)
        fault->code = errno;
    else if (fault->code)
        (void)waitpid(process, NULL, 0);
    else if (request->held)
        leave_stopped(process);

    pthread_sigmask(SIG_SETMASK, &previous, NULL);
    return fault->code ? -1 : process;
}
