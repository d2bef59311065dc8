#include "runtime/plan/hostsource.h"

#include <sys/utsname.h>

#include "runtime/hosts/batch.h"
#include "runtime/hosts/hostfile.h"
#include "runtime/hosts/slurm.h"
#include "runtime/util/memory.h"

/* A bare name in a file picks a node of the allocation, with the slots that it has there. */
static void keep_allocated_slots(struct hostlist *list, struct hostlist *allocation)
{
    for (uint32_t i = 0; i < list->count; i++) {
        struct host *host = &list->hosts[i];
        uint32_t number = hostlist_find(allocation, host->name);

        if (number != HOST_NONE && !host->slots_given && !host->max_slots)
            host->slots = allocation->hosts[number].slots;
    }
}

static bool read_files(struct host_reader *reader, const struct strv *files)
{
    for (size_t i = 0; i < files->count; i++) {
        reader->source = files->items[i];
        if (!hostfile_read(reader))
            return false;
    }
    if (reader->aliases->known)
        keep_allocated_slots(reader->list, reader->aliases->known);
    return true;
}

static bool read_lists(struct host_reader *reader, const struct strv *lists)
{
    reader->source = "--host";
    for (size_t i = 0; i < lists->count; i++) {
        if (!hostline_read(reader, lists->items[i]))
            return false;
    }
    return true;
}

/* Completes the reader's hosts with what the files say of them. */
static bool look_up(struct host_reader *reader, struct hostlist *known, const char *if_absent)
{
    for (uint32_t i = 0; i < reader->list->count; i++) {
        struct host *host = &reader->list->hosts[i];
        uint32_t number = hostlist_find(known, host->name);

        if (number == HOST_NONE)
            return hostline_refuse(reader, host->name, if_absent);

        const struct host *details = &known->hosts[number];

        if (!host->slots_given && (host->max_slots == 0 || details->slots < host->max_slots))
            host->slots = details->slots;
        host->max_slots = host->max_slots ? host->max_slots : details->max_slots;
        host->port = host->port ? host->port : details->port;
        host->user = host->user ? host->user : memory_copy(details->user);
    }
    return true;
}

/* `known` keeps the files' hosts. They are read only if it is empty. */
static bool read_with_files(struct host_reader *reader, const struct strv *lists,
                            const struct strv *files, struct hostlist *known)
{
    if (known->count == 0 && !read_files(&(struct host_reader){.list = known,
                                                               .error = reader->error,
                                                               .aliases = reader->aliases},
                                         files))
        return false;
    if (lists->count > 0)
        return read_lists(reader, lists) && look_up(reader, known,
                                                    "Beside a host file, --host picks among the "
                                                    "file's hosts, and this is not one of them.");

    reader->source = files->items[files->count - 1];
    for (uint32_t i = 0; i < known->count; i++)
        hostlist_append(reader->list, &known->hosts[i]);
    return true;
}

bool hostsource_names_hosts(const struct app_request *app)
{
    return app->host_lists.count > 0 || app->host_files.count > 0;
}

static bool read_any(struct hostsource *source, struct host_reader *reader,
                     const struct app_request *app)
{
    const struct app_request *all = &source->request->all;
    const struct strv *lists = hostsource_names_hosts(app) ? &app->host_lists : &all->host_lists;

    if (app->host_files.count > 0) {
        struct hostlist known = {0};
        bool sound = read_with_files(reader, lists, &app->host_files, &known);

        hostlist_clear(&known);
        return sound;
    }
    if (all->host_files.count > 0)
        return read_with_files(reader, lists, &all->host_files, &source->in_shared_files);
    return lists->count > 0 ? read_lists(reader, lists) : batch_read(reader, source->environment);
}

static bool read_in_instance(struct hostsource *source, struct host_reader *reader,
                             const struct app_request *app)
{
    struct hostlist *instance = source->request->instance;

    if (hostsource_names_hosts(app) || hostsource_names_hosts(&source->request->all))
        return read_any(source, reader, app) &&
               look_up(reader, instance,
                       "A job picks among its instance's hosts, and this is not one of them.");

    reader->source = "OOB_INSTANCE";
    for (uint32_t i = 0; i < instance->count; i++)
        hostlist_append(reader->list, &instance->hosts[i]);
    return true;
}

/* Lets the names that the user writes stand for the instance's hosts, or for Slurm's nodes. */
static bool learn_names(struct hostsource *source, struct help_report **error)
{
    if (source->aliases.known)
        return true;

    if (source->request->instance) {
        host_aliases_prefer(&source->aliases, source->request->instance, NULL);
    } else if (slurm_in_allocation(source->environment)) {
        if (!slurm_read(&(struct host_reader){.list = &source->allocation, .error = error},
                        source->environment))
            return false;
        host_aliases_prefer(&source->aliases, &source->allocation,
                            environment_get(source->environment, "SLURMD_NODENAME"));
    }
    return true;
}

static void add_this_host(struct hostlist *list, struct host_aliases *aliases)
{
    struct utsname system;
    bool named = uname(&system) == 0 && host_word_is_safe(system.nodename);
    struct host host = {.slots = 1};

    host.name = (char *)host_aliases_resolve(aliases, named ? system.nodename : "localhost", &host);
    hostlist_append(list, &host);
}

static bool has_slot(const struct hostlist *list)
{
    for (uint32_t i = 0; i < list->count; i++) {
        if (list->hosts[i].slots > 0)
            return true;
    }
    return false;
}

static void limit_to_slots(struct hostlist *list)
{
    for (uint32_t i = 0; i < list->count; i++) {
        struct host *host = &list->hosts[i];

        if (host->max_slots == 0 || host->slots < host->max_slots)
            host->max_slots = host->slots;
    }
}

const struct hostlist *hostsource_read(struct hostsource *source, const struct app_request *app,
                                       struct help_report **error)
{
    struct hostlist *list = hostsource_names_hosts(app) ? &source->own : &source->shared;
    struct host_reader reader = {.list = list, .error = error, .aliases = &source->aliases};

    hostlist_clear(&source->own);
    if (list->count > 0)
        return list;
    if ((hostsource_names_hosts(app) || hostsource_names_hosts(&source->request->all)) &&
        !learn_names(source, error))
        return NULL;
    if (!(source->request->instance ? read_in_instance : read_any)(source, &reader, app))
        return NULL;

    /* Nobody chose this host's one slot, so it is never a limit. */
    if (!reader.source) {
        add_this_host(list, &source->aliases);
        source->is_unlisted = true;
        return list;
    }

    if (!has_slot(list)) {
        *error = help_report("host-list-empty", HELP_ARGS("where", reader.source));
        return NULL;
    }
    if (source->request->oversubscribe == OVERSUBSCRIBE_REFUSED)
        limit_to_slots(list);
    return list;
}

void hostsource_clear(struct hostsource *source)
{
    hostlist_clear(&source->in_shared_files);
    hostlist_clear(&source->shared);
    hostlist_clear(&source->allocation);
    host_aliases_clear(&source->aliases);
    hostlist_clear(&source->own);
}
