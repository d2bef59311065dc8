/* What a daemon needs in order to join, which it reads as one line on its standard input.
 *
 * Every version must keep that line JSON with a "version", so that a mismatch can be told. */
#ifndef RUNTIME_BOOTSTRAP_BOOTSTRAP_INFO_H
#define RUNTIME_BOOTSTRAP_BOOTSTRAP_INFO_H

#include <stdbool.h>

#include <jansson.h>

#include "runtime/bootstrap/note.h"

#define BOOTSTRAP_KEY_SIZE 32

struct bootstrap_info {
    unsigned char key[BOOTSTRAP_KEY_SIZE]; /* with a `key_server`, only the server's public key */
    const char *key_server;                /* NULL, or where to ask for the job's key */
    const char *address;                   /* of the node that launched the daemon */
    const char *host;                      /* NULL under Slurm, where all share one line */
    const char *root;                      /* NULL, or where to turn if that node is lost */
    int number;                            /* of the host, for the root */
    int attempt;
    int timeout_ms;     /* for an answer from either address */
    bool may_tunnel;    /* if none comes, the daemon's standard input and output can carry frames */
    bool tunnel_likely; /* other daemons have needed one */
    json_t *options;    /* liboob's, by name */
    json_t *source;     /* of a line that was read: holds all the above */
};

/* The line, for bootstrap_line_free(), which wipes it. */
char *bootstrap_info_format(const struct bootstrap_info *info);
void bootstrap_line_free(char *line);

/* Waits for the line. On failure it has printed a report, or a note for the launching node. */
bool bootstrap_info_read(int descriptor, struct bootstrap_info *info);

/* Wipes the key, and frees `source`. */
void bootstrap_info_clear(struct bootstrap_info *info);

#endif
