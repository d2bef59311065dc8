#include "runtime/wireup/spawn.h"

#include <stdio.h>
#include <stdlib.h>

#include "runtime/util/memory.h"
#include "runtime/wireup/messages.h"

struct spawn_program *spawn_request_add(struct spawn_request *request)
{
    request->programs =
        memory_grow(request->programs, request->program_count, sizeof *request->programs);
    struct spawn_program *program = &request->programs[request->program_count++];
    *program = (struct spawn_program){0};
    return program;
}

void spawn_request_clear(struct spawn_request *request)
{
    for (uint32_t i = 0; i < request->program_count; i++) {
        struct spawn_program *program = &request->programs[i];
        strv_clear(&program->arguments);
        strv_clear(&program->environment);
        free(program->folder);
        free(program->path);
        free(program->hosts);
        free(program->host_file);
    }
    free(request->programs);
    free(request->mapping);
    free(request->binding);
    strv_clear(&request->puts);
    *request = (struct spawn_request){0};
}

void spawn_request_send(const struct spawn_request *request, struct rpc *rpc,
                        rpc_callback *callback, void *context)
{
    struct fields fields = {0};
    fields_put_number(&fields, request->rank);
    fields_put_number(&fields, request->parent_waits);
    fields_put_text(&fields, request->mapping);
    fields_put_text(&fields, request->binding);
    fields_put_strv(&fields, &request->puts);
    for (uint32_t i = 0; i < request->program_count; i++) {
        const struct spawn_program *program = &request->programs[i];
        fields_put_strv(&fields, &program->arguments);
        fields_put_strv(&fields, &program->environment);
        fields_put_number(&fields, program->count);
        fields_put_text(&fields, program->folder);
        fields_put_text(&fields, program->path);
        fields_put_text(&fields, program->hosts);
        fields_put_text(&fields, program->host_file);
    }

    rpc_call(rpc, CHANNEL_ROOT,
             &(struct message){.kind = WIREUP_SPAWN, .data = fields.data, .size = fields.size},
             callback, context);
    free(fields.data);
}

static char *copy_if_given(struct field_reader *reader)
{
    const char *text = fields_get_text(reader);
    return text[0] ? memory_copy(text) : NULL;
}

bool spawn_request_decode(struct spawn_request *request, const void *data, size_t size)
{
    struct field_reader reader = {.next = data, .left = size};
    *request = (struct spawn_request){.rank = fields_get_number(&reader)};
    request->parent_waits = fields_get_number(&reader);
    request->mapping = copy_if_given(&reader);
    request->binding = copy_if_given(&reader);
    fields_get_strv(&reader, &request->puts);
    while (reader.left > 0) {
        struct spawn_program *program = spawn_request_add(request);
        fields_get_strv(&reader, &program->arguments);
        fields_get_strv(&reader, &program->environment);
        program->count = fields_get_number(&reader);
        program->folder = copy_if_given(&reader);
        program->path = copy_if_given(&reader);
        program->hosts = copy_if_given(&reader);
        program->host_file = copy_if_given(&reader);
    }
    return !reader.malformed;
}

struct fields lineage_encode(const struct lineage *lineage)
{
    struct fields fields = {0};
    fields_put_text(&fields, lineage->family);
    fields_put_text(&fields, lineage->parent);
    fields_put_number(&fields, lineage->number);
    fields_put_number(&fields, lineage->parent_rank);
    fields_put_number(&fields, lineage->first_global_rank);
    fields_put_number(&fields, lineage->parent_waits);
    fields_put_strv(&fields, &lineage->puts);
    return fields;
}

void lineage_decode(struct lineage *lineage, const void *data, size_t size)
{
    struct field_reader reader = {.next = data, .left = size};
    *lineage = (struct lineage){0};
    snprintf(lineage->family, JOB_NAME_SIZE, "%s", fields_get_text(&reader));
    snprintf(lineage->parent, JOB_NAME_SIZE, "%s", fields_get_text(&reader));
    lineage->number = fields_get_number(&reader);
    lineage->parent_rank = fields_get_number(&reader);
    lineage->first_global_rank = fields_get_number(&reader);
    lineage->parent_waits = fields_get_number(&reader);
    fields_get_strv(&reader, &lineage->puts);
}
