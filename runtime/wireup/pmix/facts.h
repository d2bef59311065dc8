/* What libpmix is told about this server and about the job, as its lists of attributes. */
#ifndef RUNTIME_WIREUP_PMIX_FACTS_H
#define RUNTIME_WIREUP_PMIX_FACTS_H

#include "runtime/wireup/pmix/library.h"

/* Each gives an array of pmix_info_t, for Data_array_destruct(). `folder` is for temporary files.
 */
pmix_data_array_t facts_of_server(const struct library *library, const struct service *service,
                                  const char *folder);
pmix_data_array_t facts_of_job(const struct library *library, const struct service *service,
                               const char *folder);

#endif
