#include "runtime/client/exit_codes.h"

#include <arpa/inet.h>
#include <stdlib.h>
#include <string.h>

#include "runtime/messages/job.h"
#include "runtime/util/memory.h"

/* As Hydra lays them out: each host, and its ranks' statuses in their order. */
static char *describe(const struct plan *plan, const int *statuses)
{
    char *line;
    size_t size;
    char name[HOST_NAME_SIZE];
    FILE *stream = memory_check(open_memstream(&line, &size));

    fputs("Exit codes:", stream);
    for (uint32_t host = 0; host < plan->names.count; host++) {
        uint32_t count;
        uint32_t *ranks = rankmap_ranks(&plan->map, host, &count);

        fprintf(stream, " [%s] ", hostnames_get(&plan->names, host, name));
        for (uint32_t i = 0; i < count; i++)
            fprintf(stream, "%s%s", i ? "," : "",
                    statuses[ranks[i]] < 0 ? "-" : HELP_NUMBER(statuses[ranks[i]]));
        free(ranks);
    }
    memory_close(stream);
    return line;
}

static bool on_codes(void *context, const struct message *message)
{
    struct exit_codes *codes = context;
    uint32_t size = codes->plan->map.size;
    int *statuses = memory_new(size, sizeof *statuses);
    struct exit_code code;

    memset(statuses, -1, size * sizeof *statuses);
    for (size_t offset = 0; offset + sizeof code <= message->size; offset += sizeof code) {
        memcpy(&code, (const char *)message->data + offset, sizeof code);
        if (ntohl(code.rank) < size)
            statuses[ntohl(code.rank)] = (int)(ntohl(code.status) & UINT8_MAX);
    }

    free(codes->line);
    codes->line = describe(codes->plan, statuses);
    free(statuses);
    return true;
}

void exit_codes_collect(struct exit_codes *codes, struct channel *channel, const struct plan *plan)
{
    exit_codes_clear(codes);
    codes->plan = plan;
    channel_handle(channel, MESSAGE_EXIT_CODES, on_codes, codes);
}

void exit_codes_show(const struct exit_codes *codes, struct console *console)
{
    if (codes->line)
        console_report(console, codes->line);
}

void exit_codes_clear(struct exit_codes *codes)
{
    free(codes->line);
    *codes = (struct exit_codes){0};
}
