/* Prints the table from which the default fan-out was chosen.
 *
 *     tree-fanouts [HOSTS [FENCE-BYTES-A-HOST]] */
#include <stdio.h>
#include <stdlib.h>

#include "tests/sim/tree/launch.h"

#define DEFAULT_HOSTS 16384
#define DEFAULT_FENCE_BYTES 32
#define FANOUT_MIN 4
#define FANOUT_MAX 256

int main(int count, char **arguments)
{
    long hosts = count > 1 ? strtol(arguments[1], NULL, 10) : DEFAULT_HOSTS;
    long fence_bytes = count > 2 ? strtol(arguments[2], NULL, 10) : DEFAULT_FENCE_BYTES;

    if (hosts < 1 || fence_bytes < (long)sizeof(int)) {
        (void)fprintf(stderr, "usage: %s [HOSTS [FENCE-BYTES-A-HOST, 4 or more]]\n", arguments[0]);
        return 2;
    }

    puts("| Fan-out | Start, s | Fence, ms | End, ms | Root's messages | Busiest daemon's |");
    puts("|---|---|---|---|---|---|");
    for (int fanout = FANOUT_MIN; fanout <= FANOUT_MAX; fanout *= 2) {
        struct cluster_settings settings = {
            .hosts = (int)hosts, .fanout = fanout, .seed = 1, .model = &cluster_usual_model};
        struct launch_figures figures = launch_simulate(&settings, (size_t)fence_bytes);

        if (figures.released != hosts || !figures.ended)
            return 1;
        printf("| %d | %.2f | %.0f | %.1f | %ld | %ld |\n", fanout, figures.start_s,
               figures.fence_s * 1e3, figures.end_s * 1e3, figures.root_frames,
               figures.most_frames);
    }
    return 0;
}
