/* The daemons that the root starts through Slurm: the sruns, their deadline, and each node's claim
 * to the job's key. */
#ifndef RUNTIME_BOOTSTRAP_SRUN_H
#define RUNTIME_BOOTSTRAP_SRUN_H

#include <stdbool.h>
#include <sys/types.h>

#include <ev.h>

#include "runtime/bootstrap/launch_config.h"
#include "runtime/bootstrap/transport.h"

struct srun;

/* All are called from the loop. */
struct srun_events {
    void (*failed)(void *context, const char *node, enum loss_reason reason, const char *cause);
    void (*claimed_twice)(void *context, const char *node);
    void (*exited)(void *context); /* one of the sruns */
};

/* All is borrowed. */
struct srun_settings {
    struct ev_loop *loop;
    const struct launch_config *config;
    const struct bootstrap_info *info;
    const struct transport *transport;
    const struct srun_events *events;
    void *context;
};

struct srun *srun_new(const struct srun_settings *settings);

/* Starts a daemon on each node, none of which has been named before. */
void srun_launch(struct srun *srun, const struct strv *nodes);

void srun_note_joined(struct srun *srun, const char *name);

bool srun_is_running(const struct srun *srun);
bool srun_owns(const struct srun *srun, pid_t process);

/* Cuts the lifelines. No more failures are told. */
void srun_release(struct srun *srun);

/* After srun_release(): kills the sruns that still run by then. */
void srun_kill_after(struct srun *srun, double seconds);

void srun_free(struct srun *srun);

#endif
