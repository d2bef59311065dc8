/* Where a host's ranks are bound, in PMIx's terms. From this Open MPI learns which ranks share a
 * cache or a package, and which network card is nearest. */
#include <stdlib.h>
#include <string.h>

#include "runtime/hosts/fold.h"
#include "runtime/hosts/topology.h"
#include "runtime/wireup/pmix/state.h"

/* "hwloc:0-3,8", for free(). */
static char *name_cpus(const struct cpus *cpus)
{
    uint32_t *numbers = memory_new(CPUS_MAX, sizeof *numbers);
    size_t count = 0;
    for (uint32_t cpu = 0; cpu < CPUS_MAX; cpu++)
        if (CPU_ISSET_S(cpu, sizeof *cpus, cpus->sets))
            numbers[count++] = cpu;

    char *list = fold_numbers(numbers, count);
    char *text = memory_format("hwloc:%s", list);
    free(list);
    free(numbers);
    return text;
}

/* A host with no such device has no distances. */
static void add_distances(struct info_list *rank, pmix_cpuset_t *cpuset)
{
    pmix_info_t kinds = {
        .key = PMIX_DEVICE_TYPE,
        .value = {.type = PMIX_DEVTYPE,
                  .data.devtype = PMIX_DEVTYPE_OPENFABRICS | PMIX_DEVTYPE_NETWORK}};
    pmix_device_distance_t *distances = NULL;
    size_t count = 0;
    if (libpmix.Compute_distances(NULL, cpuset, &kinds, 1, &distances, &count) == PMIX_SUCCESS &&
        count > 0)
        info_take_array(rank, PMIX_DEVICE_DISTANCES,
                        (pmix_data_array_t){PMIX_DEVICE_DIST, count, distances});
}

/* Returns the locality, such as "SK0:L30:CR2:HT4-5:NM0", which the list owns; or NULL. */
static const char *add_binding(struct info_list *rank, const struct cpus *cpus)
{
    char *text = name_cpus(cpus);
    info_take_text(rank, PMIX_CPUSET, text);

    pmix_cpuset_t cpuset = {0};
    char *locality = NULL;
    if (libpmix.Parse_cpuset_string(text, &cpuset) != PMIX_SUCCESS)
        return NULL;

    if (libpmix.server_generate_locality_string(&cpuset, &locality) == PMIX_SUCCESS && locality)
        info_take_text(rank, PMIX_LOCALITY_STRING, locality);
    add_distances(rank, &cpuset);
    libpmix.Cpuset_destruct(&cpuset);
    return locality;
}

/* The first of a locality's packages, or 0. */
static unsigned long package_of(const char *locality)
{
    const char *packages = locality ? strstr(locality, "SK") : NULL;
    return packages ? strtoul(packages + strlen("SK"), NULL, 10) : 0;
}

void locality_describe(const struct pmi_job *job, struct info_list *ranks)
{
    uint32_t *ranks_in_package = memory_new(CPUS_MAX, sizeof *ranks_in_package);
    for (uint32_t local = 0; local < job->rank_count; local++) {
        const struct cpus *cpus = binding_cpus(job->binding, local);
        unsigned long package = package_of(cpus ? add_binding(&ranks[local], cpus) : NULL);
        info_add_short(&ranks[local], PMIX_PACKAGE_RANK, ranks_in_package[package % CPUS_MAX]++);
    }
    free(ranks_in_package);
}
