/* Events: those that a rank sends beyond its host, and those that tell of dead ranks. */
#include <stdlib.h>

#include "runtime/wireup/pmix/state.h"

/* Of the events that come before any rank here has connected. libpmix keeps a few hundred. */
#define EARLY_EVENTS_BYTES_MAX ((size_t)1 << 20)

struct event {
    struct upcall upcall;
    pmix_proc_t source;
    bool own_job_only;
    struct fields
        fields; /* the code, the source, the range, and each attribute as libpmix packs it */
};

/* ---- Delivering to this shell's ranks ---- */

static void free_attributes(pmix_status_t status, void *context)
{
    (void)status;
    info_clear(context);
    free(context);
}

/* Takes over the attributes. */
static void deliver(pmix_status_t code, const pmix_proc_t *source, pmix_data_range_t range,
                    struct info_list attributes)
{
    struct info_list *kept = memory_new(1, sizeof *kept);
    *kept = attributes;
    if (libpmix.Notify_event(code, source, range, kept->items, kept->count, free_attributes,
                             kept) != PMIX_SUCCESS)
        free_attributes(PMIX_SUCCESS, kept);
}

void events_report_dead(const struct pmix_service *service, const char *name,
                        const struct rankset *ranks)
{
    pmix_proc_t self = library_process(service->settings->name, service->settings->rank);
    for (size_t i = 0; i < ranks->count; i++) {
        for (int rank = ranks->spans[i].first; span_holds(ranks->spans[i], rank); rank++) {
            struct info_list attributes = {0};
            info_add_process(&attributes, PMIX_EVENT_AFFECTED_PROC,
                             library_process(name, (pmix_rank_t)rank));
            deliver(PMIX_ERR_PROC_TERM_WO_SYNC, &self, PMIX_RANGE_LOCAL, attributes);
        }
    }
}

static bool deliver_packed(const char *job, const void *data, size_t data_size)
{
    struct field_reader reader = {.next = data, .left = data_size};
    pmix_status_t code = (pmix_status_t)fields_get_number(&reader);
    pmix_proc_t source = library_process(job, fields_get_number(&reader));
    pmix_data_range_t range = (pmix_data_range_t)fields_get_number(&reader);

    struct info_list attributes = {0};
    while (reader.left > 0) {
        size_t size;
        const void *bytes = fields_get_bytes(&reader, &size);
        pmix_data_buffer_t buffer = library_buffer(bytes ? bytes : "", size);
        pmix_info_t item = {0};
        if (libpmix.Data_unpack(NULL, &buffer, &item, &(int32_t){1}, PMIX_INFO) == PMIX_SUCCESS)
            info_add(&attributes, item.key, item.value);
    }

    if (reader.malformed)
        info_clear(&attributes);
    else
        deliver(code, &source, range, attributes);
    return !reader.malformed;
}

bool events_on_notify(void *context, const struct message *message)
{
    const struct nspace *nspace = context;
    struct pmix_service *service = nspace->service;
    json_t *jobs;
    const char *job;
    int host;
    if (json_unpack(message->head, "{so ss si}", "jobs", &jobs, "job", &job, "host", &host) != 0)
        return false;

    /* libpmix has told the sender's neighbours itself. */
    const struct nspace *origin = nspaces_find(service, job);
    if ((origin && origin->job && channel_self(origin->job->settings.channel) == host) ||
        !nspaces_is_first(service, nspace->job, jobs))
        return true;

    if (service->running)
        return deliver_packed(job, message->data, message->size);

    /* Once it runs, libpmix keeps events for the ranks that have yet to ask for them. */
    if (service->early_events.size < EARLY_EVENTS_BYTES_MAX) {
        fields_put_text(&service->early_events, job);
        fields_put_bytes(&service->early_events, message->data, message->size);
    }
    return true;
}

void events_deliver_early(struct pmix_service *service)
{
    struct field_reader reader = {.next = service->early_events.data,
                                  .left = service->early_events.size};
    while (reader.left > 0) {
        size_t size;
        const char *job = fields_get_text(&reader);
        const void *data = fields_get_bytes(&reader, &size);
        deliver_packed(job, data, size);
    }
}

/* ---- Sending ---- */

static void free_event(void *context)
{
    struct event *event = context;
    free(event->fields.data);
    free(event);
}

static void run(struct upcall *upcall)
{
    struct event *event = (struct event *)upcall;
    const struct pmi_job *job = nspaces_job_of(upcall->service, &event->source);
    if (job)
        channel_send(job->settings.channel, CHANNEL_ROOT,
                     &(struct message){.kind = WIREUP_EVENT,
                                       .lane = LANE_WIREUP,
                                       .head = memory_check(
                                           json_pack("{sb}", "own_job_only", event->own_job_only)),
                                       .data = event->fields.data,
                                       .size = event->fields.size});
    free_event(event);
}

static pmix_status_t on_event(pmix_status_t code, const pmix_proc_t *source,
                              pmix_data_range_t range, pmix_info_t attributes[], size_t count,
                              pmix_op_cbfunc_t done, void *token)
{
    (void)done, (void)token;
    if (range == PMIX_RANGE_RM || range == PMIX_RANGE_LOCAL || range == PMIX_RANGE_PROC_LOCAL)
        return PMIX_OPERATION_SUCCEEDED;

    struct event *event = memory_new(1, sizeof *event);
    *event = (struct event){.upcall = {.run = run, .discard = free_event},
                            .source = *source,
                            .own_job_only = range == PMIX_RANGE_NAMESPACE};
    fields_put_number(&event->fields, (uint32_t)code);
    fields_put_number(&event->fields, source->rank);
    fields_put_number(&event->fields, range);

    /* An attribute that cannot be packed, such as a pointer, means nothing on another host. */
    for (size_t i = 0; i < count; i++) {
        pmix_data_buffer_t buffer = {0};
        if (libpmix.Data_pack(NULL, &buffer, &attributes[i], 1, PMIX_INFO) == PMIX_SUCCESS)
            fields_put_bytes(&event->fields, buffer.base_ptr, buffer.bytes_used);
        free(buffer.base_ptr);
    }
    upcall_post(&event->upcall);
    return PMIX_OPERATION_SUCCEEDED;
}

void events_add_upcalls(pmix_server_module_t *upcalls)
{
    upcalls->notify_event = on_event;
}
