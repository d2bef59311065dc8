/* What the manager, the daemons and the shells say to each other on a job's channel. Each kind is
 * shown with its head. session.h has the clients' messages, stdio.h those of the streams, and
 * copy/wire.h those of files. */
#ifndef RUNTIME_MESSAGES_JOB_H
#define RUNTIME_MESSAGES_JOB_H

#include "runtime/ipc/ipc.h"
#include "runtime/messages/limits.h"
#include "runtime/messages/stdio.h"

/* From the manager to the hosts. */
#define MESSAGE_START "job.start"         /* a job_start */
#define MESSAGE_SIGNAL "job.signal"       /* {number}: pass it on to the ranks */
#define MESSAGE_INTERRUPT "job.interrupt" /* Ctrl-C: send INT, and say if a rank then ends */
#define MESSAGE_TERMINATE                                                                     \
    "job.terminate"                   /* {number, grace}: send that, unless 0, and later KILL \
                                       */
#define MESSAGE_ROLL_CALL "job.roll"  /* asks for MESSAGE_STARTED, which most jobs do without */
#define MESSAGE_INSPECT "job.inspect" /* {request, first_rank, what}: asks for that gather */
#define MESSAGE_RELEASE "job.release" /* the job has ended on every host: clean up */

/* From a host to the manager. */
#define MESSAGE_FAULT "job.fault"             /* a fault; the data is its report, if it has one */
#define MESSAGE_INTERRUPTED "job.interrupted" /* a rank did not outlast MESSAGE_INTERRUPT */
#define MESSAGE_KILLED "job.killed"           /* the grace period ran out on a process */
#define MESSAGE_WARNING "job.warning" /* {topic}: each is shown once; the data is its report */
#define MESSAGE_SHELL_LOST "job.shell-lost" /* {signalled, daemon}: who ends; the data is why */

/* Gathered from the hosts, as MESSAGE_DONE is. */
#define MESSAGE_STARTED "job.started"       /* no more ranks will be started */
#define MESSAGE_CLEAN "job.clean"           /* nothing of the job is left */
#define MESSAGE_PROCESSES "job.processes"   /* {request}; the data is a line of JSON a rank */
#define MESSAGE_STACKS "job.stacks"         /* {request}; the data is a line of JSON a stack */
#define MESSAGE_EXIT_CODES "job.exit-codes" /* for the client; the data is exit_code records */

/* From a shell to its daemon, as CHANNEL_PEER. */
#define MESSAGE_RANK_STREAMS "shell.streams" /* {rank, present}, with the daemon's ends of them */
#define MESSAGE_RANK_SAYS "shell.says"       /* {rank, droppable}; the data is whole lines */
#define MESSAGE_RANK_ENDED "shell.ended"     /* {rank} */
#define MESSAGE_RANKS_STARTED "shell.started"
#define MESSAGE_RANKS_ENDED "shell.finished"
#define MESSAGE_SHELL_LEAVING "shell.leaving" /* a signal is ending it; the data says which */
#define MESSAGE_SHELL_CLEAN "shell.clean"     /* {spent}: if so, the shell can serve no other job */

/* From the manager to the daemons, on the instance's channel. */
#define MESSAGE_FORGET "instance.forget"     /* {environment}: no more jobs will use it */
#define MESSAGE_ASK_ROOM "instance.ask-room" /* asks each for MESSAGE_ROOM */

/* From a daemon to the manager, on that channel. */
#define MESSAGE_ROOM "instance.room" /* {ranks, limit}: what its limit on descriptors allows */

/* From a daemon to a shell, on their own channel. */
#define MESSAGE_DISMISS "shell.dismiss" /* the end of the socket that follows is no death */
#define MESSAGE_SCRATCH "shell.scratch" /* the data is the scratch_names for the next job */

/* From the shell that has found it to the daemon, and from there to other shells like the above. */
#define MESSAGE_TOPOLOGY "shell.topology" /* the data is hwloc's XML */

/* What `ps` shows a shell as, and the name under which oobd becomes one. Its socket is
 * SHELL_SOCKET. */
#define SHELL_NAME "oob-shell"
#define SHELL_SOCKET 3

#define JOB_KEY_SIZE 32

/* From the signal that ends a job to KILL, unless the user says otherwise. TERM from outside is
 * most often a batch system's warning, after which programs write a checkpoint. */
#define GRACE_S 3.0
#define OUTSIDE_TERM_GRACE_S 30.0
#define GRACE_UNSAID (-1.0)

/* Big-endian. */
struct exit_code {
    uint32_t rank;
    uint32_t status;
};

/* What a job's hosts and its manager need beside the plan. */
struct job_settings {
    int protocols; /* enum wireup_protocols */
    struct stdio_settings stdio;
    struct limits limits;
    double grace_s; /* or GRACE_UNSAID */
    int max_restarts;
    bool keep_going;
    bool fault_tolerant;
    bool preloading;         /* files follow */
    bool programs_preloaded; /* and the programs are among them */
    bool copying;            /* files follow, to be kept, and no rank is started */
    bool timed;              /* the client wants to hear when all ranks have started */
    bool exit_codes;         /* and how each has ended */
    bool held;               /* the ranks start stopped, for a debugger: see debugger.h */
};

struct bytes {
    const void *data;
    size_t size;
};

/* The parts of MESSAGE_START and MESSAGE_SUBMIT that need not be text. */
enum job_part {
    JOB_PLAN,         /* from plan_encode(), without the forwarded variables */
    JOB_ENVIRONMENT,  /* see environment.h; left out if the daemons have it */
    JOB_PMIX_LIBRARY, /* a path with its NUL, or nothing */
    JOB_LINEAGE,      /* of a spawned job, for wire-up */
    JOB_KEY,          /* the ranks' key */
    JOB_PARTS
};

/* After reading, it points into the message. */
struct job_start {
    struct job_settings settings;
    struct bytes parts[JOB_PARTS];

    json_int_t id;          /* as `oob jobs` shows it */
    json_int_t family;      /* jobs of one family share a shell */
    json_int_t environment; /* the name under which the daemons keep it, or 0 */
    int restarts;           /* earlier attempts */
    bool virtual_hosts;     /* several may share a machine */

    /* Which of its slots each host gives to the job, or NULL for all. An array of runs of equal
     * hosts, each [hosts, slots on the host, slot...]. */
    json_t *shares;
    json_t *gpus; /* for each host, as in struct host_share; or NULL for all */
};

/* Sends it as `kind`, with the members of `more` in the head too. Takes that reference, or NULL. */
void job_start_send(struct channel *channel, int target, const char *kind,
                    const struct job_start *start, json_t *more);
bool job_start_read(struct job_start *start, const struct message *message);

/* A host's slots, for free(), with their number and that of all the host's. NULL if it has all. */
uint32_t *job_start_share(const struct job_start *start, int host, uint32_t *count,
                          uint32_t *total);

/* How long the ranks have after this signal, which came from outside the job. */
double job_grace_after(const struct job_settings *settings, int number);

/* ---- Small messages ---- */

/* Sends a message on the control lane, and takes the head's reference. `text` may be NULL. */
void message_send(struct channel *channel, int target, const char *kind, json_t *head,
                  const char *text);

/* The data of such a message, or NULL if it is no text. */
const char *message_text(const struct message *message);

/* A member of the head, or 0. */
json_int_t message_number(const struct message *message, const char *name);
bool message_flag(const struct message *message, const char *name);

/* Reads {number} and {number, grace}. False if either is out of range. */
bool message_signal(const struct message *message, int *number, double *grace_s);

/* Gives this host's part for the head of a MESSAGE_INSPECT. False if that is malformed. */
bool message_answer_inspection(struct channel *channel, json_t *question, const void *data,
                               size_t size);

#endif
