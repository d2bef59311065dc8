#include "runtime/bootstrap/diagnosis.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>

#include "runtime/util/memory.h"

#define SSH_FAILED 255
#define SHELL_CANNOT_RUN 126
#define SHELL_NOT_FOUND 127

/* Frees `what`. */
static char *describe(const char *program, char *what, const char *words)
{
    char *cause = memory_format("%s %s%s%s", basename(program), what, words[0] ? ": " : "", words);

    free(what);
    return cause;
}

struct diagnosis diagnosis_of_exit(const char *program, int wait_status, const char *words)
{
    if (!WIFEXITED(wait_status)) {
        int number = WTERMSIG(wait_status);
        char *what = memory_format("was killed by signal %d (%s)", number, strsignal(number));

        return (struct diagnosis){LOSS_START_FAILED, describe(program, what, words)};
    }

    int status = WEXITSTATUS(wait_status);
    bool missing = status == SHELL_CANNOT_RUN || status == SHELL_NOT_FOUND;
    char *what = memory_format("exited with status %d", status);

    return (struct diagnosis){missing ? LOSS_NO_PROGRAM : LOSS_START_FAILED,
                              describe(program, what, words)};
}

struct diagnosis diagnosis_of_stall(const char *program, double seconds, const char *words)
{
    char *what = memory_format("had not brought it up after %g s", seconds);

    return (struct diagnosis){LOSS_START_STALLED, describe(program, what, words)};
}

struct diagnosis diagnosis_of_spawn(const char *program, int error, bool remote)
{
    char *cause = memory_format("cannot run %s: %s", program, strerror(error));

    if (error == EMFILE || error == ENFILE || error == EAGAIN || error == ENOMEM)
        return (struct diagnosis){LOSS_NO_RESOURCES, cause};
    return (struct diagnosis){remote ? LOSS_START_FAILED : LOSS_NO_PROGRAM, cause};
}

/* A bare "Connection closed" is how sshd turns an account away. A busy one closes the connection
 * before any login, and ssh then says that the exchange of identification failed. */
static bool tells_of_refusal(const char *words)
{
    static const char *const refusals[] = {"denied", "authentication fail", "Received disconnect",
                                           "Host key verification failed", "Unable to negotiate"};

    for (size_t index = 0; index < sizeof refusals / sizeof *refusals; index++)
        if (strcasestr(words, refusals[index]))
            return true;
    return strstr(words, "Connection closed by") && !strstr(words, "exchange_identification");
}

/* A refused login would be refused again, and might count towards locking the account. */
bool diagnosis_is_transient(int wait_status, const char *words)
{
    return WIFEXITED(wait_status) && WEXITSTATUS(wait_status) == SSH_FAILED &&
           !tells_of_refusal(words);
}

/* Any other status is the daemon's own, which the remote shell has passed on. */
bool diagnosis_may_be_dropped(int wait_status)
{
    return !WIFEXITED(wait_status) || WEXITSTATUS(wait_status) == SSH_FAILED;
}
