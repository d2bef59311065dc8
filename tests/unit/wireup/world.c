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

static void ignore_waiting(void *context)
{
    (void)context;
}

static void prepare(struct sim_host *host)
{
    (void)host;
}

static void make_plan(struct plan *plan, const char *layout)
{
    for (const char *letter = layout; *letter; letter++) {
        uint32_t host = (uint32_t)(*letter - 'a');
        if (host == plan->hosts.count)
            hostlist_append(&plan->hosts, &(struct host){.name = (char[]){*letter, '\0'}});
        rankmap_add(&plan->map, 0, 1, &(struct rank_run){host, 1, 1}, 1);
    }

    plan->apps = memory_new(1, sizeof *plan->apps);
    plan->app_count = 1;
    strv_add(&plan->apps->arguments, "program");
}

static void start_host(struct world *world, int host)
{
    struct wireup_settings settings = {.channel =
                                           tree_channel(cluster_host(world->cluster, host)->tree),
                                       .plan = &world->plan,
                                       .rank_key = {0xab, 0x01},
                                       .failed = on_failed,
                                       .context = world};
    struct service *service = service_new(&settings, ignore_waiting, NULL);
    world->services[host] = service;
    world->servers[host] = pmi1_server_new(service);

    for (uint32_t local = 0; local < service->rank_count; local++) {
        uint32_t rank = service->ranks[local];
        world->sockets[rank] = memory_check(
            pmi1_socket_open(world->loop, world->servers[host], rank, &world->rank_ends[rank]));
    }
}

struct world *world_new(const char *layout, int fanout, uint64_t seed)
{
    struct world *world = memory_new(1, sizeof *world);
    make_plan(&world->plan, layout);
    world->loop = memory_check(ev_loop_new(EVBACKEND_POLL));

    int hosts = (int)world->plan.hosts.count;
    world->cluster = cluster_new(&(struct cluster_settings){.hosts = hosts,
                                                            .fanout = fanout,
                                                            .refusal_percent = 20,
                                                            .seed = seed,
                                                            .model = &cluster_usual_model},
                                 prepare, world);
    world->root = wireup_root_new(
        &(struct wireup_root_settings){world->loop, tree_channel(cluster_root(world->cluster)),
                                       &world->plan, on_failed, on_notice, on_wired, world});
    cluster_run(world->cluster);

    for (int host = 0; host < hosts; host++)
        start_host(world, host);
    return world;
}

void world_free(struct world *world)
{
    for (uint32_t rank = 0; rank < world->plan.map.size; rank++) {
        pmi1_socket_free(world->sockets[rank]);
        close(world->rank_ends[rank]);
    }
    for (uint32_t host = 0; host < world->plan.hosts.count; host++) {
        pmi1_server_free(world->servers[host]);
        service_free(world->services[host]);
    }

    wireup_root_free(world->root);
    cluster_free(world->cluster);
    ev_loop_destroy(world->loop);
    strv_clear(&world->plan.apps->arguments);
    free(world->plan.apps);
    rankmap_clear(&world->plan.map);
    hostlist_clear(&world->plan.hosts);
    free(world->failure);
    free(world->notice);
    free(world);
}

struct service *world_service(const struct world *world, uint32_t rank)
{
    return world->services[rankmap_host(&world->plan.map, rank)];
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
        for (int host = 0; host < (int)world->plan.hosts.count; host++)
            if (!cluster_host(world->cluster, host)->dead)
                fences_announce(world->services[host]->fences);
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
    service_rank_left(world_service(world, rank), rank);
}
