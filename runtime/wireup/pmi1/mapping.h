/* PMI_process_mapping, from which MPICH learns which ranks share a host (Flux RFC 13). */
#ifndef RUNTIME_WIREUP_PMI1_MAPPING_H
#define RUNTIME_WIREUP_PMI1_MAPPING_H

#include <stdbool.h>

#include "runtime/plan/rankmap.h"

/* MPICH 4 cuts a longer value short, to what is left of its 1,024-byte line. */
#define MAPPING_SIZE 674

/* Writes "(vector,(FIRST_HOST,HOSTS,RANKS_EACH),...)". False if the map is too irregular to fit. */
bool mapping_describe(const struct rankmap *map, char text[MAPPING_SIZE]);

#endif
