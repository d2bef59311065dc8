/* The link on RDMA Unreliable Datagram queue pairs, one for each usable port. */
#ifndef OOB_LINK_UD_UD_H
#define OOB_LINK_UD_UD_H

#include "oob/link/link.h"

/* Returns 0, or an errno with a report. ENODEV means that there is simply no usable port, which
 * is worth telling only to a user who asked for UD. */
int ud_open(const struct link_options *options, struct link_host *host, struct link **link,
            struct help_report **report);

/* Describes every RDMA port and GID of this host, used or not. */
void ud_survey(const struct link_options *options, link_survey_row *row, void *context);

#endif
