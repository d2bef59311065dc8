/* oob-ping: reachability, latency and throughput over liboob, and the reason when there is none. */
#include "oob/tools/command.h"
#include "oob/tools/ping/modes.h"

int main(int argc, char **argv)
{
    struct ping_options options;

    ping_options_parse(&options, argc, argv);
    int status = options.mode == PING_SERVE    ? server_main(&options)
                 : options.mode == PING_FABRIC ? fabric_main(&options)
                                               : client_main(&options);

    ping_options_free(&options);
    command_flush();
    return status;
}
