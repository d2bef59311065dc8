#include "oob/tools/command.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "help/help.h"
#include "help/spelling.h"

static const char common_usage[] =
    "      --link auto|ud|udp  use only RDMA queue pairs, or only UDP\n"
    "      --device LIST       use only these RDMA devices\n"
    "      --iface LIST        use only these IP interfaces\n"
    "  -o, --set NAME=VALUE    set any liboob option; oob-info --options lists them\n"
    "  -h, --help              show this text\n"
    "  -V, --version           show the version\n";

static bool names_devices, names_interfaces, forbids_udp;

void command_fail(const char *topic, const char *const *arguments)
{
    fflush(stdout);
    help_show(topic, arguments);
    exit(COMMAND_FAILED);
}

void command_show(oob_error *error)
{
    fflush(stdout);
    help_print(oob_error_text(error));
    oob_error_free(error);
}

void command_fail_with(oob_error *error)
{
    command_show(error);
    exit(COMMAND_FAILED);
}

bool command_try_endpoint(const oob_config *config)
{
    oob_endpoint *endpoint;
    oob_error *error;

    if (oob_open(config, &endpoint, &error) != OOB_OK) {
        command_show(error);
        return false;
    }
    oob_close(endpoint);
    return true;
}

void command_check(int status, const char *call)
{
    if (status == OOB_NO_MEMORY)
        command_fail("out-of-memory", NULL);
    if (status != OOB_OK)
        command_fail("tool-call-failed", HELP_ARGS("call", call, "cause", oob_status_text(status)));
}

void *command_need(void *allocation)
{
    if (!allocation)
        command_fail("out-of-memory", NULL);
    return allocation;
}

void command_flush(void)
{
    if (fflush(stdout) != 0 || ferror(stdout))
        command_fail("tool-output-failed", HELP_ARGS("cause", strerror(errno)));
}

void command_set(oob_config *config, const char *name, const char *value)
{
    oob_error *error;

    if (oob_config_set(config, name, value, &error) != OOB_OK)
        command_fail_with(error);
    if (strcmp(name, "device") == 0)
        names_devices = *value;
    if (strcmp(name, "iface") == 0)
        names_interfaces = *value;
    if (strcmp(name, "link") == 0)
        forbids_udp = strcmp(value, "ud") == 0;
}

bool command_names_devices(void)
{
    return names_devices;
}

bool command_names_interfaces(void)
{
    return names_interfaces && !forbids_udp;
}

static bool is_set(const char *variable)
{
    const char *value = getenv(variable);

    return value && *value;
}

oob_config *command_new_config(void)
{
    oob_config *config = command_need(oob_config_new());
    const char *link = getenv("OOB_LINK");

    forbids_udp = link && strcmp(link, "ud") == 0;
    names_devices = is_set("OOB_DEVICE");
    names_interfaces = is_set("OOB_IFACE");
    if (!is_set("OOB_ZERO_COPY"))
        command_set(config, "zero_copy", "yes");
    return config;
}

static void set_assignment(oob_config *config, const char *assignment)
{
    const char *equals = strchr(assignment, '=');

    if (!equals)
        command_fail("tool-bad-value", HELP_ARGS("option", "--set", "value", assignment, "expected",
                                                 "NAME=VALUE, such as send_budget=8M"));

    char *name = command_need(strndup(assignment, (size_t)(equals - assignment)));
    command_set(config, name, equals + 1);
    free(name);
}

/* Whether a word such as --s=1 is the start of any long option. */
static bool abbreviates(const struct command *command, const char *word)
{
    const char *name = word + strlen("--");

    for (const struct option *option = command->long_options; option->name; option++)
        if (strncmp(option->name, name, strcspn(name, "=")) == 0)
            return true;
    return false;
}

static _Noreturn void refuse_option(const struct command *command, const char *word)
{
    /* Within a bundle such as -qz, getopt has not yet moved past the word. */
    const char letter[] = {'-', (char)optopt, '\0'};
    bool is_short = optopt != 0 && optopt < COMMAND_OPTION_SETTING &&
                    (optopt == ':' || !strchr(command->short_options, optopt));
    const char *fault = "is unknown";

    if (!is_short && optopt != 0)
        fault = "takes no value";
    else if (!is_short && abbreviates(command, word))
        fault = "is ambiguous";

    command_fail("tool-unknown-option", HELP_ARGS("option", is_short ? letter : word, "fault",
                                                  fault, "command", command->name));
}

static const char *option_name(void *table, size_t index)
{
    return index < oob_table_rows(table) ? oob_table_get(table, index, "name") : NULL;
}

static void check_variables(void)
{
    oob_table *table;

    command_check(oob_list_options(&table), "oob_list_options");
    spelling_check_variables(environ, option_name, table);
    oob_table_free(table);
}

int command_next_option(const struct command *command, int argc, char **argv, oob_config *config)
{
    for (;;) {
        int index = 0;
        int option = getopt_long(argc, argv, command->short_options, command->long_options, &index);

        switch (option) {
        case 'h':
            printf("%s%s", command->usage, common_usage);
            command_flush();
            exit(COMMAND_SUCCEEDED);
        case 'V':
            printf("%s %s\n", command->name, oob_version());
            command_flush();
            exit(COMMAND_SUCCEEDED);
        case 'o':
            set_assignment(config, optarg);
            break;
        case COMMAND_OPTION_SETTING:
            command_set(config, command->long_options[index].name, optarg);
            break;
        case ':':
            command_fail("tool-missing-value",
                         HELP_ARGS("option", argv[optind - 1], "command", command->name));
        case '?':
            refuse_option(command, argv[optind - 1]);
        case -1:
            check_variables();
            return option;
        default:
            return option;
        }
    }
}
