/* Linked into oob-ping, this stands for bad memory: a payload changes after liboob checked it. */
#include <oob.h>

#include "oob/tools/ping/protocol.h"

const void *real_data(const oob_event *event) __asm__("__real_oob_event_data");
const void *spoiled_data(const oob_event *event) __asm__("__wrap_oob_event_data");

const void *spoiled_data(const oob_event *event)
{
    unsigned char *data = (unsigned char *)real_data(event);

    /* Adding, where flipping a bit twice would mend it. */
    if (oob_event_size(event) > 0 && (oob_event_tag(event) & TAG_KIND) != TAG_TALLY_REPLY)
        data[0]++;
    return data;
}
