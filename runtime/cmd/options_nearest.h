/* What to suggest for an option that oobrun lacks: another launcher's, or a slip of the hand. */
#ifndef RUNTIME_CMD_OPTIONS_NEAREST_H
#define RUNTIME_CMD_OPTIONS_NEAREST_H

/* Takes a name without its dashes. The result is for free(), or NULL if nothing is near. */
char *options_nearest(const char *name);

#endif
