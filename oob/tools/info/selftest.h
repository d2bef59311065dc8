/* oob-info --self-test: two endpoints in this process exchange messages over each usable link. */
#ifndef OOB_TOOLS_INFO_SELFTEST_H
#define OOB_TOOLS_INFO_SELFTEST_H

#include <jansson.h>
#include <oob.h>

/* An array with the result for each RDMA port and IP interface that `links` shows as used.
 * Failures are also reported on standard error. Changes `config`. */
json_t *selftest_run(oob_config *config, const json_t *links);

/* Shows the report that a program would get from oob_open(), if any. Sets a key in `config`. */
void selftest_show_refusal(oob_config *config);

#endif
