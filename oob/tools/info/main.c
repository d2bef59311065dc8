/* oob-info: this host's links and limits, what liboob would choose, and the help topics. */
#include <ctype.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "help/help.h"
#include "oob/tools/command.h"
#include "oob/tools/document.h"
#include "oob/tools/info/host.h"
#include "oob/tools/info/print.h"
#include "oob/tools/info/selftest.h"

enum {
    OPTION_JSON = COMMAND_OPTION_OWN,
    OPTION_SELF_TEST,
    OPTION_OPTIONS,
    OPTION_TOPICS,
    OPTION_EXPLAIN
};

static const struct option long_options[] = {
    COMMAND_LONG_OPTIONS,
    {"json", no_argument, NULL, OPTION_JSON},
    {"self-test", no_argument, NULL, OPTION_SELF_TEST},
    {"options", no_argument, NULL, OPTION_OPTIONS},
    {"topics", no_argument, NULL, OPTION_TOPICS},
    {"explain", required_argument, NULL, OPTION_EXPLAIN},
    {0},
};

static const struct command command = {
    .name = "oob-info",
    .short_options = COMMAND_SHORT_OPTIONS,
    .long_options = long_options,
    .usage = "Usage: oob-info [OPTION]...\n"
             "Show this host's RDMA devices and IP interfaces, and which liboob would use.\n"
             "\n"
             "      --self-test         send messages to this host over each usable link\n"
             "      --options           list liboob's options with their defaults\n"
             "      --topics            list the topics of all error reports\n"
             "      --explain TOPIC     show one report with its background\n"
             "      --json              print one JSON object\n"
             "\n",
};

struct request {
    oob_config *config;
    int action; /* one of the options, or 0 to describe the host */
    const char *topic;
    bool json;
};

/* Prints the document, or `print` of its member `key` (NULL: the whole), and frees it. */
static void show(const struct request *request, json_t *document, const char *key,
                 void (*print)(const json_t *))
{
    command_need(document);
    if (request->json)
        document_print(document);
    else
        print(key ? json_object_get(document, key) : document);
    json_decref(document);
    command_flush();
}

static size_t count_true(const json_t *rows, const char *key)
{
    const json_t *row;
    size_t index;
    size_t count = 0;

    json_array_foreach (rows, index, row)
        count += json_is_true(json_object_get(row, key));
    return count;
}

static bool uses(const json_t *links, const char *kind)
{
    const json_t *link;
    size_t index;

    json_array_foreach (links, index, link)
        if (json_is_true(json_object_get(link, "used")) &&
            strcmp(document_text(link, "link"), kind) == 0)
            return true;
    return false;
}

/* Reports it if there is no link at all, or none among the devices or interfaces that were named.
 * The library knows whether the link option makes that of no account, and then has no notice. */
static int check_links(const struct request *request, const json_t *links)
{
    bool has_ud = uses(links, "ud");
    bool has_udp = uses(links, "udp");
    bool is_lacking =
        (command_names_devices() && !has_ud) || (command_names_interfaces() && !has_udp);

    if (has_ud || has_udp)
        return is_lacking && selftest_show_refusal(request->config) ? COMMAND_UNANSWERED
                                                                    : COMMAND_SUCCEEDED;
    selftest_show_refusal(request->config);
    help_show("info-no-link", NULL);
    return COMMAND_UNANSWERED;
}

static json_t *list_options(void)
{
    json_t *options = document_options();
    json_t *option;
    size_t index;

    json_array_foreach (options, index, option) {
        char variable[NAME_MAX];

        snprintf(variable, sizeof variable, "OOB_%s", document_text(option, "name"));
        for (char *letter = variable; *letter; letter++)
            *letter = (char)toupper((unsigned char)*letter);
        document_set(option, "variable", json_string(variable));

        const char *value = getenv(variable);
        if (value)
            document_set(option, "environment", document_string(value));
    }
    return options;
}

static int describe_host(const struct request *request)
{
    char host[HOST_NAME_MAX + 1] = "";
    json_t *links = document_links(request->config);

    gethostname(host, sizeof host);
    show(request,
         json_pack("{s:s, s:o, s:o, s:o, s:O, s:o}", "version", oob_version(), "host",
                   document_string(host), "locked_memory", host_locked_memory(), "devices",
                   host_devices(), "links", links, "options", list_options()),
         NULL, print_host);

    int status = check_links(request, links);
    json_decref(links);
    return status;
}

static int test_links(const struct request *request)
{
    json_t *links = document_links(request->config);
    int status = check_links(request, links);
    json_t *results = selftest_run(request->config, links);

    if (count_true(results, "passed") < json_array_size(results))
        status = COMMAND_UNANSWERED;
    json_decref(links);
    show(request, json_pack("{s:o}", "self_test", results), "self_test", print_self_test);
    return status;
}

static void print_lines(const json_t *lines)
{
    const json_t *line;
    size_t index;

    json_array_foreach (lines, index, line)
        puts(json_string_value(line));
}

/* The lines of a topic, or with NULL the names of all. */
static json_t *help_lines(const char *topic)
{
    json_t *lines = command_need(json_array());
    char *text = NULL;
    size_t size;
    FILE *stream = command_need(open_memstream(&text, &size));

    if (!topic)
        help_list(stream);
    else if (!help_explain(stream, topic))
        command_fail("info-unknown-topic", HELP_ARGS("topic", topic));

    char *rest = command_need(fclose(stream) == 0 ? text : NULL);
    while (rest && *rest)
        document_append(lines, document_string(strsep(&rest, "\n")));
    free(text);
    return lines;
}

static const char *option_name(int value)
{
    const struct option *option = long_options;

    while (option->val != value)
        option++;
    return option->name;
}

static void set_action(struct request *request, int action)
{
    char first[NAME_MAX];
    char second[NAME_MAX];

    if (request->action && request->action != action) {
        snprintf(first, sizeof first, "--%s", option_name(action));
        snprintf(second, sizeof second, "--%s", option_name(request->action));
        command_fail("tool-conflict",
                     HELP_ARGS("first", first, "second", second, "command", command.name));
    }
    request->action = action;
    request->topic = action == OPTION_EXPLAIN ? optarg : NULL;
}

static int act(const struct request *request)
{
    switch (request->action) {
    case OPTION_SELF_TEST:
        return test_links(request);
    case OPTION_OPTIONS:
        show(request, json_pack("{s:o}", "options", list_options()), "options", print_options);
        return COMMAND_SUCCEEDED;
    case OPTION_TOPICS:
        show(request, json_pack("{s:o}", "topics", help_lines(NULL)), "topics", print_lines);
        return COMMAND_SUCCEEDED;
    case OPTION_EXPLAIN:
        show(request,
             json_pack("{s:s, s:o}", "topic", request->topic, "lines", help_lines(request->topic)),
             "lines", print_lines);
        return COMMAND_SUCCEEDED;
    default:
        return describe_host(request);
    }
}

int main(int argc, char **argv)
{
    struct request request = {.config = command_new_config()};
    int option;

    while ((option = command_next_option(&command, argc, argv, request.config)) != -1) {
        if (option == OPTION_JSON)
            request.json = true;
        else
            set_action(&request, option);
    }
    if (optind < argc)
        command_fail("tool-extra-argument",
                     HELP_ARGS("argument", argv[optind], "command", command.name));

    int status = act(&request);
    oob_config_free(request.config);
    return status;
}
