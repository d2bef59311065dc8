/* The parser of PMI-1's request to spawn. That is a block of lines for each program:
 *
 *     mcmd=spawn
 *     nprocs=2
 *     execname=worker
 *     totspawns=1
 *     spawnssofar=1
 *     arg1=an argument
 *     preput_key_0=PARENT_ROOT_PORT_NAME
 *     preput_val_0=...
 *     info_key_0=wdir
 *     info_val_0=/tmp
 *     endcmd
 *
 * Lines that count the arguments and the pairs are not needed, and unknown keys are hints. */
#ifndef RUNTIME_WIREUP_PMI1_SPAWN_READER_H
#define RUNTIME_WIREUP_PMI1_SPAWN_READER_H

#include "runtime/wireup/spawn.h"

/* Of all blocks together. Linux takes a few MiB of arguments for one program. */
#define SPAWN_BYTES_MAX ((size_t)16 << 20)

/* All zeros is ready for a request. */
struct spawn_reader {
    struct spawn_request request;

    /* Private. */
    bool in_block;
    long blocks;
    size_t size;
    char **info; /* where the next info value goes, or NULL */
};

enum spawn_reading {
    SPAWN_INCOMPLETE,
    SPAWN_COMPLETE,
    SPAWN_MALFORMED
};

/* Whether a line, without its newline, is part of a request to spawn. */
bool spawn_reader_wants(const struct spawn_reader *reader, const char *line);
enum spawn_reading spawn_reader_take(struct spawn_reader *reader, const char *line, size_t length);

#endif
