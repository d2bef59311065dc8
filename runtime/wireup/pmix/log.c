/* The upcall by which a rank has its launcher print for it. Open MPI 5 explains its failures so. */
#include "runtime/wireup/pmix/upcall.h"

#include <stdlib.h>
#include <string.h>

#include "runtime/util/memory.h"

struct entry {
    struct upcall upcall;
    uint32_t rank;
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
    const struct wireup_settings *settings = &upcall_service()->settings;
    bool said = entry->text && settings->say(settings->context, entry->rank, entry->text);
    if (entry->done)
        entry->done(said ? PMIX_SUCCESS : PMIX_ERR_NOT_SUPPORTED, entry->token);
    free_entry(entry);
}

/* As whole lines, for free(). NULL if there is no text for standard error. */
static char *copy_text(const pmix_info_t data[], size_t count)
{
    const pmix_value_t *value = upcall_directive(data, count, PMIX_LOG_STDERR);
    if (!value || value->type != PMIX_STRING || !value->data.string)
        return NULL;

    const char *text = value->data.string;
    size_t length = strlen(text);
    return memory_format("%s%s", text, length > 0 && text[length - 1] == '\n' ? "" : "\n");
}

static void on_log(const pmix_proc_t *process, const pmix_info_t data[], size_t count,
                   const pmix_info_t directives[], size_t directive_count, pmix_op_cbfunc_t done,
                   void *token)
{
    (void)directives, (void)directive_count;

    /* libpmix logs too, such as how many repeats it left out. */
    const struct service *service = upcall_service();
    bool from_rank =
        process && upcall_is_of_job(process) && process->rank < service->settings.plan->map.size;

    struct entry *entry = memory_new(1, sizeof *entry);
    *entry = (struct entry){.upcall = {.run = run, .discard = free_entry},
                            .rank = from_rank ? process->rank : service->ranks[0],
                            .text = copy_text(data, count),
                            .done = done,
                            .token = token};
    upcall_post(&entry->upcall);
}

void log_add_upcalls(pmix_server_module_t *upcalls)
{
    upcalls->log = on_log;
}
