#include "runtime/shell/stacks.h"

#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ptrace.h>
#include <unistd.h>

#include "runtime/shell/real_program.h"
#include "runtime/shell/unwind.h"
#include "runtime/util/memory.h"
#include "runtime/util/process_status.h"

/* A process stops when it next leaves the kernel, which one that waits for a disk may never do. */
#define STOP_POLL_US 1000
#define STOP_POLLS 1000

struct subject {
    json_int_t rank;
    pid_t process; /* 0 unless it is traced */
    char *note;
    int signal; /* that it was about to get when it stopped */
};

struct survey {
    FILE *stream;
    const char *host;
    struct subject *subjects;
    uint32_t count;
};

/* ---- What is worth showing ---- */

static bool is_mpi_call(const char *name)
{
    return strncasecmp(name, "MPI_", strlen("MPI_")) == 0 ||
           strncasecmp(name, "PMPI_", strlen("PMPI_")) == 0;
}

/* What MPI does inside a call differs from moment to moment, and the C library's start never does.
 */
static struct span choose_frames(const struct frame *frames, int count)
{
    int first = 0;
    int end = count;

    for (int index = 0; index < count; index++)
        if (strncmp(frames[index].text, "__libc_start_", strlen("__libc_start_")) == 0 &&
            end == count)
            end = index;
    while (end < count && end > 1 && frames[end - 1].in_system)
        end--;

    /* The innermost, since a program's own functions may have such names too. */
    for (int index = end - 1; index >= 0; index--)
        if (is_mpi_call(frames[index].text))
            first = index;
    return (struct span){first, end - first};
}

static const char *choose_headline(const struct frame *frames, struct span shown)
{
    for (int anywhere = 0; anywhere < 2; anywhere++)
        for (int index = shown.first; index < shown.first + shown.count; index++)
            if (frames[index].named && (anywhere || !frames[index].in_system))
                return frames[index].text;
    return shown.count > 0 ? frames[shown.first].text : NULL;
}

static void write_stack(const struct survey *survey, const struct subject *subject,
                        const struct frame *frames, size_t count)
{
    struct span shown = choose_frames(frames, (int)count);
    json_t *texts = memory_check(json_array());

    for (int index = shown.first; index < shown.first + shown.count; index++)
        (void)json_array_append_new(texts, json_string(frames[index].text));

    json_t *row = memory_check(json_pack("{s[I] ss ss? ss? so}", "ranks", subject->rank, "host",
                                         survey->host, "where", choose_headline(frames, shown),
                                         "note", subject->note, "frames", texts));

    json_dumpf(row, survey->stream, JSON_COMPACT);
    (void)fputc('\n', survey->stream);
    json_decref(row);
}

/* ---- Tracing ---- */

static void give_up(struct subject *subject, const char *why)
{
    free(subject->note);
    subject->note = memory_check(help_escape(why, strlen(why)));
    subject->process = 0;
}

static void interrupt(struct subject *subject)
{
    struct process_status status;

    subject->process = real_program_of(subject->process);
    if (!process_status_read(subject->process, &status) || status.state == 'Z')
        give_up(subject, "ended");
    else if (ptrace(PTRACE_SEIZE, subject->process, NULL, NULL) < 0 ||
             ptrace(PTRACE_INTERRUPT, subject->process, NULL, NULL) < 0)
        give_up(subject, errno == ESRCH ? "ended"
                                        : "cannot be traced: a debugger has it, it is set-user-ID, "
                                          "or the host forbids ptrace");
    else if (status.state == 'T')
        subject->note = memory_copy("stopped");
}

/* Not by waitpid(), which could take a rank's exit status away from the event loop. */
static void await_stop(struct subject *subject, int *polls_left)
{
    struct process_status status;
    siginfo_t reason;

    while (ptrace(PTRACE_GETSIGINFO, subject->process, NULL, &reason) < 0) {
        bool ended = !process_status_read(subject->process, &status) || status.state == 'Z';

        if (ended || (--*polls_left <= 0 && status.state != 'R') || *polls_left < -STOP_POLLS) {
            give_up(subject, ended ? "ended" : "blocked in the kernel, as on a file system");
            return;
        }
        (void)usleep(STOP_POLL_US);
    }
    subject->signal = reason.si_code >> 8 == PTRACE_EVENT_STOP ? 0 : reason.si_signo;
}

/* All are stopped before any is read: ranks that spin would otherwise leave us no processor. */
static void *trace(void *context)
{
    const struct survey *survey = context;
    struct subject *end = survey->subjects + survey->count;
    struct frame frames[UNWIND_FRAMES_MAX] = {0};
    int polls_left = STOP_POLLS;
    char *why = NULL;
    struct unwinder *unwinder = unwinder_new(&why);

    for (struct subject *subject = survey->subjects; subject < end; subject++)
        if (subject->process && unwinder)
            interrupt(subject);
        else if (subject->process)
            give_up(subject, why);

    for (struct subject *subject = survey->subjects; subject < end; subject++) {
        if (subject->process)
            await_stop(subject, &polls_left);
        write_stack(survey, subject, frames,
                    subject->process ? unwinder_read(unwinder, subject->process, frames) : 0);
    }

    for (const struct subject *subject = survey->subjects; subject < end; subject++)
        if (subject->process)
            (void)ptrace(PTRACE_DETACH, subject->process, NULL, (long)subject->signal);
    if (unwinder)
        unwinder_free(unwinder);
    free(why);
    return NULL;
}

/* In a thread of its own, since only the tracer's end lets go of a process that never stopped. */
void stacks_take(FILE *stream, const struct ranks *ranks, json_int_t first_rank, const char *host)
{
    struct survey survey = {stream, host, NULL, ranks_count(ranks)};
    pthread_t tracer;

    survey.subjects = memory_new(survey.count + 1, sizeof *survey.subjects);
    for (uint32_t local = 0; local < survey.count; local++) {
        struct rank_process rank = ranks_get(ranks, local);

        survey.subjects[local] =
            (struct subject){.rank = first_rank + rank.rank, .process = rank.process};
        if (rank.ended || !rank.process)
            give_up(&survey.subjects[local], rank.ended ? "ended" : "starting");
    }

    int error = pthread_create(&tracer, NULL, trace, &survey);

    if (!error)
        pthread_join(tracer, NULL);
    for (uint32_t local = 0; local < survey.count; local++) {
        if (error) {
            give_up(&survey.subjects[local], strerror(error));
            write_stack(&survey, &survey.subjects[local], NULL, 0);
        }
        free(survey.subjects[local].note);
    }
    free(survey.subjects);
}
