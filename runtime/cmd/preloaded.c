#include "runtime/cmd/preloaded.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "runtime/cmd/command.h"
#include "runtime/shell/process.h"
#include "runtime/util/status.h"

/* Finds the programs on this host, and adds them to the files to preload. Returns a status. */
static int add_programs(struct strv *files, const struct plan *plan)
{
    for (uint32_t i = 0; i < plan->app_count; i++) {
        const struct app *app = &plan->apps[i];
        char *path = process_find(app->arguments.items[0], app->path, getenv("PATH"), ".");
        if (!path || access(path, X_OK) < 0) {
            struct fault fault = {.kind = FAULT_PROGRAM, .code = errno};
            help_show("program-not-preloadable",
                      HELP_ARGS("program", app->arguments.items[0], "cause", strerror(fault.code)));
            free(path);
            return fault_status(&fault);
        }
        strv_take(files, path);
    }
    return EXIT_SUCCESS;
}

int preloaded_open(struct options *options, const struct plan *plan, struct copy_source **files)
{
    int status = options->preload_binary ? add_programs(&options->preload, plan) : EXIT_SUCCESS;
    struct help_report *error = NULL;

    *files = NULL;
    if (status != EXIT_SUCCESS || options->preload.count == 0)
        return status;

    *files = copy_source_open((const char *const *)options->preload.items, options->preload.count,
                              NULL, &error);
    return *files ? EXIT_SUCCESS : command_refuse(error, STATUS_USAGE);
}
