/* A task's folder under --output-dir. It is named after the input and not its number, so that a
 * later run with other inputs overwrites no result. */
#ifndef RUNTIME_CLIENT_EACH_TASK_FOLDER_H
#define RUNTIME_CLIENT_EACH_TASK_FOLDER_H

#include "runtime/client/each/task_source.h"

/* Its path, for free(), which no other task of this `run` is given. With `spare_results`, an equal
 * task has succeeded in an earlier run, and the folder is one that does not exist yet. */
char *task_folder_claim(const char *parent, const struct task_command *command, uint64_t run,
                        bool spare_results);

#endif
