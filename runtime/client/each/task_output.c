#include "runtime/client/each/task_output.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include <utlist.h>

#include "runtime/client/output_files.h"
#include "runtime/client/rank_outputs.h"
#include "runtime/util/status.h"

struct task_world {
    struct task_world *prev, *next;
    struct task_output *output;
    struct channel *channel;
    struct world world;
};

struct task_output {
    struct printer *printer;
    const struct task_command *command;
    struct stdio_settings settings;
    uint32_t attempt;
    task_output_overflowed *overflowed;
    void *context;

    struct destinations kept;
    struct rank_outputs outputs;
    struct task_world *worlds;
    uint32_t world_count;
    uint64_t size;
    bool held;
    bool awaits_room; /* that the output of tasks which have ended is taking */
    bool hurried;
    bool dropped;
    struct strv reports;
};

struct task_output *task_output_new(struct printer *printer, const struct stdio_settings *settings,
                                    const struct task_command *command, uint32_t attempt,
                                    task_output_overflowed *overflowed, void *context)
{
    struct task_output *output = memory_new(1, sizeof *output);
    *output = (struct task_output){.printer = printer,
                                   .command = command,
                                   .settings = *settings,
                                   .attempt = attempt,
                                   .overflowed = overflowed,
                                   .context = context,
                                   .outputs = {.settings = &output->settings,
                                               .destinations = &output->kept,
                                               .is_retry = attempt > 1}};

    destinations_open_kept(&output->kept, printer_destinations(printer));
    return output;
}

void task_output_use_folder(struct task_output *output, const char *folder)
{
    output->settings.folder = folder;
}

void task_output_set_aside(struct task_output *output)
{
    const char *folder = output->settings.folder;
    if (!folder)
        return;

    sink_flush(output->kept.file_sink);
    char *aside = output_files_set_aside(folder, output->attempt);

    /* A report may name a file of errors. */
    char *shown = memory_check(help_escape(folder, strlen(folder)));
    char *before = memory_format("%s/" RANK_FILE_PREFIX, shown);
    for (size_t i = 0; i < output->reports.count; i++) {
        char *report = output->reports.items[i];
        const char *path = strstr(report, before);
        if (path) {
            int length = (int)(path + strlen(shown) - report);
            output->reports.items[i] =
                memory_format("%.*s/%s%s", length, report, aside, report + length);
            free(report);
        }
    }
    free(before);
    free(shown);
    free(aside);
}

/* What is kept has a spool, so a slow reader holds up no task until the spools' file is full. */
void task_output_resume(struct task_output *output)
{
    output->awaits_room =
        output->awaits_room && !output->hurried && printer_is_full(output->printer);

    bool held =
        output->awaits_room || (output->settings.folder && sink_is_full(output->kept.file_sink));
    if (held == output->held)
        return;

    output->held = held;
    struct task_world *world;
    DL_FOREACH (output->worlds, world) {
        for (int stream = 0; stream < STREAMS; stream++)
            channel_hold(world->channel, stream_lane(stream), held);
    }
}

void task_output_hurry(struct task_output *output)
{
    output->hurried = true;
    task_output_resume(output);
}

static bool on_output(void *context, const struct message *message)
{
    struct task_world *world = context;
    struct task_output *output = world->output;
    if (output->dropped)
        return true;

    /* Asked first, because the printer may catch up just after a write has failed. */
    bool room_will_come = !output->hurried && printer_is_full(output->printer);
    spool_forget_failure();
    if (!rank_outputs_take(&output->outputs, &world->world, message))
        return false;
    output->size += message->size;

    struct help_report *failure = spool_take_failure();
    if (failure && room_will_come)
        output->awaits_room = true;
    else if (failure)
        output->overflowed(output->context, failure);
    help_report_free(failure);
    task_output_resume(output);
    return true;
}

uint64_t task_output_size(const struct task_output *output)
{
    return output->size;
}

void task_output_drop(struct task_output *output, const struct help_report *report)
{
    struct task_world *world;
    DL_FOREACH (output->worlds, world)
        rank_outputs_end_world(&output->outputs, &world->world);
    rank_outputs_flush(&output->outputs);
    for (int stream = 0; stream < STREAMS; stream++)
        spool_clear(&output->kept.standard[stream]->merge.ready);

    output->size = 0;
    output->dropped = true;
    strv_add(&output->reports, report->text);
    task_output_hurry(output);
}

bool task_output_is_dropped(const struct task_output *output)
{
    return output->dropped;
}

static bool on_notice(void *context, const struct message *message)
{
    struct task_world *world = context;
    if (message->size > 0)
        strv_take(&world->output->reports, memory_check(strndup(message->data, message->size)));
    return message->size > 0;
}

void task_output_attach(struct task_output *output, struct channel *channel,
                        const struct plan *plan, uint32_t first_rank)
{
    struct task_world *world = memory_new(1, sizeof *world);
    *world = (struct task_world){
        .output = output,
        .channel = channel,
        .world = {.plan = plan, .number = output->world_count++, .first_rank = first_rank}};
    DL_APPEND(output->worlds, world);

    channel_handle(channel, MESSAGE_OUTPUT, on_output, world);
    channel_handle(channel, MESSAGE_SAID, on_output, world);
    channel_handle(channel, MESSAGE_NOTICE, on_notice, world);
    for (int stream = 0; output->held && stream < STREAMS; stream++)
        channel_hold(channel, stream_lane(stream), true);

    struct help_report *error = rank_outputs_add_world(&output->outputs, &world->world);
    if (error)
        printer_fail(output->printer, STATUS_LAUNCHER, error);
}

static void detach(struct task_output *output, struct task_world *world)
{
    DL_DELETE(output->worlds, world);
    rank_outputs_end_world(&output->outputs, &world->world);
    if (!output->worlds)
        rank_outputs_flush(&output->outputs);
    free(world);
}

void task_output_detach(struct task_output *output, struct channel *channel)
{
    struct task_world *world;
    DL_SEARCH_SCALAR(output->worlds, world, channel, channel);
    if (world)
        detach(output, world);
}

void task_output_report(struct task_output *output, const char *text, const uint32_t *ranks,
                        size_t count)
{
    strv_take(&output->reports, rank_outputs_explain(&output->outputs, text, ranks, count));
}

void task_output_print(struct task_output *output, bool as_errors)
{
    printer_print(output->printer, &output->kept, as_errors);
}

void task_output_print_reports(struct task_output *output, const char *note)
{
    for (size_t i = 0; i < output->reports.count; i++) {
        char *command = task_command_show(output->command);
        char *text = memory_format(
            "task %" PRIu64 "%s%s: %s\n  %s", output->command->number, note ? note : "",
            output->dropped ? " (its output is dropped)" : "", command, output->reports.items[i]);
        printer_report(output->printer, note ? text : output->reports.items[i]);
        free(text);
        free(command);
    }
}

void task_output_free(struct task_output *output)
{
    if (!output)
        return;

    struct task_world *world;
    struct task_world *next;
    DL_FOREACH_SAFE (output->worlds, world, next)
        detach(output, world);

    rank_outputs_clear(&output->outputs);
    destinations_close(&output->kept);
    strv_clear(&output->reports);
    free(output);
}
