/* A job's name: PMI-1's key-value space, PMIx's namespace, and how other jobs refer to it. */
#ifndef RUNTIME_WIREUP_JOB_NAME_H
#define RUNTIME_WIREUP_JOB_NAME_H

#include "runtime/wireup/wireup.h"

#define JOB_NAME_PREFIX "oob-"
#define JOB_NAME_DIGITS 16
#define JOB_NAME_SIZE (sizeof JOB_NAME_PREFIX + JOB_NAME_DIGITS + sizeof "@4294967295")

/* The name of a family's first job: the same on every host without a message, unlike any other
 * job's, and no clue to the key. */
void job_name_make(char name[JOB_NAME_SIZE], const unsigned char key[WIREUP_KEY_SIZE]);

/* "FAMILY@NUMBER". Open MPI 5 tells other names apart by a hash of only 16 bits. */
void job_name_of_child(char name[JOB_NAME_SIZE], const char *family, uint32_t number);

/* Whether a text, such as one from a rank, has the length and the characters of a name. */
bool job_name_is_valid(const char *text);

#endif
