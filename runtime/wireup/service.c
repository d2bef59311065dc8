#include "runtime/wireup/service.h"

#include <stdio.h>
#include <stdlib.h>

#include <sodium.h>

#include "runtime/util/memory.h"
#include "runtime/util/status.h"

#define NAME_DIGEST_SIZE 8
#define EXIT_CODE_MASK 0xffU

void service_fail(struct service *service, int status, struct help_report *report)
{
    if (!service->failed) {
        service->failed = true;
        service->settings.failed(service->settings.context, status, report);
    }
    help_report_free(report);
}

const char *service_host(const struct service *service)
{
    return channel_name(service->settings.channel);
}

const char *service_program(const struct service *service, uint32_t rank)
{
    const struct plan *plan = service->settings.plan;
    return plan->apps[rankmap_app(&plan->map, rank)].arguments.items[0];
}

static enum rank_progress *progress_of(const struct service *service, uint32_t rank)
{
    return &service->progress[rankmap_local_rank(&service->settings.plan->map, rank)];
}

void service_rank_reached(struct service *service, uint32_t rank, enum rank_progress progress)
{
    *progress_of(service, rank) = progress;
    fences_answer_roll_call(service->fences, rank);
}

void service_rank_needs_all(struct service *service, uint32_t rank)
{
    service_rank_reached(service, rank, RANK_CONNECTED);
    fences_await_roll_call(service->fences);
}

static struct help_report *describe_leaver(const struct service *service, uint32_t rank)
{
    const char *number = HELP_NUMBER(rank);
    const char *host = service_host(service);
    const char *program = service_program(service, rank);

    switch (*progress_of(service, rank)) {
    case RANK_UNHEARD:
        return help_report("rank-left-before-init",
                           HELP_ARGS("rank", number, "host", host, "program", program));
    case RANK_FINALIZED:
        return help_report("rank-left-fence",
                           HELP_ARGS("rank", number, "host", host, "program", program));
    default:
        return help_report("rank-left-without-finalize",
                           HELP_ARGS("rank", number, "host", host, "program", program));
    }
}

static void on_abandoned(void *context, uint32_t rank)
{
    struct service *service = context;
    service_fail(service, STATUS_FAILED, describe_leaver(service, rank));
}

void service_rank_left(struct service *service, uint32_t rank)
{
    if (*progress_of(service, rank) == RANK_CONNECTED && service->settings.plan->map.size > 1)
        on_abandoned(service, rank);
    fences_rank_left(service->fences, rank);
}

void service_abort(struct service *service, uint32_t rank, long code)
{
    int status = (int)((unsigned long)code & EXIT_CODE_MASK);
    service_fail(
        service, status == 0 ? STATUS_FAILED : status,
        help_report("rank-aborted",
                    HELP_ARGS("rank", HELP_NUMBER(rank), "host", service_host(service), "program",
                              service_program(service, rank), "code", HELP_NUMBER(code))));
}

/* On the control lane, so that it keeps ahead of the abort that most programs answer with. */
void service_refuse_spawn(struct service *service, uint32_t rank)
{
    if (service->spawn_refused)
        return;

    service->spawn_refused = true;
    channel_send(service->settings.channel, CHANNEL_ROOT,
                 &(struct message){.kind = SERVICE_SPAWN_REFUSED,
                                   .head = memory_check(json_pack("{si}", "rank", (int)rank))});
}

static void on_waiting(void *context)
{
    const struct service *service = context;
    service->waiting(service->waiting_context);
}

/* The same on every host without a message, unlike any other job's, and no clue to the key. */
static void name_job(char name[SERVICE_NAME_SIZE], const unsigned char key[WIREUP_KEY_SIZE])
{
    static const unsigned char purpose[] = "job name";
    unsigned char digest[crypto_generichash_BYTES_MIN];
    crypto_generichash(digest, sizeof digest, purpose, sizeof purpose, key, WIREUP_KEY_SIZE);

    char digits[2 * NAME_DIGEST_SIZE + 1];
    sodium_bin2hex(digits, sizeof digits, digest, NAME_DIGEST_SIZE);
    snprintf(name, SERVICE_NAME_SIZE, "oob-%s", digits);
}

struct service *service_new(const struct wireup_settings *settings, void (*waiting)(void *context),
                            void *context)
{
    const struct rankmap *map = &settings->plan->map;
    struct service *service = memory_new(1, sizeof *service);
    *service =
        (struct service){.settings = *settings, .waiting = waiting, .waiting_context = context};

    name_job(service->name, settings->rank_key);
    service->ranks =
        rankmap_ranks(map, (uint32_t)channel_self(settings->channel), &service->rank_count);
    service->progress = memory_new(service->rank_count, sizeof *service->progress);
    service->calls = calls_new(settings->channel);
    service->fences = fences_new(settings->channel, map,
                                 &(struct fences_events){service, on_waiting, on_abandoned});
    return service;
}

void service_free(struct service *service)
{
    fences_free(service->fences);
    calls_free(service->calls);
    free(service->progress);
    free(service->ranks);
    sodium_memzero(service, sizeof *service);
    free(service);
}
