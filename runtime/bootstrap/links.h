/* The liboob options that every endpoint of a job is opened with. */
#ifndef RUNTIME_BOOTSTRAP_LINKS_H
#define RUNTIME_BOOTSTRAP_LINKS_H

#include <jansson.h>

#include "runtime/bootstrap/node_settings.h"

/* An object of names and values: the command line's over oobrun's OOB_* variables, which a remote
 * shell would not pass on. A job that stays on this machine is held to loopback unless they say
 * otherwise. Prints a report and returns NULL if a value is not text. */
json_t *links_choose(const struct node_settings *settings);

/* Whether the options leave the kind of link open. */
bool links_are_automatic(json_t *options);

#endif
