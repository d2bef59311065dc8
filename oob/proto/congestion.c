#include "oob/proto/congestion.h"

#include <sys/param.h>

#define WINDOW_FIRST 16U
#define WINDOW_MIN 2U
#define WINDOW_MAX 512U

/* At a loss rate p the window settles at GAIN_A_ROUND / (COST_A_LOSS * p). */
#define GAIN_A_ROUND 2U
#define COST_A_LOSS 2U

void congestion_start(struct congestion *congestion)
{
    *congestion = (struct congestion){.window = WINDOW_FIRST, .threshold = WINDOW_MAX};
}

void congestion_acknowledged(struct congestion *congestion, uint32_t packets, uint32_t in_flight)
{
    uint32_t gain = packets;

    if (2 * in_flight < congestion->window)
        return;
    if (congestion->window >= congestion->threshold) {
        congestion->earned += GAIN_A_ROUND * packets;
        gain = congestion->earned / congestion->window;
        congestion->earned %= congestion->window;
    }
    congestion->window = MIN(congestion->window + gain, WINDOW_MAX);
}

void congestion_lost(struct congestion *congestion, uint64_t number, uint64_t next_number)
{
    if (number >= congestion->next_round) {
        congestion->next_round = next_number;
        congestion->floor = MAX(congestion->window / 2, WINDOW_MIN);
    }
    if (congestion->window > congestion->floor)
        congestion->window -= MIN(COST_A_LOSS, congestion->window - congestion->floor);
    congestion->threshold = congestion->window;
}

void congestion_collapse(struct congestion *congestion)
{
    congestion->threshold = MAX(congestion->threshold, congestion->window);
    congestion->window = WINDOW_MIN;
}
