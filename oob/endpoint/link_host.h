/* The endpoint as its links see it: it opens them, and answers what link.h lets them ask. */
#ifndef OOB_ENDPOINT_LINK_HOST_H
#define OOB_ENDPOINT_LINK_HOST_H

#include "oob/endpoint/state.h"

/* After a failure too, links_close() is due. */
int link_host_open(oob_endpoint *endpoint, oob_error **error);

#endif
