#include "runtime/bootstrap/bootstrap_info.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include <sodium.h>

#include "runtime/util/memory.h"

#define LINE_BYTES_MAX 65536

/* Jansson would leave copies of a key in freed memory. So the key's digits stand at a fixed place,
 * and jansson sees only zeros there. */
#define LINE_START "{\"key\":\""
#define KEY_OFFSET (sizeof LINE_START - 1)
#define KEY_DIGITS ((size_t)2 * BOOTSTRAP_KEY_SIZE)

char *bootstrap_info_format(const struct bootstrap_info *info)
{
    json_t *object = memory_check(
        json_pack("{ss ss* ss ss* ss* si si si sb sb sO}", "version", PACKAGE_VERSION, "key_server",
                  info->key_server, "address", info->address, "host", info->host, "root",
                  info->root, "number", info->number, "attempt", info->attempt, "timeout_ms",
                  info->timeout_ms, "may_tunnel", info->may_tunnel, "tunnel_likely",
                  info->tunnel_likely, "options", info->options));
    char *members = memory_check(json_dumps(object, JSON_COMPACT | JSON_EMBED));
    char *line = memory_format(LINE_START "%0*d\",%s}\n", (int)KEY_DIGITS, 0, members);

    sodium_bin2hex(line + KEY_OFFSET, KEY_DIGITS + 1, info->key, sizeof info->key);
    line[KEY_OFFSET + KEY_DIGITS] = '"';
    free(members);
    json_decref(object);
    return line;
}

void bootstrap_line_free(char *line)
{
    sodium_memzero(line + KEY_OFFSET, KEY_DIGITS);
    free(line);
}

static bool take_key(char *line, size_t size, unsigned char key[BOOTSTRAP_KEY_SIZE])
{
    if (size < KEY_OFFSET + KEY_DIGITS || memcmp(line, LINE_START, KEY_OFFSET) != 0 ||
        sodium_hex2bin(key, BOOTSTRAP_KEY_SIZE, line + KEY_OFFSET, KEY_DIGITS, NULL, NULL, NULL))
        return false;
    memset(line + KEY_OFFSET, '0', KEY_DIGITS);
    return true;
}

/* Nothing follows the line until the daemon asks, so reading ahead takes nothing from anybody. */
static bool read_line(int descriptor, struct bootstrap_info *info)
{
    char line[LINE_BYTES_MAX];
    size_t size = 0;

    while (size < sizeof line && (size == 0 || line[size - 1] != '\n')) {
        ssize_t got = read(descriptor, line + size, sizeof line - size);

        if (got > 0)
            size += (size_t)got;
        else if (got == 0 || errno != EINTR)
            break;
    }

    bool has_key = take_key(line, size, info->key);

    info->source = json_loadb(line, size, 0, NULL);
    return has_key;
}

static bool unpack(struct bootstrap_info *info)
{
    info->may_tunnel = json_is_true(json_object_get(info->source, "may_tunnel"));
    info->tunnel_likely = json_is_true(json_object_get(info->source, "tunnel_likely"));
    return json_unpack(info->source, "{s?s ss s?s s?s s?i si si so}", "key_server",
                       &info->key_server, "address", &info->address, "host", &info->host, "root",
                       &info->root, "number", &info->number, "attempt", &info->attempt,
                       "timeout_ms", &info->timeout_ms, "options", &info->options) == 0 &&
           info->host && info->number >= 0;
}

bool bootstrap_info_read(int descriptor, struct bootstrap_info *info)
{
    *info = (struct bootstrap_info){.host = getenv("SLURMD_NODENAME")};

    bool has_key = !isatty(descriptor) && read_line(descriptor, info);
    const char *version = json_string_value(json_object_get(info->source, "version"));

    if (version && strcmp(version, PACKAGE_VERSION) != 0)
        note_write(&(struct note){info->host, PACKAGE_VERSION, LOSS_OTHER_VERSION});
    else if (version && has_key && unpack(info))
        return true;
    else
        help_show("daemon-no-ticket", NULL);

    bootstrap_info_clear(info);
    return false;
}

void bootstrap_info_clear(struct bootstrap_info *info)
{
    json_decref(info->source);
    sodium_memzero(info, sizeof *info);
}
