/* The upcall by which a rank has its launcher print for it. Open MPI 5 explains its failures so. */
#include <stdlib.h>
#include <string.h>

#include "runtime/wireup/pmix/state.h"

struct entry {
    struct upcall upcall;
    pmix_proc_t process;
    char *text; /* or NULL */
    pmix_op_cbfunc_t done;
    void *token;
};

static void free_entry(void *context)
{
    struct entry *entry = context;
    free(entry->text);
    free(entry);
}

/* A rank that is refused writes the text to its own standard error. */
static void run(struct upcall *upcall)
{
    struct entry *entry = (struct entry *)upcall;

    /* libpmix logs too, such as how many repeats it left out. */
    const struct pmi_job *own = nspaces_job_of(upcall->service, &entry->process);
    const struct pmi_job *job = own ? own : nspaces_any_job(upcall->service);
    bool said = job && entry->text &&
                job->settings.say(job->settings.context, own ? entry->process.rank : job->ranks[0],
                                  entry->text);
    if (entry->done)
        entry->done(said ? PMIX_SUCCESS : PMIX_ERR_NOT_SUPPORTED, entry->token);
    free_entry(entry);
}

/* As whole lines, for free(). NULL if there is no text for standard error. */
static char *copy_text(const pmix_info_t data[], size_t count)
{
    const char *text = info_text(data, count, PMIX_LOG_STDERR);
    if (!text)
        return NULL;

    size_t length = strlen(text);
    return memory_format("%s%s", text, length > 0 && text[length - 1] == '\n' ? "" : "\n");
}

static void on_log(const pmix_proc_t *process, const pmix_info_t data[], size_t count,
                   const pmix_info_t directives[], size_t directive_count, pmix_op_cbfunc_t done,
                   void *token)
{
    (void)directives, (void)directive_count;
    struct entry *entry = memory_new(1, sizeof *entry);
    *entry = (struct entry){.upcall = {.run = run, .discard = free_entry},
                            .text = copy_text(data, count),
                            .done = done,
                            .token = token};
    if (process)
        entry->process = *process;
    upcall_post(&entry->upcall);
}

void log_add_upcalls(pmix_server_module_t *upcalls)
{
    upcalls->log = on_log;
}
