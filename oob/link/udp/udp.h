/* The link on UDP, over IPv4 and IPv6: the fallback where there is no RDMA path. */
#ifndef OOB_LINK_UDP_UDP_H
#define OOB_LINK_UDP_UDP_H

#include "oob/link/link.h"

/* Returns 0, or an errno with a report. ENODEV means that no interface is usable. */
int udp_open(const struct link_options *options, struct link_host *host, struct link **link,
             struct help_report **report);

/* Describes every address of every interface of this host, used or not. */
void udp_survey(const struct link_options *options, link_survey_row *row, void *context);

#endif
