#include "runtime/cmd/options_nearest.h"

#include <stdint.h>
#include <string.h>

#include "runtime/cmd/options_table.h"
#include "runtime/util/memory.h"

#define SPELLING_LENGTH_MAX 32

/* Options of Hydra and Open MPI that we lack, by what serves their purpose best. */
static const struct {
    const char *spellings;
    const char *nearest;
} substitutes[] = {
    {"--display-map --display-allocation --display-devel-map --display", "--dry-run"},
    {"-rf --rankfile --rank-by --ppr --npersocket --bycore", "--map-by"},
    {"--cpu-set --cpu-list --use-hwthread-cpus --bind-to-core --bind-to-socket -binding -membind",
     "--bind-to"},
    {"--display-topo", "--report-bindings"},
    {"--prefix --launch-agent", "--daemon"},
    {"-outfile-pattern -errfile-pattern -outfile -errfile --output", "--output-dir"},
    {"-prepend-pattern --timestamp-output --xml", "--tag-output"},
    {"-v --verbose -profile --show-progress", "--timing"},
    {"-print-all-exitcodes --enable-recovery --continuous", "--keep-going"},
    {"--default-hostfile --nolocal -skip-launch-node", "--hostfile"},
    {"-am -tune --prtemca --pmixmca", "--mca"},
    {"-localhost", "--iface"},
    {"-rmk", "--launcher"},
    {"-pmi-port", "--pmi"},
    {"-info", "--version"},
    {"--report-state-on-timeout --get-stack-traces", "--timeout"},
    {"--set-cwd-to-session-dir", "--preload"},
    {"--merge-stderr-to-stdout", "the shell's 2>&1"},
    {"-enable-x", "-x DISPLAY"},
    {"-configfile --app", "a colon between programs"},
};

static size_t least(size_t a, size_t b)
{
    return a < b ? a : b;
}

/* Levenshtein's distance, with the end of our spelling cheap to leave off, so that an abbreviation
 * finds its option. */
static size_t distance(const char *typed, size_t typed_length, const char *ours, size_t length)
{
    size_t row[SPELLING_LENGTH_MAX + 1];
    size_t best = SIZE_MAX;

    length = least(length, SPELLING_LENGTH_MAX);
    for (size_t j = 0; j <= length; j++)
        row[j] = j;

    for (size_t i = 0; i < typed_length; i++) {
        size_t diagonal = row[0]++;

        for (size_t j = 1; j <= length; j++) {
            size_t changed = diagonal + (typed[i] != ours[j - 1]);

            diagonal = row[j];
            row[j] = least(changed, least(row[j], row[j - 1]) + 1);
        }
    }

    for (size_t j = 0; j <= length; j++)
        best = least(best, row[j] * SPELLING_LENGTH_MAX + length - j);
    return best;
}

char *options_nearest(const char *name)
{
    size_t length = strlen(name);
    const char *best = "";
    size_t best_distance = SIZE_MAX;

    for (size_t i = 0; i < sizeof substitutes / sizeof *substitutes; i++) {
        if (spellings_hold(substitutes[i].spellings, name, length))
            return memory_copy(substitutes[i].nearest);
    }

    for (size_t i = 0; options_entry(i); i++) {
        const char *spelling = options_entry(i)->spellings;

        for (size_t size; (size = spellings_next(&spelling)) > 0; spelling += size) {
            size_t dashes = strspn(spelling, "-");
            size_t apart = distance(name, length, spelling + dashes, size - dashes);

            if (apart < best_distance) {
                best = spelling;
                best_distance = apart;
            }
        }
    }

    /* With more than a third of its letters wrong, it is another word and not a slip. */
    if (best_distance / SPELLING_LENGTH_MAX > length / 3)
        return NULL;
    return memory_check(strndup(best, strcspn(best, " ")));
}
