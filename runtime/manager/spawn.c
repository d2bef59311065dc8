#include "runtime/manager/spawn.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include <utlist.h>

#include "runtime/hosts/hostline.h"
#include "runtime/hosts/local.h"
#include "runtime/manager/world.h"
#include "runtime/util/memory.h"

/* Ranks name hosts as MPI_Get_processor_name does, with or without the list's domain. */
static bool is_same_host(const char *one, const char *other)
{
    size_t length = strcspn(one, ".");

    return strncasecmp(one, other, length) == 0 && strcspn(other, ".") == length &&
           (!one[length] || !other[length]);
}

static uint32_t find_host(struct hostlist *list, const char *name, int parent_host)
{
    uint32_t host = hostlist_find(list, name);

    if (host == HOST_NONE && strcasecmp(name, "localhost") == 0)
        return (uint32_t)parent_host;

    for (uint32_t i = 0; host == HOST_NONE && i < list->count; i++) {
        const char *listed = list->hosts[i].name;

        if (is_same_host(name, listed) || (host_is_local(name) && host_is_local(listed)))
            host = i;
    }
    return host;
}

static bool read_hosts(struct job *job, const char *line, int parent_host,
                       struct spawn_hosts *hosts, struct help_report **error)
{
    struct hostlist named = {0};
    struct host_reader reader = {.list = &named, .error = error, .source = "the host of a spawn"};
    bool valid = hostline_read(&reader, line);

    hosts->counts = memory_new(named.count + 1, sizeof *hosts->counts);
    for (uint32_t i = 0; valid && i < named.count; i++) {
        uint32_t host = find_host(&job->manager->resources.list, named.hosts[i].name, parent_host);

        valid = host != HOST_NONE;
        hosts->counts[i] = named.hosts[i].slots;
        if (valid)
            host_set_add(&hosts->set, (int)host);
        else
            *error = help_report("spawn-host-unknown", HELP_ARGS("name", named.hosts[i].name));
    }
    hostlist_clear(&named);
    return valid;
}

static bool place(struct job *job, const struct pending_spawn *pending,
                  struct allocation *allocation, struct help_report **error)
{
    const struct wireup_spawn *spawn = pending->spawn;
    uint32_t count = spawn->plan->app_count;
    struct spawn_hosts *hosts = memory_new(count + 1, sizeof *hosts);
    bool placed = true;

    for (uint32_t app = 0; placed && app < count; app++) {
        const char *line = app < spawn->hosts.count ? spawn->hosts.items[app] : "";

        hosts[app].turn = spawn->turn;
        if (line[0])
            placed = read_hosts(job, line, pending->parent_host, &hosts[app], error);
        else
            hosts[app].set = job->wish.candidates;
    }
    if (placed && !resources_take_now(&job->manager->resources, spawn->plan, hosts, allocation)) {
        *error = help_report("spawn-no-room", NULL);
        placed = false;
    }

    for (uint32_t app = 0; app < count; app++) {
        if (hosts[app].counts)
            host_set_clear(&hosts[app].set);
        free(hosts[app].counts);
    }
    free(hosts);
    return placed;
}

void spawn_step(struct job *job)
{
    while (job->spawns) {
        struct pending_spawn *pending = job->spawns;
        struct wireup_spawn *spawn = pending->spawn;
        struct allocation allocation = {0};
        struct help_report *error = NULL;

        LL_DELETE(job->spawns, pending);
        if (job->worlds && job->ending.state < ENDING_FAILURE_WINDOW &&
            place(job, pending, &allocation, &error)) {
            struct plan *plan = spawn->plan;

            spawn->plan = NULL;
            world_start(job, plan, &allocation, spawn);
        } else {
            wireup_spawn_failed(spawn, error);
        }
        help_report_free(error);
        free(pending);
    }
}
