#include "runtime/client/folding.h"

#include <stdlib.h>
#include <string.h>

#include <sodium.h>

#include "runtime/hosts/fold.h"
#include "runtime/util/table.h"

#define RULE "---------------\n"

struct kept_output {
    UT_hash_handle hh;
    uint32_t rank;
    char *host;
    struct spool bytes;
    bool within_line;
    crypto_hash_sha256_state hash;
};

/* The ranks whose output is equal. */
struct group {
    UT_hash_handle hh;
    unsigned char digest[crypto_hash_sha256_BYTES];
    struct kept_output *first;
    uint32_t *ranks;
    const char **hosts;
    size_t count;
};

void folding_add(struct folding *folding, uint32_t rank, const char *host, const char *bytes,
                 size_t size)
{
    if (size == 0)
        return;

    struct kept_output *output;
    HASH_FIND(hh, folding->outputs, &rank, sizeof rank, output);
    if (!output) {
        output = memory_new(1, sizeof *output);
        output->rank = rank;
        output->host = memory_copy(host);
        crypto_hash_sha256_init(&output->hash);
        HASH_ADD(hh, folding->outputs, rank, sizeof rank, output);
    }

    spool_append(&output->bytes, bytes, size);
    crypto_hash_sha256_update(&output->hash, (const unsigned char *)bytes, size);
    output->within_line = bytes[size - 1] != '\n';
}

static int compare_ranks(const struct kept_output *one, const struct kept_output *other)
{
    return (one->rank > other->rank) - (one->rank < other->rank);
}

static int compare_names(const void *one, const void *other)
{
    return strcmp(*(const char *const *)one, *(const char *const *)other);
}

static bool has_shared_hosts(const struct folding *folding)
{
    size_t count = 0;
    const char **hosts = memory_new(HASH_COUNT(folding->outputs) + 1, sizeof *hosts);
    for (const struct kept_output *output = folding->outputs; output; output = output->hh.next)
        hosts[count++] = output->host;
    qsort((void *)hosts, count, sizeof *hosts, compare_names);

    bool shared = false;
    for (size_t i = 1; i < count; i++)
        shared |= strcmp(hosts[i - 1], hosts[i]) == 0;
    free((void *)hosts);
    return shared;
}

static void join_group(struct group **groups, struct kept_output *output)
{
    unsigned char digest[crypto_hash_sha256_BYTES];
    crypto_hash_sha256_final(&output->hash, digest);

    struct group *group;
    HASH_FIND(hh, *groups, digest, sizeof digest, group);
    if (!group) {
        group = memory_new(1, sizeof *group);
        group->first = output;
        memcpy(group->digest, digest, sizeof digest);
        HASH_ADD(hh, *groups, digest, sizeof digest, group);
    }

    group->ranks = memory_grow(group->ranks, group->count, sizeof *group->ranks);
    group->hosts = memory_grow((void *)group->hosts, group->count, sizeof *group->hosts);
    group->ranks[group->count] = output->rank;
    group->hosts[group->count++] = output->host;
}

/* As clush writes it, unless the hosts alone would not say whose output it is. */
static void put_group(const struct group *group, bool name_ranks, struct spool *spool)
{
    char *hosts = fold_names(group->hosts, group->count);
    char *ranks = fold_numbers(group->ranks, group->count);
    char *heading;
    if (name_ranks)
        heading = memory_format(RULE "%s (%s %s)\n" RULE, hosts,
                                group->count > 1 ? "ranks" : "rank", ranks);
    else if (group->count > 1)
        heading = memory_format(RULE "%s (%zu)\n" RULE, hosts, group->count);
    else
        heading = memory_format(RULE "%s\n" RULE, hosts);

    spool_append(spool, heading, strlen(heading));
    spool_move(spool, &group->first->bytes);
    if (group->first->within_line)
        spool_append(spool, "\n", 1);
    free(heading);
    free(ranks);
    free(hosts);
}

static void free_group(struct group *group)
{
    free(group->ranks);
    free((void *)group->hosts);
    free(group);
}

static void free_output(struct kept_output *output)
{
    spool_clear(&output->bytes);
    free(output->host);
    free(output);
}

void folding_finish(struct folding *folding, struct spool *spool)
{
    struct group *groups = NULL;
    HASH_SORT(folding->outputs, compare_ranks);
    for (struct kept_output *output = folding->outputs; output; output = output->hh.next)
        join_group(&groups, output);

    bool name_ranks = has_shared_hosts(folding);
    for (const struct group *group = groups; group; group = group->hh.next)
        put_group(group, name_ranks, spool);

    TABLE_CLEAR(groups, free_group);
    TABLE_CLEAR(folding->outputs, free_output);
}
