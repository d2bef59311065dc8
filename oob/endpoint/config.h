/* The options: one table gives their names, defaults, descriptions and parsers. */
#ifndef OOB_ENDPOINT_CONFIG_H
#define OOB_ENDPOINT_CONFIG_H

#include "oob/link/link.h"
#include "oob/oob.h"
#include "oob/proto/seal.h"

#define SETTINGS_LIST_MAX 1024 /* bytes in a list of devices or interfaces, with its end */

/* In order of preference. */
enum link_index {
    ON_UD,
    ON_UDP,
    LINKS
};

/* A configuration with the environment and the defaults filled in. It points into itself. */
struct settings {
    bool allowed[LINKS];
    struct link_options link;
    bool has_thread;
    bool zero_copy;
    bool times_ciphers;
    uint32_t peer_timeout_ms;
    size_t send_budget, receive_budget, max_message, max_address;

    char devices[SETTINGS_LIST_MAX];
    char interfaces[SETTINGS_LIST_MAX];
};

int config_resolve(const oob_config *config, struct settings *settings, oob_error **error);

/* NULL if none was set. */
const struct seal_key *config_key(const oob_config *config);

#endif
