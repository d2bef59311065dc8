/* The small languages of --map-by and --rank-by. */
#ifndef RUNTIME_CMD_OPTIONS_MAPPING_H
#define RUNTIME_CMD_OPTIONS_MAPPING_H

#include "runtime/cmd/options/table.h"

option_taker take_map_by, take_rank_by;

#endif
