#include "runtime/bootstrap/links.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include <oob.h>

#include "help/help.h"
#include "runtime/hosts/local.h"
#include "runtime/util/memory.h"

/* Any bytes will do until is_text() has had its say. */
static void set(json_t *options, const char *name, const char *value)
{
    if (value && json_object_set_new(options, name, json_string_nocheck(value)) != 0)
        memory_exhausted();
}

static void take_environment(json_t *options)
{
    oob_table *table;

    if (oob_list_options(&table) != OOB_OK)
        memory_exhausted();

    for (size_t row = 0; row < oob_table_rows(table); row++) {
        const char *name = oob_table_get(table, row, "name");
        char *variable = memory_format("OOB_%s", name);

        for (char *letter = variable; *letter; letter++)
            *letter = (char)toupper((unsigned char)*letter);

        const char *value = getenv(variable);

        set(options, name, value && value[0] ? value : NULL);
        free(variable);
    }
    oob_table_free(table);
}

static bool stays_here(const struct node_settings *settings)
{
    const struct host *hosts = settings->hosts->hosts;

    for (uint32_t host = 0; settings->launcher != NODE_FORK && host < settings->hosts->count;
         host++)
        if (host_needs_login(hosts[host].name, hosts[host].user, hosts[host].port))
            return false;
    return true;
}

/* The options travel as JSON, which holds only UTF-8. */
static bool is_text(json_t *options)
{
    const char *name;
    json_t *value;

    json_object_foreach (options, name, value) {
        json_t *checked = json_string(json_string_value(value));

        if (!checked) {
            help_show("setting-invalid", HELP_ARGS("option", name, "value",
                                                   json_string_value(value), "form", "UTF-8 text"));
            return false;
        }
        json_decref(checked);
    }
    return true;
}

bool links_are_automatic(json_t *options)
{
    const char *link = json_string_value(json_object_get(options, "link"));

    return !link || strcasecmp(link, "auto") == 0;
}

json_t *links_choose(const struct node_settings *settings)
{
    json_t *options = memory_check(json_object());

    /* Only preloaded files are lent without OOB_ENCRYPT. The environment may forbid even that. */
    set(options, "zero_copy", "yes");
    take_environment(options);
    set(options, "link", settings->link);
    set(options, "device", settings->device);
    set(options, "iface", settings->iface);
    set(options, "ports", settings->ports);

    /* A lower limit is meant for the ranks' own endpoints, and would break the tree. */
    set(options, "max_message", HELP_NUMBER(OOB_MESSAGE_MAX));

    /* A host may have any number of addresses, and only a daemon can tell which one it reaches. */
    set(options, "max_address", "32767");
    if (!is_text(options)) {
        json_decref(options);
        return NULL;
    }

    const char *link = json_string_value(json_object_get(options, "link"));
    bool wants_rdma = links_are_automatic(options) ? json_object_get(options, "device") != NULL
                                                   : strcasecmp(link, "udp") != 0;

    if (stays_here(settings) && !wants_rdma) {
        set(options, "link", "udp");
        if (!json_object_get(options, "iface"))
            set(options, "iface", "lo");
    }
    return options;
}
