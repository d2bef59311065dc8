/* oob-ping's command line. */
#ifndef OOB_TOOLS_PING_OPTIONS_H
#define OOB_TOOLS_PING_OPTIONS_H

#include <stdbool.h>
#include <stdint.h>

#include <oob.h>

enum ping_mode {
    PING_ECHO,
    PING_STREAM,
    PING_SWEEP,
    PING_ROUTES,
    PING_SERVE,
    PING_FABRIC
};

struct ping_options {
    enum ping_mode mode;
    oob_config *config;
    char *target;         /* as oob_connect() takes it; NULL when serving or in a job */
    const char *key_file; /* NULL for the default */
    uint64_t count;       /* UINT64_MAX for no limit */
    size_t size;
    size_t sample; /* partners of each rank in a job */
    double interval_seconds;
    double deadline_seconds; /* INFINITY for none */
    double timeout_seconds;
    bool timeout_given; /* then it is waited out, whatever the network says */
    bool encrypt;
    bool json;
    bool poll;
    bool quiet;
    bool preregister;
};

/* Exits on a mistake, and after --help or --version. */
void ping_options_parse(struct ping_options *options, int argc, char **argv);
void ping_options_free(struct ping_options *options);

/* Adds `port` to a host that has none; other text is copied unchanged. For free(). */
char *ping_complete_target(const char *text, unsigned port);

#endif
