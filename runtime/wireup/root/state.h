/* What the files of root.h share. */
#ifndef RUNTIME_WIREUP_ROOT_STATE_H
#define RUNTIME_WIREUP_ROOT_STATE_H

#include "runtime/overlay/rpc.h"
#include "runtime/util/table.h"
#include "runtime/wireup/job_name.h"
#include "runtime/wireup/messages.h"
#include "runtime/wireup/rankset.h"
#include "runtime/wireup/root.h"

struct wireup_instance {
    struct ev_loop *loop;
    bool standing;
    struct wireup_root *jobs; /* by name */

    struct published *names;
    struct lookup *lookups; /* that wait */
    struct joint_fence *joint_fences;
    uint32_t joint_serial;
    struct connection *connections;
};

struct family {
    char name[JOB_NAME_SIZE];
    unsigned references; /* its jobs, and their spawns that are under way */
    uint32_t ranks;      /* that it has had in all */
    uint32_t spawns;     /* likewise */
};

struct wireup_root {
    struct wireup_root_settings settings;
    struct wireup_instance *instance;
    char name[JOB_NAME_SIZE];
    struct family *family;
    uint32_t first_global_rank;
    struct rpc *rpc;
    struct rankset dead;
    UT_hash_handle hh;

    struct fence_root *fences;
    ev_timer stall;
    double first_stall_s;
    bool clock_started;
    bool stalled;
    bool wired;

    bool warned_of_accept;
    struct process_query *process_queries;
    json_int_t process_query_count;
};

/* The other end of a request, whose job may end before the answer is ready. */
struct requester {
    struct wireup_instance *instance;
    char job[JOB_NAME_SIZE];
    struct rpc_request request;
};

/* The name of a rank's host, which lives until the end of the enclosing block. */
#define ROOT_HOST_OF(root, rank)                                                                  \
    hostnames_get(&(root)->settings.plan->names, rankmap_host(&(root)->settings.plan->map, rank), \
                  (char[HOST_NAME_SIZE]){0})

/* root.c. A report that is passed is freed. */
struct wireup_root *instance_find(const struct wireup_instance *instance, const char *name);
bool requester_read(struct requester *requester, const struct wireup_root *root,
                    const struct message *message);
void requester_respond(const struct requester *requester, const struct rpc_response *response);
void root_notice(const struct wireup_root *root, struct help_report *report);
void root_fail(const struct wireup_root *root, int status, struct help_report *report);
void family_release(struct wireup_instance *instance, struct family *family);

/* The rest have the handlers of their messages, whose context is the root, and calls that forget a
 * job that has ended. */

/* directory.c */
message_handler directory_on_request, directory_on_give_up;
void directory_forget_job(struct wireup_root *root);
void directory_forget_family(struct wireup_instance *instance, const struct family *family);

/* ports.c: lookups by which Open MPI connects and accepts, and that no job could answer. */
bool ports_refuse(struct wireup_root *root, uint32_t rank, const char *name);
bool ports_is_lone_accept(const struct wireup_root *root, const char *name);

/* children.c */
message_handler children_on_spawn;
void children_adopt(const struct wireup_spawn *spawn, struct wireup_root *child);

/* joint_fence.c */
message_handler joint_fence_on_part;
void joint_fences_note_deaths(struct wireup_root *root);
void joint_fences_forget_job(struct wireup_root *root);

/* connections.c */
message_handler connections_on_event, connections_on_died;
void connections_count(struct wireup_root *one, struct wireup_root *other, int change);
void connections_note_lost_host(struct wireup_root *root, uint32_t host);
void connections_forget_job(struct wireup_root *root);

/* queries.c */
message_handler queries_on_describe, queries_on_list_jobs, queries_on_list_processes,
    queries_on_processes, queries_on_get;
void queries_forget_job(struct wireup_root *root);

#endif
