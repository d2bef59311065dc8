/* Reads the stack of a process that the calling thread holds stopped with ptrace. It uses elfutils'
 * libdw, which is loaded only here and only for so long. */
#ifndef RUNTIME_SHELL_UNWIND_H
#define RUNTIME_SHELL_UNWIND_H

#include <stdbool.h>
#include <sys/types.h>

#define UNWIND_FRAMES_MAX 128

struct unwinder;

struct frame {
    const char *text; /* printable; it lives as long as the unwinder */
    bool named;       /* the text is a function's name, and not a place in a file */
    bool in_system;   /* in the C library or the like */
};

/* NULL, with the reason in `*why` for free(), if libdw cannot be loaded. */
struct unwinder *unwinder_new(char **why);
void unwinder_free(struct unwinder *unwinder);

/* The main thread's frames, innermost first. Returns how many could be read. */
size_t unwinder_read(struct unwinder *unwinder, pid_t process,
                     struct frame frames[UNWIND_FRAMES_MAX]);

#endif
