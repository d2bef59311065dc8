/* oob-info --self-test: two endpoints in this process exchange messages over each usable link. */
#ifndef OOB_TOOLS_INFO_SELFTEST_H
#define OOB_TOOLS_INFO_SELFTEST_H

#include <stdbool.h>

#include <jansson.h>
#include <oob.h>

/* An array with the result for each RDMA port and IP interface that `links` shows as used.
 * Failures are also reported on standard error. Changes `config`. */
json_t *selftest_run(oob_config *config, const json_t *links);

/* Shows why an endpoint cannot be opened, or lacks a link. False if liboob has nothing to say. */
bool selftest_show_refusal(oob_config *config);

#endif
