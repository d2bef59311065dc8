#include "runtime/plan/hostsource.h"

#include <stdlib.h>
#include <sys/utsname.h>

#include "runtime/hosts/batch.h"
#include "runtime/hosts/hostfile.h"
#include "runtime/hosts/local.h"
#include "runtime/hosts/slurm.h"
#include "runtime/util/memory.h"

static const char *check_binding(const char *text)
{
    const char *user_list;

    return policy_read_binding(&(struct binding_policy){0}, text, &user_list);
}

/* A bare name in a file picks a node of the allocation, with the slots that it has there. */
static void settle_bare_names(struct hostlist *list, struct hostlist *allocation)
{
    for (uint32_t i = 0; i < list->count; i++) {
        struct host *host = &list->hosts[i];
        uint32_t number = allocation ? hostlist_find(allocation, host->name) : HOST_NONE;

        if (host->slots_given || host->max_slots)
            continue;
        host->slots_open = number == HOST_NONE;
        if (number != HOST_NONE)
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
    settle_bare_names(reader->list, reader->aliases->known);
    return true;
}

static bool read_lists(struct host_reader *reader, const char *option, const struct strv *lists)
{
    reader->source = option;

    struct host_reader checker = *reader;
    bool valid = true;

    for (size_t i = 0; valid && i < lists->count; i++)
        valid = hostline_check(&checker, lists->items[i]);
    for (size_t i = 0; valid && i < lists->count; i++)
        valid = hostline_read(reader, lists->items[i]);
    return valid;
}

/* Completes the reader's hosts with what the files say of them. */
static bool look_up(struct host_reader *reader, struct hostlist *known, const char *if_absent)
{
    for (uint32_t i = 0; i < reader->list->count; i++) {
        struct host *host = &reader->list->hosts[i];
        uint32_t number = hostlist_find(known, host->name);

        if (number == HOST_NONE && host->slots_given && host->slots == 0)
            continue;
        if (number == HOST_NONE)
            return hostline_refuse(reader, host->name, if_absent);

        const struct host *details = &known->hosts[number];

        if (!host->slots_given && (host->max_slots == 0 || details->slots < host->max_slots))
            host->slots = details->slots;
        host->max_slots = host->max_slots ? host->max_slots : details->max_slots;
        host->port = host->port ? host->port : details->port;
        host->user = host->user ? host->user : memory_copy(details->user);
        host->binding = host->binding ? host->binding : memory_copy(details->binding);
    }
    return true;
}

/* `known` keeps the files' hosts. They are read only if it is empty. */
static bool read_with_files(struct hostsource *source, struct host_reader *reader,
                            const struct strv *lists, const struct strv *files,
                            struct hostlist *known)
{
    struct host_reader of_files = *reader;

    of_files.list = known;
    of_files.keeps_turns |= source->request->all.in_turns;
    if (known->count == 0 && !read_files(&of_files, files))
        return false;
    if (of_files.saw_open_mpi && !source->request->sequential)
        known->turn_count = 0;
    if (lists->count > 0)
        return read_lists(reader, "--host", lists) &&
               look_up(reader, known,
                       "Beside a host file, --host picks among the file's hosts, and this is not "
                       "one of them.");

    reader->source = files->items[files->count - 1];
    for (uint32_t i = 0; i < known->count; i++)
        hostlist_append(reader->list, &known->hosts[i]);
    reader->list->turns = known->turns;
    reader->list->turn_count = known->turn_count;
    known->turns = NULL;
    known->turn_count = 0;
    return true;
}

/* Installations ship a default file that is all comments, so one without hosts is passed over. */
static bool read_default_file(struct hostsource *source, struct host_reader *reader,
                              const char *path, bool in_turns)
{
    const struct strv files = {(char *[]){(char *)path, NULL}, 1};

    if (!path)
        return true;

    reader->keeps_turns |= in_turns;
    if (!read_with_files(source, reader, &(struct strv){0}, &files, &source->in_shared_files))
        return false;
    if (reader->list->count == 0)
        reader->source = NULL;
    return true;
}

/* The reader has a source once one of these has given hosts. */
static bool read_default(struct hostsource *source, struct host_reader *reader)
{
    const struct plan_request *request = source->request;

    if (!read_default_file(source, reader, request->default_host_file, request->default_in_turns))
        return false;
    if (!reader->source) {
        reader->keeps_turns = request->sequential;
        if (!batch_read(reader, source->environment))
            return false;
    }
    return reader->source || read_default_file(source, reader, request->system_host_file, false);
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
        bool valid = read_with_files(source, reader, lists, &app->host_files, &known);

        hostlist_clear(&known);
        return valid;
    }
    if (all->host_files.count > 0)
        return read_with_files(source, reader, lists, &all->host_files, &source->in_shared_files);
    return lists->count > 0 ? read_lists(reader, "--host", lists) : read_default(source, reader);
}

bool hostsource_excludes(struct hostsource *source, const struct host *host)
{
    return (source->excluded.count > 0 &&
            hostlist_find(&source->excluded, host->name) != HOST_NONE) ||
           (source->request->no_local &&
            (host->stands_in || !host_needs_login(host->name, host->user, host->port)));
}

static bool exclude(struct hostsource *source, struct host_reader *reader)
{
    const struct plan_request *request = source->request;
    struct host_reader of_excluded = {
        .list = &source->excluded, .error = reader->error, .aliases = reader->aliases};

    if (source->excluded.count == 0 && !read_lists(&of_excluded, "--exclude", &request->excluded))
        return false;

    for (uint32_t i = 0; i < reader->list->count; i++) {
        struct host *host = &reader->list->hosts[i];

        /* A rank file's hosts take the place of one that only stands in. */
        if (hostsource_excludes(source, host) && !(host->stands_in && request->rank_file)) {
            host->slots = 0;
            host->slots_given = true;
        }
    }
    if (hostlist_has_slot(reader->list))
        return true;

    *reader->error = help_report("hosts-all-excluded", NULL);
    return false;
}

static bool read_in_instance(struct hostsource *source, struct host_reader *reader,
                             const struct app_request *app)
{
    struct hostlist *instance = source->request->instance;

    if (hostsource_names_hosts(app) || hostsource_names_hosts(&source->request->all)) {
        bool valid =
            read_any(source, reader, app) &&
            (!hostlist_has_slot(reader->list) || exclude(source, reader)) &&
            look_up(reader, instance,
                    "A job picks among its instance's hosts, and this is not one of them.");

        /* A lost host has no slots. A job that names it must not pass it over in silence. */
        for (uint32_t i = 0; valid && i < reader->list->count; i++)
            if (reader->list->hosts[i].slots == 0 && !reader->list->hosts[i].slots_given)
                reader->list->hosts[i].slots = 1;
        return valid;
    }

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
    struct host host = {.slots = 1, .slots_open = true, .stands_in = true};

    host.name = (char *)host_aliases_resolve(aliases, named ? system.nodename : "localhost", &host);
    hostlist_append(list, &host);
}

static struct hostlist *list_for(struct hostsource *source, const struct app_request *app)
{
    if (!hostsource_names_hosts(app))
        return &source->shared;

    source->own = memory_grow(source->own, source->own_count, sizeof(struct hostlist *));
    return source->own[source->own_count++] = memory_new(1, sizeof(struct hostlist));
}

struct hostlist *hostsource_read(struct hostsource *source, const struct app_request *app,
                                 struct help_report **error)
{
    const struct plan_request *request = source->request;
    const struct app_request *naming = hostsource_names_hosts(app) ? app : &request->all;
    struct hostlist *list = list_for(source, app);
    struct host_reader reader = {.list = list,
                                 .error = error,
                                 .aliases = &source->aliases,
                                 .keeps_turns = naming->in_turns || request->sequential,
                                 .check_binding = check_binding};
    bool has_names =
        hostsource_names_hosts(naming) || request->default_host_file || request->excluded.count > 0;

    if (list->count > 0)
        return list;
    if ((has_names && !learn_names(source, error)) ||
        !(request->instance ? read_in_instance : read_any)(source, &reader, app))
        return NULL;

    if (!reader.source)
        add_this_host(list, &source->aliases);
    if (!hostlist_has_slot(list)) {
        *error = help_report("host-list-empty", HELP_ARGS("where", reader.source));
        return NULL;
    }
    if (!request->sequential && (list->turn_count == list->count || reader.saw_open_mpi))
        list->turn_count = 0;
    return exclude(source, &reader) ? list : NULL;
}

void hostsource_clear(struct hostsource *source)
{
    for (uint32_t i = 0; i < source->own_count; i++) {
        hostlist_clear(source->own[i]);
        free(source->own[i]);
    }
    free(source->own);
    hostlist_clear(&source->in_shared_files);
    hostlist_clear(&source->shared);
    hostlist_clear(&source->excluded);
    hostlist_clear(&source->allocation);
    host_aliases_clear(&source->aliases);
}
