#include "runtime/messages/stdio.h"

#include "runtime/util/memory.h"

json_t *stdio_settings_pack(const struct stdio_settings *settings)
{
    return memory_check(json_pack("{si sb sb sb sb sb si si}", "input", settings->input_rank,
                                  "lines", settings->line_buffered, "merge", settings->merge_errors,
                                  "pty", settings->pty, "echoes", settings->pty_echoes, "returns",
                                  settings->pty_returns, "rows", settings->rows, "columns",
                                  settings->columns));
}

bool stdio_settings_unpack(struct stdio_settings *settings, json_t *packed)
{
    *settings =
        (struct stdio_settings){.line_buffered = json_is_true(json_object_get(packed, "lines")),
                                .merge_errors = json_is_true(json_object_get(packed, "merge")),
                                .pty = json_is_true(json_object_get(packed, "pty")),
                                .pty_echoes = json_is_true(json_object_get(packed, "echoes")),
                                .pty_returns = json_is_true(json_object_get(packed, "returns"))};

    return json_unpack(packed, "{si si si}", "input", &settings->input_rank, "rows",
                       &settings->rows, "columns", &settings->columns) == 0 &&
           settings->input_rank >= INPUT_TO_NONE;
}
