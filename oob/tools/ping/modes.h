/* oob-ping's three roles. Each returns the command's exit status. */
#ifndef OOB_TOOLS_PING_MODES_H
#define OOB_TOOLS_PING_MODES_H

#include "oob/tools/ping/options.h"

int server_main(const struct ping_options *options);
int client_main(const struct ping_options *options);
int fabric_main(const struct ping_options *options);

#endif
