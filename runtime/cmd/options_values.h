/* What each kind of option does with its values. All return what is wrong, or NULL. */
#ifndef RUNTIME_CMD_OPTIONS_VALUES_H
#define RUNTIME_CMD_OPTIONS_VALUES_H

#include "runtime/cmd/options_table.h"

typedef const char *option_taker(const struct option_use *use);

/* These store in the field that the table names. */
option_taker take_flag, take_flag_off, take_text, take_word, take_word_list, take_count,
    take_seconds, take_positive_seconds;

option_taker take_nothing;
option_taker take_ranks, take_ranks_per_host, take_one_per_host, take_hosts, take_host_file;
option_taker take_folder, take_path;
option_taker take_export, take_own_variable, take_global_variable, take_own_list, take_global_list,
    take_own_all, take_global_all, take_mca;
option_taker take_map_by, take_bind_to;
option_taker take_devices, take_interfaces, take_ports;
option_taker take_launcher, take_link, take_pmi, take_stdin, take_label, take_tag;

#endif
