#include "runtime/wireup/pmi1/spawn_reader.h"

#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>

#include "runtime/util/memory.h"
#include "runtime/util/number.h"
#include "runtime/wireup/pmi1/request.h"

/* The key under which MPICH's child finds its parent. */
#define PARENT_PORT_KEY "PARENT_ROOT_PORT_NAME"

bool spawn_reader_wants(const struct spawn_reader *reader, const char *line)
{
    return reader->in_block || strcmp(line, "mcmd=spawn") == 0;
}

static char **find_info(struct spawn_program *program, const char *key)
{
    if (strcmp(key, "wdir") == 0)
        return &program->folder;
    if (strcmp(key, "path") == 0)
        return &program->path;
    if (strcmp(key, "host") == 0 || strcmp(key, "hosts") == 0)
        return &program->hosts;
    return strcmp(key, "hostfile") == 0 ? &program->host_file : NULL;
}

static void replace(char **text, const char *value)
{
    free(*text);
    *text = memory_copy(value);
}

static bool is(const char *line, const char *pattern)
{
    return fnmatch(pattern, line, 0) == 0;
}

/* False if the value does not suit its name. */
static bool take_field(struct spawn_reader *reader, const char *line, const char *value)
{
    struct spawn_request *request = &reader->request;
    struct spawn_program *program = &request->programs[request->program_count - 1];

    if (is(line, "nprocs=*"))
        return number_parse(value, &program->count);
    if (is(line, "totspawns=*"))
        return pmi1_parse_number(value, &reader->blocks);

    if (is(line, "execname=*")) {
        replace(&program->arguments.items[0], value);
    } else if (is(line, "arg[0-9]*")) {
        strv_add(&program->arguments, value);
    } else if (is(line, "preput_key_*") || is(line, "preput_val_*")) {
        strv_add(&request->puts, value);
        request->parent_waits |= strcmp(value, PARENT_PORT_KEY) == 0;
    } else if (is(line, "info_key_*")) {
        reader->info = find_info(program, value);
    } else if (is(line, "info_val_*") && reader->info) {
        replace(reader->info, value);
    }
    return true;
}

enum spawn_reading spawn_reader_take(struct spawn_reader *reader, const char *line, size_t length)
{
    reader->size += length + 1;
    if (strlen(line) != length || reader->size > SPAWN_BYTES_MAX)
        return SPAWN_MALFORMED;

    if (!reader->in_block) {
        reader->in_block = true;
        reader->info = NULL;
        strv_add(&spawn_request_add(&reader->request)->arguments, "");
        return SPAWN_INCOMPLETE;
    }
    if (strcmp(line, "endcmd") == 0) {
        reader->in_block = false;
        return reader->request.program_count < reader->blocks ? SPAWN_INCOMPLETE : SPAWN_COMPLETE;
    }

    const char *equals = strchr(line, '=');
    return equals && take_field(reader, line, equals + 1) ? SPAWN_INCOMPLETE : SPAWN_MALFORMED;
}
