/* What PMIx costs one host of a large job, without the other hosts:
 *
 *     pmix-cost HOSTS RANKS_EACH
 *
 * It serves the first host's part of such a job, and runs rank 0, which only initializes and
 * finalizes. It prints the processor time and the peak memory of both. */
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <unistd.h>

#include <pmix.h>

#include "runtime/overlay/channel_backend.h"
#include "runtime/util/memory.h"
#include "runtime/util/number.h"
#include "runtime/util/scratch.h"
#include "runtime/wireup/wireup.h"

#define US_PER_S 1e6
#define KIB_PER_MIB 1024.0

static void drop(struct channel *channel, int target, const struct message *message, bool lend)
{
    (void)channel, (void)target, (void)lend;
    json_decref(message->head);
}

static void drop_part(struct channel *channel, const char *id, const struct span *members,
                      size_t member_count, const struct message *message)
{
    (void)id, (void)members, (void)member_count;
    drop(channel, CHANNEL_ROOT, message, false);
}

static void on_failed(void *context, int status, const struct help_report *report)
{
    (void)context;
    help_print(report->text);
    exit(status);
}

static void on_exited(struct ev_loop *loop, ev_child *rank, int events)
{
    (void)rank, (void)events;
    ev_break(loop, EVBREAK_ALL);
}

static _Noreturn void be_rank(char **environment)
{
    environ = environment;
    void *library = dlopen(PMIX_LIBRARY_FOLDER "/libpmix.so.2", RTLD_LAZY | RTLD_GLOBAL);
    __typeof__(PMIx_Init) *init = (__typeof__(init))dlsym(library, "PMIx_Init");
    __typeof__(PMIx_Finalize) *finalize = (__typeof__(finalize))dlsym(library, "PMIx_Finalize");
    _exit(init(NULL, NULL, 0) != PMIX_SUCCESS || finalize(NULL, 0) != PMIX_SUCCESS);
}

static void print_usage(const char *label, int who)
{
    struct rusage used;
    getrusage(who, &used);
    printf("%s %.3f s, %.1f MiB\n", label,
           (double)(used.ru_utime.tv_sec + used.ru_stime.tv_sec) +
               (double)(used.ru_utime.tv_usec + used.ru_stime.tv_usec) / US_PER_S,
           (double)used.ru_maxrss / KIB_PER_MIB);
}

int main(int argc, char **argv)
{
    uint32_t hosts;
    uint32_t each;
    if (argc != 3 || !number_parse(argv[1], &hosts) || !number_parse(argv[2], &each))
        return 2;

    struct app app = {.folder = (char[]){"/"}, .ranks = hosts * each};
    struct plan plan = {.apps = &app, .app_count = 1, .universe_size = app.ranks};
    strv_add(&app.arguments, "rank");
    hostnames_add(&plan.names, "n1", hosts);
    rankmap_add(&plan.map, 0, app.ranks, &(struct rank_run){0, hosts, each}, 1);

    static const struct channel_backend nowhere = {.send = drop, .gather = drop_part};
    struct channel channel = {.backend = &nowhere, .host_count = (int)hosts, .name = "n1"};
    struct ev_loop *loop = ev_default_loop(0);
    struct wireup_settings settings = {.host = wireup_host_new(loop),
                                       .channel = &channel,
                                       .plan = &plan,
                                       .protocols = WIREUP_PMIX,
                                       .failed = on_failed};

    struct help_report *error = NULL;
    struct wireup_rank prepared;
    struct wireup *wireup = wireup_new(&settings, &error);
    if (!wireup || !wireup_prepare_rank(wireup, 0, -1, &prepared, &error))
        on_failed(NULL, 1, error);

    pid_t process = fork();
    if (process == 0)
        be_rank(prepared.overrides.items);
    ev_child rank;
    ev_child_init(&rank, on_exited, process, 0);
    ev_child_start(loop, &rank);
    ev_run(loop, 0);

    print_usage("shell", RUSAGE_SELF);
    print_usage("rank", RUSAGE_CHILDREN);
    scratch_remove();
    return rank.rstatus != 0;
}
