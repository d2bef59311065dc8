#include "runtime/plan/hostsource.h"

#include <sys/utsname.h>

#include "runtime/plan/batch.h"
#include "runtime/plan/hostfile.h"
#include "runtime/plan/memory.h"

static bool read_files(struct host_reader *reader, const struct words *files)
{
    for (size_t i = 0; i < files->count; i++) {
        reader->source = files->items[i];
        if (!hostfile_read(reader))
            return false;
    }
    return true;
}

static bool read_lists(struct host_reader *reader, const struct words *lists)
{
    reader->source = "--host";
    for (size_t i = 0; i < lists->count; i++) {
        if (!hostline_read(reader, lists->items[i]))
            return false;
    }
    return true;
}

/* Completes the reader's hosts with what the files say of them. */
static bool look_up_in_files(struct host_reader *reader, const struct words *files)
{
    struct hostlist known = {0};
    bool sound = read_files(&(struct host_reader){.list = &known, .error = reader->error}, files);

    for (uint32_t i = 0; sound && i < reader->list->count; i++) {
        struct host *host = &reader->list->hosts[i];
        uint32_t number = hostlist_find(&known, host->name);

        if (number == HOST_NONE) {
            sound = hostline_refuse(reader, host->name,
                                    "Beside a host file, --host picks among the file's hosts, "
                                    "and this is not one of them.");
            break;
        }

        const struct host *details = &known.hosts[number];

        host->slots = host->slots_given ? host->slots : details->slots;
        host->max_slots = host->max_slots ? host->max_slots : details->max_slots;
        host->port = host->port ? host->port : details->port;
        host->user = host->user ? host->user : memory_copy(details->user);
    }

    hostlist_clear(&known);
    return sound;
}

static bool read_any(struct host_reader *reader, const struct app_request *request,
                     char *const *environment)
{
    if (request->host_lists.count > 0)
        return read_lists(reader, &request->host_lists) &&
               (request->host_files.count == 0 || look_up_in_files(reader, &request->host_files));
    if (request->host_files.count > 0)
        return read_files(reader, &request->host_files);
    return batch_read(reader, environment);
}

static void add_this_host(struct hostlist *list)
{
    struct utsname system;
    bool named = uname(&system) == 0 && host_word_is_safe(system.nodename);

    hostlist_append(list,
                    &(struct host){.name = named ? system.nodename : "localhost", .slots = 1});
}

bool hostsource_read(struct hostlist *list, const struct app_request *request,
                     bool slots_are_limits, char *const *environment, struct help_report **error)
{
    struct host_reader reader = {.list = list, .error = error};
    bool any_slot = false;

    if (!read_any(&reader, request, environment))
        return false;
    if (!reader.source) {
        add_this_host(list);
        return true;
    }

    for (uint32_t i = 0; i < list->count; i++) {
        struct host *host = &list->hosts[i];

        any_slot = any_slot || host->slots > 0;
        if (slots_are_limits && (host->max_slots == 0 || host->slots < host->max_slots))
            host->max_slots = host->slots;
    }

    if (!any_slot)
        *error = help_report("host-list-empty", HELP_ARGS("where", reader.source));
    return any_slot;
}
