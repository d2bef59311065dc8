/* What the two halves of the wire-up say to each other, beside fence_messages.h. Each kind is shown
 * with its head. Jobs are named as in job_name.h, and data in a row are as in util/fields.h. */
#ifndef RUNTIME_WIREUP_MESSAGES_H
#define RUNTIME_WIREUP_MESSAGES_H

/* ---- Requests to the root, as in overlay/rpc.h ---- */

#define WIREUP_RESPONSE "wireup.response"

/* The name service: see names.h. */
#define WIREUP_NAMES "wireup.names"

/* The data are a `struct spawn_request`, and the response is the child's name. */
#define WIREUP_SPAWN "wireup.spawn"

/* {job}. The response is that job's first global rank and its plan, without the environment. */
#define WIREUP_DESCRIBE "wireup.describe"

/* The response is the name of every job of the instance. */
#define WIREUP_LIST_JOBS "wireup.list-jobs"

/* {job}. The response is the rank, process id and `enum process_state` of each of its ranks. */
#define WIREUP_LIST_PROCESSES "wireup.list-processes"

/* {job, rank}. The response is what that rank has committed. Within a job it goes straight to the
 * rank's host. */
#define WIREUP_GET "wireup.get"

/* {name, purpose, ranks: {JOB: spans}, hosts: {JOB: host}}: one shell's part of a fence over
 * several jobs, given as that host of each. The response is a serial number and all parts' data. */
#define WIREUP_JOINT_FENCE "wireup.joint-fence"

enum joint_purpose {
    JOINT_CONNECT,
    JOINT_DISCONNECT, /* Open MPI does this with a plain fence */
    JOINT_GROUP
};

/* ---- Other messages to the root ---- */

/* {request}: refuse that lookup if it still waits, so that it cannot use up a name later. */
#define WIREUP_GIVE_UP "wireup.give-up"

/* {rank} has died, in a job that tolerates faults or deals with others. */
#define WIREUP_DIED "wireup.died"

/* {own_job_only}. The data are a PMIx event, for all other shells. */
#define WIREUP_EVENT "wireup.event"

/* {number}, gathered in answer to WIREUP_ASK_PROCESSES. */
#define WIREUP_PROCESSES "wireup.processes"

enum process_state {
    PROCESS_UNSTARTED,
    PROCESS_RUNNING,
    PROCESS_SUCCEEDED,
    PROCESS_FAILED
};

/* ---- From the root to all hosts ---- */

/* These two go to each of `jobs`. A shell that has several of those heeds only the first. */

/* {jobs, job, ranks}: those ranks of that job are dead. */
#define WIREUP_DEAD "wireup.dead"

/* {jobs, job, host}, with the data of a WIREUP_EVENT from that host of that job. */
#define WIREUP_NOTIFY "wireup.notify"

/* {number} */
#define WIREUP_ASK_PROCESSES "wireup.ask-processes"

#endif
