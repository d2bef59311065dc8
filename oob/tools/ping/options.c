#include "oob/tools/ping/options.h"

#include <arpa/inet.h>
#include <ctype.h>
#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "help/help.h"
#include "oob/tools/command.h"

#define DEFAULT_PORT 7470
#define DEFAULT_SAMPLE 32
#define DEFAULT_TIMEOUT_SECONDS 10
#define ROUTES_TIMEOUT_SECONDS 4
#define LONGEST_SECONDS 1000000 /* in milliseconds it must fit an int */
#define SHORTEST_WAIT_SECONDS 0.001

enum {
    OPTION_SERVE = COMMAND_OPTION_OWN,
    OPTION_STREAM,
    OPTION_SWEEP,
    OPTION_ROUTES,
    OPTION_PORT,
    OPTION_KEY_FILE,
    OPTION_SAMPLE,
    OPTION_ENCRYPT,
    OPTION_JSON,
    OPTION_POLL,
    OPTION_REGISTER
};

static const struct option long_options[] = {
    COMMAND_LONG_OPTIONS,
    {"serve", no_argument, NULL, OPTION_SERVE},
    {"stream", no_argument, NULL, OPTION_STREAM},
    {"sweep", no_argument, NULL, OPTION_SWEEP},
    {"routes", no_argument, NULL, OPTION_ROUTES},
    {"count", required_argument, NULL, 'c'},
    {"size", required_argument, NULL, 's'},
    {"interval", required_argument, NULL, 'i'},
    {"deadline", required_argument, NULL, 'w'},
    {"timeout", required_argument, NULL, 'W'},
    {"quiet", no_argument, NULL, 'q'},
    {"port", required_argument, NULL, OPTION_PORT},
    {"key-file", required_argument, NULL, OPTION_KEY_FILE},
    {"sample", required_argument, NULL, OPTION_SAMPLE},
    {"encrypt", no_argument, NULL, OPTION_ENCRYPT},
    {"json", no_argument, NULL, OPTION_JSON},
    {"poll", no_argument, NULL, OPTION_POLL},
    {"register", no_argument, NULL, OPTION_REGISTER},
    {0},
};

static const struct command command = {
    .name = "oob-ping",
    .short_options = COMMAND_SHORT_OPTIONS "c:s:i:w:W:q",
    .long_options = long_options,
    .usage = "Usage: oob-ping --serve [OPTION]...\n"
             "       oob-ping [OPTION]... ADDRESS|HOST[:PORT]\n"
             "       oobrun -N 1 -H HOSTS oob-ping [OPTION]...\n"
             "Test reachability, latency and throughput over RDMA UD queue pairs or UDP.\n"
             "Under oobrun, test every pair of hosts.\n"
             "\n"
             "      --serve             print this end's address and answer until stopped\n"
             "      --stream            send one way as fast as possible\n"
             "      --sweep             show latency and throughput by size, up to --size\n"
             "      --routes            try every route by itself\n"
             "\n"
             "  -c, --count N           stop after N messages\n"
             "  -s, --size BYTES        message size, with K, M or G if you like (64)\n"
             "  -i, --interval SECONDS  time between pings; 0 sends on each reply (1)\n"
             "  -w, --deadline SECONDS  stop sending after this long\n"
             "  -W, --timeout SECONDS   give up after this much silence (10)\n"
             "  -q, --quiet             print only the summary\n"
             "      --json              print one JSON object\n"
             "      --encrypt           encrypt large messages too\n"
             "      --poll              spin instead of sleeping\n"
             "      --register          register the buffer once, not for each message\n"
             "      --sample N          under oobrun, the most partners of a rank (32)\n"
             "\n"
             "      --port N            the server's port; 0 serves on any free one (7470)\n"
             "      --key-file FILE     the shared key (~/.config/oob/key); --serve makes it\n",
};

static const struct {
    const char *name;
    const char *options; /* those of -c, -s, -i and -w that mean something in this mode */
    size_t size;
    uint64_t count;
} modes[] = {
    [PING_ECHO] = {"a ping", "csiw", 64, UINT64_MAX},
    [PING_STREAM] = {"--stream", "csiw", 64, UINT64_MAX},
    [PING_SWEEP] = {"--sweep", "csw", (size_t)4 << 20, UINT64_MAX},
    [PING_ROUTES] = {"--routes", "", 0, 0},
    [PING_SERVE] = {"--serve", "w", 0, 0},
    [PING_FABRIC] = {"a check of all pairs", "cs", 64, 20},
};

/* What parsing must remember until the mode is known. */
struct given {
    bool letters[128];
    long port;
};

static _Noreturn void refuse_value(const char *option, const char *expected)
{
    command_fail("tool-bad-value",
                 HELP_ARGS("option", option, "value", optarg, "expected", expected));
}

static uint64_t parse_integer(const char *option, uint64_t least, uint64_t most,
                              const char *expected)
{
    char *end;

    errno = 0;
    uint64_t value = strtoull(optarg, &end, 10);
    if (!isdigit((unsigned char)*optarg) || *end || errno || value < least || value > most)
        refuse_value(option, expected);
    return value;
}

static size_t parse_size(void)
{
    static const struct {
        const char *name;
        unsigned shift;
    } units[] = {{"", 0},   {"B", 0},    {"K", 10}, {"KiB", 10},
                 {"M", 20}, {"MiB", 20}, {"G", 30}, {"GiB", 30}};
    char *unit;
    uint64_t value = strtoull(optarg, &unit, 10);

    for (size_t i = 0; i < sizeof units / sizeof *units; i++)
        if (isdigit((unsigned char)*optarg) && strcasecmp(unit, units[i].name) == 0 &&
            value <= OOB_MESSAGE_MAX >> units[i].shift)
            return (size_t)value << units[i].shift;
    refuse_value("--size", "a whole number of bytes up to 1G, such as 1500, 64K or 16M");
}

static double parse_seconds(const char *option, double least)
{
    char *end;
    double value = strtod(optarg, &end);

    if (end == optarg || *end || !(value >= least && value <= LONGEST_SECONDS))
        refuse_value(option, least > 0 ? "seconds, from 0.001 to 1000000"
                                       : "seconds, from 0 to 1000000, such as 0.2");
    return value;
}

static void set_mode(struct ping_options *options, enum ping_mode mode)
{
    if (options->mode != PING_ECHO && options->mode != mode)
        command_fail("tool-conflict", HELP_ARGS("first", modes[mode].name, "second",
                                                modes[options->mode].name, "command", "oob-ping"));
    options->mode = mode;
}

static void take_option(struct ping_options *options, struct given *given, int option)
{
    switch (option) {
    case OPTION_SERVE:
        set_mode(options, PING_SERVE);
        break;
    case OPTION_STREAM:
        set_mode(options, PING_STREAM);
        break;
    case OPTION_SWEEP:
        set_mode(options, PING_SWEEP);
        break;
    case OPTION_ROUTES:
        set_mode(options, PING_ROUTES);
        break;
    case 'c':
        options->count = parse_integer("--count", 1, INT64_MAX, "a whole number from 1");
        break;
    case 's':
        options->size = parse_size();
        break;
    case 'i':
        options->interval_seconds = parse_seconds("--interval", 0);
        break;
    case 'w':
        options->deadline_seconds = parse_seconds("--deadline", SHORTEST_WAIT_SECONDS);
        break;
    case 'W':
        options->timeout_seconds = parse_seconds("--timeout", SHORTEST_WAIT_SECONDS);
        break;
    case OPTION_PORT:
        given->port = (long)parse_integer("--port", 0, UINT16_MAX, "a number from 0 to 65535");
        break;
    case OPTION_SAMPLE:
        options->sample = parse_integer("--sample", 1, INT32_MAX, "a whole number from 1");
        break;
    case OPTION_KEY_FILE:
        options->key_file = optarg;
        break;
    default:
        options->quiet |= option == 'q';
        options->encrypt |= option == OPTION_ENCRYPT;
        options->json |= option == OPTION_JSON;
        options->poll |= option == OPTION_POLL;
        options->preregister |= option == OPTION_REGISTER;
    }
}

static bool is_bare_ipv6(const char *text)
{
    char *address = command_need(strndup(text, strcspn(text, "%")));
    struct in6_addr parsed;
    bool matches = inet_pton(AF_INET6, address, &parsed) == 1;

    free(address);
    return matches;
}

char *ping_complete_target(const char *text, unsigned port)
{
    size_t length = strlen(text);
    bool bracketed = text[0] == '[' && text[length - 1] == ']';
    bool bare_name = length > 0 && !strpbrk(text, ":/");
    char *target;
    int written = is_bare_ipv6(text)       ? asprintf(&target, "[%s]:%u", text, port)
                  : bracketed || bare_name ? asprintf(&target, "%s:%u", text, port)
                                           : asprintf(&target, "%s", text);

    return command_need(written < 0 ? NULL : target);
}

static void take_target(struct ping_options *options, unsigned port, char **words)
{
    bool serving = options->mode == PING_SERVE;

    if (words[0] && (serving || words[1]))
        command_fail("tool-extra-argument",
                     HELP_ARGS("argument", words[serving ? 0 : 1], "command", "oob-ping"));

    if (words[0])
        options->target = ping_complete_target(words[0], port);
    else if (!serving && getenv("PMI_FD"))
        set_mode(options, PING_FABRIC);
    else if (!serving)
        command_fail("ping-no-target", NULL);
}

static void apply_mode(struct ping_options *options, const struct given *given)
{
    for (const char *letter = modes[PING_ECHO].options; *letter; letter++) {
        const char name[] = {'-', *letter, '\0'};

        if (given->letters[(int)*letter] && !strchr(modes[options->mode].options, *letter))
            command_fail("tool-conflict",
                         HELP_ARGS("first", name, "second", modes[options->mode].name, "command",
                                   "oob-ping"));
    }

    if (!given->letters['s'])
        options->size = modes[options->mode].size;
    if (!given->letters['c'])
        options->count = modes[options->mode].count;
    options->timeout_given = given->letters['W'];
    if (!options->timeout_given)
        options->timeout_seconds =
            options->mode == PING_ROUTES ? ROUTES_TIMEOUT_SECONDS : DEFAULT_TIMEOUT_SECONDS;
}

void ping_options_parse(struct ping_options *options, int argc, char **argv)
{
    struct given given = {.port = DEFAULT_PORT};
    int option;

    *options = (struct ping_options){
        .config = command_new_config(),
        .sample = DEFAULT_SAMPLE,
        .interval_seconds = 1,
        .deadline_seconds = INFINITY,
    };
    while ((option = command_next_option(&command, argc, argv, options->config)) != -1) {
        if (option < (int)sizeof given.letters)
            given.letters[option] = true;
        take_option(options, &given, option);
    }

    take_target(options, (unsigned)given.port, argv + optind);
    apply_mode(options, &given);
    if (options->mode == PING_SERVE && given.port != 0)
        command_set(options->config, "ports", HELP_NUMBER(given.port));
    if (options->poll)
        command_set(options->config, "busy_poll", "yes");
}

void ping_options_free(struct ping_options *options)
{
    oob_config_free(options->config);
    free(options->target);
}
