#include "runtime/wireup/job_name.h"

#include <stdio.h>
#include <string.h>

#include <sodium.h>

void job_name_make(char name[JOB_NAME_SIZE], const unsigned char key[WIREUP_KEY_SIZE])
{
    static const unsigned char purpose[] = "job name";
    unsigned char digest[crypto_generichash_BYTES_MIN];
    crypto_generichash(digest, sizeof digest, purpose, sizeof purpose, key, WIREUP_KEY_SIZE);
    sodium_bin2hex(stpcpy(name, JOB_NAME_PREFIX), JOB_NAME_DIGITS + 1, digest, JOB_NAME_DIGITS / 2);
}

void job_name_of_child(char name[JOB_NAME_SIZE], const char *family, uint32_t number)
{
    snprintf(name, JOB_NAME_SIZE, "%.*s@%u", (int)strlen(JOB_NAME_PREFIX) + JOB_NAME_DIGITS, family,
             number);
}

bool job_name_is_valid(const char *text)
{
    size_t length = strlen(text);
    return length > 0 && length < JOB_NAME_SIZE &&
           strspn(text, JOB_NAME_PREFIX "0123456789abcdef@") == length;
}
