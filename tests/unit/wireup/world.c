#include "tests/unit/wireup/world.h"

#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

#include "runtime/util/memory.h"

static void on_failed(void *context, int status, const struct help_report *report)
{
    struct world *world = context;
    if (!world->failure) {
        world->status = status;
        world->failure = memory_copy(report->text);
    }
}

static void on_notice(void *context, const struct help_report *report)
{
    struct world *world = context;
    free(world->notice);
    world->notice = memory_copy(report->text);
    world->notices++;
}

static void on_wired(void *context)
{
    struct world *world = context;
    world->times_wired++;
}

static void on_spawn(void *context, struct wireup_spawn *spawn)
{
    struct world *world = context;
    if (world->spawn)
        wireup_spawn_failed(spawn, NULL);
    else
        world->spawn = spawn;
}

static void prepare(struct sim_host *host)
{
    (void)host;
}

static void make_plan(struct plan *plan, const char *layout)
{
    for (const char *letter = layout; *letter; letter++) {
        uint32_t host = (uint32_t)(*letter - 'a');
        if (host == plan->names.count)
            hostnames_add(&plan->names, (char[]){*letter, '\0'}, 1);
        rankmap_add(&plan->map, 0, 1, &(struct rank_run){host, 1, 1}, 1);
    }

    plan->universe_size = plan->map.size + WORLD_SPARE_SLOTS;
    plan->apps = memory_new(1, sizeof *plan->apps);
    *plan->apps = (struct app){.folder = memory_copy("/folder"), .ranks = plan->map.size};
    plan->app_count = 1;
    strv_add(&plan->apps->arguments, "program");
}

static void start_host(struct world *world, int host, bool fault_tolerant)
{
    struct wireup_settings settings = {.channel =
                                           tree_channel(cluster_host(world->cluster, host)->tree),
                                       .plan = &world->plan,
                                       .rank_key = {0xab, 0x01},
                                       .fault_tolerant = fault_tolerant,
                                       .failed = on_failed,
                                       .context = world};
    struct pmi_job *job = pmi_job_new(&settings, &(struct pmi_job_events){0});
    world->jobs[host] = job;
    world->servers[host] = pmi1_server_new(job, NULL);

    for (uint32_t local = 0; local < job->rank_count; local++) {
        uint32_t rank = job->ranks[local];
        world->sockets[rank] = memory_check(
            pmi1_socket_open(world->loop, world->servers[host], rank, &world->rank_ends[rank]));
    }
}

static struct world *make_world(const char *layout, int fanout, uint64_t seed, bool fault_tolerant)
{
    struct world *world = memory_new(1, sizeof *world);
    make_plan(&world->plan, layout);
    world->loop = memory_check(ev_loop_new(EVBACKEND_POLL));

    int hosts = (int)world->plan.names.count;
    world->cluster = cluster_new(&(struct cluster_settings){.hosts = hosts,
                                                            .fanout = fanout,
                                                            .refusal_percent = 20,
                                                            .seed = seed,
                                                            .model = &cluster_usual_model},
                                 prepare, world);
    world->instance = wireup_instance_new(world->loop, false);
    world->root = wireup_root_new(
        &(struct wireup_root_settings){.instance = world->instance,
                                       .channel = tree_channel(cluster_root(world->cluster)),
                                       .plan = &world->plan,
                                       .rank_key = {0xab, 0x01},
                                       .fault_tolerant = fault_tolerant,
                                       .failed = on_failed,
                                       .notice = on_notice,
                                       .wired = on_wired,
                                       .spawn = on_spawn,
                                       .context = world});
    cluster_run(world->cluster);

    for (int host = 0; host < hosts; host++)
        start_host(world, host, fault_tolerant);
    return world;
}

struct world *world_new(const char *layout, int fanout, uint64_t seed)
{
    return make_world(layout, fanout, seed, false);
}

struct world *world_new_tolerant(const char *layout, int fanout, uint64_t seed)
{
    return make_world(layout, fanout, seed, true);
}

void world_free(struct world *world)
{
    for (uint32_t rank = 0; rank < world->plan.map.size; rank++) {
        pmi1_socket_free(world->sockets[rank]);
        close(world->rank_ends[rank]);
    }
    for (uint32_t host = 0; host < world->plan.names.count; host++) {
        pmi1_server_free(world->servers[host]);
        pmi_job_free(world->jobs[host]);
    }

    wireup_root_free(world->root);
    if (world->spawn)
        wireup_spawn_failed(world->spawn, NULL);
    wireup_instance_free(world->instance);
    cluster_free(world->cluster);
    ev_loop_destroy(world->loop);
    strv_clear(&world->plan.apps->arguments);
    free(world->plan.apps->folder);
    free(world->plan.apps);
    rankmap_clear(&world->plan.map);
    hostnames_clear(&world->plan.names);
    free(world->failure);
    free(world->notice);
    free(world);
}

struct pmi_job *world_job(const struct world *world, uint32_t rank)
{
    return world->jobs[rankmap_host(&world->plan.map, rank)];
}

static void count_and_invoke(struct ev_loop *loop)
{
    unsigned *events = ev_userdata(loop);
    *events += ev_pending_count(loop);
    ev_invoke_pending(loop);
}

/* False if the daemons had nothing to do. */
static bool serve_sockets(struct world *world)
{
    unsigned events = 0;
    ev_set_userdata(world->loop, &events);
    ev_set_invoke_pending_cb(world->loop, count_and_invoke);
    ev_run(world->loop, EVRUN_NOWAIT);
    ev_set_invoke_pending_cb(world->loop, ev_invoke_pending);
    ev_set_userdata(world->loop, NULL);
    return events > 0;
}

void world_write(struct world *world, uint32_t rank, const void *bytes, size_t size)
{
    for (size_t done = 0; done < size;) {
        ssize_t sent = send(world->rank_ends[rank], (const char *)bytes + done, size - done,
                            MSG_DONTWAIT | MSG_NOSIGNAL);
        if (!serve_sockets(world) && sent <= 0)
            return;
        done += sent > 0 ? (size_t)sent : 0;
    }
}

void world_settle(struct world *world)
{
    do {
        cluster_run(world->cluster);
        for (int host = 0; host < (int)world->plan.names.count; host++)
            if (!cluster_host(world->cluster, host)->dead)
                fences_announce(world->jobs[host]->fences);
        cluster_run(world->cluster);
    } while (serve_sockets(world));
}

const char *world_read(struct world *world, uint32_t rank)
{
    static char replies[1 << 16];
    ssize_t size = recv(world->rank_ends[rank], replies, sizeof replies - 1, MSG_DONTWAIT);
    replies[size > 0 ? size : 0] = '\0';
    return replies;
}

void world_exit(struct world *world, uint32_t rank)
{
    pmi1_socket_drain(world->sockets[rank]);
    pmi_job_rank_ended(world_job(world, rank), rank);
    pmi_job_rank_left(world_job(world, rank), rank);
    pmi1_server_review(world->servers[rankmap_host(&world->plan.map, rank)]);
}
