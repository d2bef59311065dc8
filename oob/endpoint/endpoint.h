/* An endpoint's life: open and close. */
#ifndef OOB_ENDPOINT_ENDPOINT_H
#define OOB_ENDPOINT_ENDPOINT_H

#include "oob/endpoint/state.h"

/* As oob_open(), with `key` in place of the configuration's. */
int endpoint_open(const oob_config *config, const struct seal_key *key, oob_endpoint **endpoint,
                  oob_error **error);

#endif
