/* Feeds the PMI-1 servers of a small simulated job, and wire-up's handlers on the tree.
 *
 * The input is lines. The first byte of one chooses a rank, and the rest is one of:
 *
 *     !KIND HEAD DATA    a message from that rank's daemon; KIND counts from '0'
 *     .                  the rank ends
 *     anything else      bytes on the rank's socket */
#include <stdlib.h>
#include <string.h>

#include "runtime/wireup/fence_messages.h"
#include "tests/fuzz/fuzz.h"
#include "tests/unit/wireup/world.h"

#define LAYOUT "abac"
#define RANKS (sizeof LAYOUT - 1)

static const struct {
    const char *kind;
    int target;
} routes[] = {
    {FENCE_PART, CHANNEL_ROOT},
    {FENCE_WAITING, CHANNEL_ROOT},
    {FENCE_MISSING, CHANNEL_ROOT},
    {WIREUP_SPAWN, CHANNEL_ROOT},
    {WIREUP_NAMES, CHANNEL_ROOT},
    {FENCE_EXCUSE, 0},
    {FENCE_RELEASE, 1},
    {FENCE_WANTED, 1},
    {FENCE_CENSUS, 1},
    {WIREUP_RESPONSE, 1},
    {WIREUP_DEAD, 1},
    {WIREUP_ASK_PROCESSES, 1},
    {WIREUP_GIVE_UP, CHANNEL_ROOT},
    {WIREUP_JOINT_FENCE, CHANNEL_ROOT},
    {WIREUP_DESCRIBE, CHANNEL_ROOT},
    {WIREUP_LIST_JOBS, CHANNEL_ROOT},
    {WIREUP_LIST_PROCESSES, CHANNEL_ROOT},
    {WIREUP_PROCESSES, CHANNEL_ROOT},
    {WIREUP_GET, CHANNEL_ROOT},
    {WIREUP_EVENT, CHANNEL_ROOT},
    {WIREUP_DIED, CHANNEL_ROOT},
};

static void send_message(struct world *world, uint32_t rank, const char *text, size_t size)
{
    size_t route = (unsigned char)(text[0] - '0') % (sizeof routes / sizeof *routes);
    json_error_t parsed;
    json_t *head = json_loadb(text + 1, size - 1, JSON_DISABLE_EOF_CHECK, &parsed);
    if (!json_is_object(head)) {
        json_decref(head);
        return;
    }

    size_t used = 1 + (size_t)parsed.position;
    channel_send(world_job(world, rank)->settings.channel, routes[route].target,
                 &(struct message){.kind = routes[route].kind,
                                   .lane = LANE_WIREUP,
                                   .head = head,
                                   .data = text + used,
                                   .size = size - used});
}

static void play(struct world *world, uint32_t rank, const char *text, size_t size)
{
    if (size > 2 && text[0] == '!')
        send_message(world, rank, text + 1, size - 1);
    else if (size == 2 && text[0] == '.')
        world_exit(world, rank);
    else
        world_write(world, rank, text, size);
    world_settle(world);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct world *world = (size % 2 ? world_new : world_new_tolerant)(LAYOUT, 2, 1);
    const char *end = (const char *)data + size;

    for (const char *line = (const char *)data; line < end;) {
        const char *newline = memchr(line + 1, '\n', (size_t)(end - line - 1));
        const char *next = newline ? newline + 1 : end;
        play(world, (unsigned char)line[0] % RANKS, line + 1, (size_t)(next - line - 1));
        line = next;
    }
    wireup_root_name_missing(world->root);
    world_settle(world);

    /* No input may pass for a success, steer the user's terminal, or earn what is not a reply. */
    check(!world->failure || (world->status != 0 && !strchr(world->failure, '\033')));
    for (uint32_t rank = 0; rank < RANKS; rank++) {
        const char *replies = world_read(world, rank);
        check(replies[0] == '\0' || strncmp(replies, "cmd=", strlen("cmd=")) == 0);
    }
    world_free(world);
    return 0;
}
