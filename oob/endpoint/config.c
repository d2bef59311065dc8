#include "oob/endpoint/config.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include <sodium.h>

#include "oob/endpoint/address.h"
#include "oob/endpoint/error.h"
#include "oob/endpoint/quantity.h"
#include "oob/endpoint/table.h"
#include "oob/link/ip.h"

#define BUDGET_MAX MIN((uint64_t)1 << 40, SIZE_MAX / 2)
#define TIMEOUT_MIN_MS 10
#define TIMEOUT_MAX_MS (500 * 3600 * 1000)
#define ADDRESS_MIN_BYTES 128 /* enough for any one route */
#define SERVICE_LEVEL_MAX 15

static bool parse_link(const char *text, struct settings *settings)
{
    bool any = strcasecmp(text, "auto") == 0;

    settings->allowed[ON_UD] = any || strcasecmp(text, "ud") == 0;
    settings->allowed[ON_UDP] = any || strcasecmp(text, "udp") == 0;
    return settings->allowed[ON_UD] || settings->allowed[ON_UDP];
}

static bool copy_list(const char *text, char list[SETTINGS_LIST_MAX], const char **option)
{
    *option = list;
    return snprintf(list, SETTINGS_LIST_MAX, "%s", text) < SETTINGS_LIST_MAX;
}

static bool parse_device(const char *text, struct settings *settings)
{
    return copy_list(text, settings->devices, &settings->link.devices);
}

static bool parse_iface(const char *text, struct settings *settings)
{
    return copy_list(text, settings->interfaces, &settings->link.interfaces) &&
           ip_interfaces_valid(text);
}

static bool parse_ports(const char *text, struct settings *settings)
{
    char range[16];
    uint64_t first;
    uint64_t last;

    if (!*text || strcmp(text, "0") == 0)
        return true;
    if (snprintf(range, sizeof range, "%s", text) >= (int)sizeof range)
        return false;

    char *rest = range;
    strsep(&rest, "-:");
    if (!quantity_number(range, 10, UINT16_MAX, &first) ||
        !quantity_number(rest ? rest : range, 10, UINT16_MAX, &last))
        return false;
    settings->link.first_port = (uint16_t)first;
    settings->link.last_port = (uint16_t)last;
    return first > 0 && first <= last;
}

/* Decimal, or hexadecimal after 0x. Empty stands for 0. */
static bool parse_code(const char *text, uint64_t most, uint64_t *code)
{
    bool is_hex = strncasecmp(text, "0x", 2) == 0;

    *code = 0;
    return !*text || quantity_number(is_hex ? text + 2 : text, is_hex ? 16 : 10, most, code);
}

static bool parse_partition(const char *text, struct settings *settings)
{
    uint64_t key;
    bool is_valid = parse_code(text, UINT16_MAX, &key);

    settings->link.partition = (uint16_t)key;
    return is_valid;
}

static bool parse_service_level(const char *text, struct settings *settings)
{
    uint64_t level;
    bool is_valid = parse_code(text, SERVICE_LEVEL_MAX, &level);

    settings->link.service_level = (uint8_t)level;
    return is_valid;
}

static bool parse_traffic_class(const char *text, struct settings *settings)
{
    uint64_t byte;
    bool is_valid = parse_code(text, UINT8_MAX, &byte);

    settings->link.traffic_class = (uint8_t)byte;
    return is_valid;
}

static bool parse_peer_timeout(const char *text, struct settings *settings)
{
    uint64_t milliseconds;

    if (!quantity_milliseconds(text, TIMEOUT_MAX_MS, &milliseconds))
        return false;
    settings->peer_timeout_ms = (uint32_t)milliseconds;
    return milliseconds >= TIMEOUT_MIN_MS;
}

static bool parse_size(const char *text, uint64_t least, uint64_t most, size_t *size)
{
    uint64_t bytes;

    if (!quantity_bytes(text, most, &bytes))
        return false;
    *size = (size_t)bytes;
    return bytes >= least;
}

static bool parse_send_budget(const char *text, struct settings *settings)
{
    return parse_size(text, 1, BUDGET_MAX, &settings->send_budget);
}

static bool parse_receive_budget(const char *text, struct settings *settings)
{
    return parse_size(text, 1, BUDGET_MAX, &settings->receive_budget);
}

static bool parse_max_message(const char *text, struct settings *settings)
{
    return parse_size(text, 0, OOB_MESSAGE_MAX, &settings->max_message);
}

static bool parse_max_address(const char *text, struct settings *settings)
{
    return parse_size(text, ADDRESS_MIN_BYTES, ADDRESS_TEXT_MAX - 1, &settings->max_address);
}

static bool parse_zero_copy_threshold(const char *text, struct settings *settings)
{
    return parse_size(text, 1, BUDGET_MAX, &settings->link.zero_copy_threshold);
}

static bool parse_pin_budget(const char *text, struct settings *settings)
{
    return parse_size(text, 0, BUDGET_MAX, &settings->link.pin_budget);
}

static bool parse_yes_or_no(const char *text, bool *answer)
{
    static const char *const answers[] = {"no", "yes", "0", "1", "false", "true", "off", "on"};

    for (size_t i = 0; i < sizeof answers / sizeof *answers; i++) {
        *answer = i % 2;
        if (strcasecmp(text, answers[i]) == 0)
            return true;
    }
    return false;
}

static bool parse_busy_poll(const char *text, struct settings *settings)
{
    return parse_yes_or_no(text, &settings->link.busy_poll);
}

static bool parse_zero_copy(const char *text, struct settings *settings)
{
    return parse_yes_or_no(text, &settings->zero_copy);
}

static bool parse_progress(const char *text, struct settings *settings)
{
    settings->has_thread = strcasecmp(text, "thread") == 0;
    return settings->has_thread || strcasecmp(text, "manual") == 0;
}

static bool parse_cipher(const char *text, struct settings *settings)
{
    settings->times_ciphers = strcasecmp(text, "auto") == 0;
    return settings->times_ciphers || strcasecmp(text, "aes") == 0;
}

#define A_SIZE "a size such as 65536, 64K or 8M"

static const struct option {
    const char *name, *variable, *preset;
    bool (*parse)(const char *text, struct settings *settings);
    const char *form, *description;
} options[] = {
    {"link", "OOB_LINK", "auto", parse_link, "auto, ud or udp",
     "auto, ud or udp: auto prefers UD and falls back to UDP"},
    {"device", "OOB_DEVICE", "", parse_device, "a list such as mlx5_0,mlx5_1:2",
     "RDMA devices or ports to use, best first, as in mlx5_0,mlx5_1:2"},
    {"iface", "OOB_IFACE", "", parse_iface, "a list such as eth0,10.1.0.0/16",
     "IP interfaces or networks to use, best first, as in eth0,10.1.0.0/16"},
    {"ports", "OOB_PORTS", "", parse_ports, "a port from 1 to 65535, or a range such as 7000-7099",
     "the port, or range of ports N-M, to listen on; any if empty"},
    {"partition", "OOB_PARTITION", "", parse_partition, "a P_Key such as 0x8001",
     "the only InfiniBand partition to use, as in 0x8001"},
    {"service_level", "OOB_SERVICE_LEVEL", "0", parse_service_level, "a number from 0 to 15",
     "the service level of RDMA packets, from 0 to 15"},
    {"traffic_class", "OOB_TRAFFIC_CLASS", "0", parse_traffic_class, "a number from 0 to 255",
     "the traffic class of RoCE and UDP packets: 4 times the DSCP, plus the ECN bits"},
    {"max_address", "OOB_MAX_ADDRESS", "4095", parse_max_address, "a size from 128 to 32767",
     "the most bytes in oob_address(), which leaves out the least likely routes"},
    {"peer_timeout", "OOB_PEER_TIMEOUT", "30s", parse_peer_timeout,
     "a time from 10ms to 500h, such as 30, 1.5s or 500ms",
     "how long a peer may be silent while data is outstanding"},
    {"progress", "OOB_PROGRESS", "thread", parse_progress, "thread or manual",
     "thread: work goes on between calls; manual: only inside them"},
    {"send_budget", "OOB_SEND_BUDGET", "16M", parse_send_budget, A_SIZE ", above 0",
     "unacknowledged bytes past which a send returns OOB_AGAIN"},
    {"receive_budget", "OOB_RECEIVE_BUDGET", "64M", parse_receive_budget, A_SIZE ", above 0",
     "bytes of unfreed messages past which senders wait their turn"},
    {"max_message", "OOB_MAX_MESSAGE", "1G", parse_max_message, A_SIZE ", at most 1G",
     "the largest message to send or accept"},
    {"zero_copy", "OOB_ZERO_COPY", "no", parse_zero_copy, "yes or no",
     "yes: send large lent messages in place, and so unencrypted"},
    {"zero_copy_threshold", "OOB_ZERO_COPY_THRESHOLD", "256K", parse_zero_copy_threshold,
     A_SIZE ", above 0", "with zero_copy, lent pieces of this size or more are registered"},
    {"cipher", "OOB_CIPHER", "auto", parse_cipher, "auto or aes",
     "aes: what is sent in place gets GCM's tag, even where Poly1305 is faster"},
    {"pin_budget", "OOB_PIN_BUDGET", "64M", parse_pin_budget, A_SIZE,
     "the most lent memory to keep registered at one time"},
    {"busy_poll", "OOB_BUSY_POLL", "no", parse_busy_poll, "yes or no",
     "yes: spin instead of sleeping; oob_fd() is then always readable"},
};

#define OPTIONS (sizeof options / sizeof *options)

struct oob_config {
    char *values[OPTIONS]; /* NULL: not set */
    struct seal_key key;
    bool has_key;
};

oob_config *oob_config_new(void)
{
    return calloc(1, sizeof(oob_config));
}

static int parse(const struct option *option, const char *source, const char *text,
                 struct settings *settings, oob_error **error)
{
    if (text && option->parse(text, settings))
        return OOB_OK;
    return error_give(error, OOB_INVALID,
                      help_report("setting-invalid", HELP_ARGS("option", source, "value", text,
                                                               "form", option->form)));
}

int oob_config_set(oob_config *config, const char *name, const char *value, oob_error **error)
{
    struct settings trial = {0};
    size_t index = 0;

    while (index < OPTIONS && (!name || strcmp(options[index].name, name) != 0))
        index++;
    if (index == OPTIONS)
        return error_give(error, OOB_INVALID,
                          help_report("setting-unknown", HELP_ARGS("option", name)));

    int status = parse(&options[index], name, value, &trial, error);
    if (status != OOB_OK)
        return status;

    char *copy = strdup(value);
    if (!copy)
        return error_no_memory(error);
    free(config->values[index]);
    config->values[index] = copy;
    return OOB_OK;
}

int oob_config_set_key(oob_config *config, const void *key, size_t size, oob_error **error)
{
    if (!key || size < OOB_KEY_MIN)
        return error_give(
            error, OOB_INVALID,
            help_report("key-too-short", HELP_ARGS("size", HELP_NUMBER(key ? size : 0), "least",
                                                   HELP_NUMBER(OOB_KEY_MIN))));
    if (sodium_init() < 0)
        return error_give(
            error, OOB_SYSTEM,
            help_report("endpoint-failed", HELP_ARGS("cause", "libsodium did not start")));

    crypto_generichash(config->key.bytes, SEAL_KEY_SIZE, key, size, NULL, 0);
    config->has_key = true;
    return OOB_OK;
}

void oob_config_free(oob_config *config)
{
    if (!config)
        return;
    for (size_t i = 0; i < OPTIONS; i++)
        free(config->values[i]);
    sodium_memzero(config, sizeof *config);
    free(config);
}

int config_resolve(const oob_config *config, struct settings *settings, oob_error **error)
{
    int status = OOB_OK;

    *settings = (struct settings){0};
    for (size_t i = 0; i < OPTIONS && status == OOB_OK; i++) {
        const struct option *option = &options[i];
        const char *inherited = secure_getenv(option->variable);

        if (config && config->values[i])
            status = parse(option, option->name, config->values[i], settings, error);
        else
            status = parse(option, option->variable,
                           inherited && *inherited ? inherited : option->preset, settings, error);
    }
    return status;
}

const struct seal_key *config_key(const oob_config *config)
{
    return config && config->has_key ? &config->key : NULL;
}

int oob_list_options(oob_table **table)
{
    oob_table *list = table_new();

    for (size_t i = 0; i < OPTIONS; i++)
        table_add(list, HELP_ARGS("name", options[i].name, "default", options[i].preset,
                                  "description", options[i].description));
    return table_finish(list, table);
}
