/* What oob-ping and oob-info share: their common options, and how they fail and finish. */
#ifndef OOB_TOOLS_COMMAND_H
#define OOB_TOOLS_COMMAND_H

#include <getopt.h>
#include <stdbool.h>
#include <stddef.h>

#include <oob.h>

/* As ping's. */
enum command_status {
    COMMAND_SUCCEEDED = 0,
    COMMAND_UNANSWERED = 1,
    COMMAND_FAILED = 2
};

/* A command numbers its own long options from COMMAND_OPTION_OWN. */
enum {
    COMMAND_OPTION_SETTING = 256,
    COMMAND_OPTION_OWN
};

/* The start of every command's tables for getopt_long(), and the end of its --help. */
#define COMMAND_SHORT_OPTIONS ":hVo:"
/* clang-format off */
#define COMMAND_LONG_OPTIONS                                     \
    {"help", no_argument, NULL, 'h'},                            \
    {"version", no_argument, NULL, 'V'},                         \
    {"set", required_argument, NULL, 'o'},                       \
    {"link", required_argument, NULL, COMMAND_OPTION_SETTING},   \
    {"device", required_argument, NULL, COMMAND_OPTION_SETTING}, \
    {"iface", required_argument, NULL, COMMAND_OPTION_SETTING}
/* clang-format on */

struct command {
    const char *name;
    const char *usage; /* --help, up to the common options */
    const char *short_options;
    const struct option *long_options;
};

/* As getopt_long(), but deals with mistakes and the common options, which go into `config`. */
int command_next_option(const struct command *command, int argc, char **argv, oob_config *config);

/* A configuration with zero_copy=yes, unless OOB_ZERO_COPY is set: test payloads are no secret. */
oob_config *command_new_config(void);

void command_set(oob_config *config, const char *name, const char *value);

/* Whether the command line or the environment has restricted the devices, or UDP's interfaces. */
bool command_names_devices(void);
bool command_names_interfaces(void);

/* Shows liboob's report, and frees it. */
void command_show(oob_error *error);

/* Whether an endpoint can be opened. Shows why not. */
bool command_try_endpoint(const oob_config *config);

/* Show a report and exit with COMMAND_FAILED. */
_Noreturn void command_fail(const char *topic, const char *const *arguments);
_Noreturn void command_fail_with(oob_error *error);

/* Exits with a report unless a liboob call, one that gives no report itself, succeeded. */
void command_check(int status, const char *call);

/* Returns its argument, or exits if that is NULL for lack of memory. */
__attribute__((returns_nonnull)) void *command_need(void *allocation);

/* Pushes standard output out; exits with a report if it could not be written. */
void command_flush(void);

#endif
