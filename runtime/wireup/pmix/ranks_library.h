/* Which libpmix the ranks use, from what their processes have mapped. */
#ifndef RUNTIME_WIREUP_PMIX_RANKS_LIBRARY_H
#define RUNTIME_WIREUP_PMIX_RANKS_LIBRARY_H

/* Its path, for free(). NULL if no process below this one has loaded one, or if the path means
 * another file here, as it may for a rank in a container. */
char *ranks_library_find(void);

#endif
