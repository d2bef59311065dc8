/* The names that files have until they are whole. A name says which process writes the file, so
 * that a later copy can remove what a killed one left. No lock is used, since on a network file
 * system one may fail, hang, or hold on one host only. */
#ifndef RUNTIME_COPY_TEMPORARY_H
#define RUNTIME_COPY_TEMPORARY_H

#define TEMPORARY_NAME_SIZE sizeof ".oob-0123456789abcdef-01234567-01234567"

/* A writer must touch its file this often, or other hosts will in time take it for dead. */
#define TEMPORARY_REFRESH_S 60.0

void temporary_choose_name(char name[TEMPORARY_NAME_SIZE]);

/* Removes this user's temporary files in a folder whose writers are gone: at once those that were
 * written from this host, and others once they have been untouched for an hour. */
void temporary_sweep(int folder);

#endif
