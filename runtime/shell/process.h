/* Finding a program, and starting it with nothing of the daemon's but what it is given. */
#ifndef RUNTIME_SHELL_PROCESS_H
#define RUNTIME_SHELL_PROCESS_H

#include <stdint.h>
#include <sys/resource.h>
#include <sys/types.h>

#include "runtime/messages/fault.h"
#include "runtime/messages/limits.h"
#include "runtime/plan/binding.h"

/* Where a rank finds its PMI socket: one digit, as shells need, and above those that scripts use.
 */
#define PROCESS_PMI_DESCRIPTOR 8

struct process_request {
    const char *path;
    char *const *arguments;
    char *const *environment;
    const char *folder;
    int standard[3];                       /* become descriptors 0 to 2 */
    bool controlling;                      /* the first is to be its controlling terminal */
    int pmi_descriptor;                    /* or -1 */
    const struct rlimit *descriptor_limit; /* NULL to leave it */
    struct limits limits;
    const struct binding *binding;
    uint32_t local_rank;
    bool ignores_broken_pipes;
    bool held; /* it is left stopped before its first instruction, until it gets CONT */
};

/* The path, for free(), of the program that `name` means in `folder`: itself if it has a slash, or
 * else found in `first` and `path`, lists as in PATH that may be NULL, or in the folder. NULL with
 * errno. */
char *process_find(const char *name, const char *first, const char *path, const char *folder);

/* The new process leads a session, so that where Linux shares processors out by session, ranks that
 * spin cannot starve the launcher. It is killed if this one dies. Gives -1 with the fault's kind
 * and code if it did not come to run the program. */
pid_t process_start(const struct process_request *request, struct fault *fault);

#endif
