/* Makes text from users and peers safe to show on a terminal. Private to help/. */
#ifndef HELP_ESCAPE_H
#define HELP_ESCAPE_H

#include <stddef.h>
#include <stdio.h>

/* Writes printable UTF-8 as it is and every other byte as \xNN. Backslashes pass unchanged, so a
 * report that is quoted in another is not escaped twice. */
void help_write_escaped(FILE *stream, const char *bytes, size_t size);

#endif
