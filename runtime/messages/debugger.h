/* What the client and the shells say to each other for a debugger. None has a head. */
#ifndef RUNTIME_MESSAGES_DEBUGGER_H
#define RUNTIME_MESSAGES_DEBUGGER_H

/* From the client, once for a job. */
#define MESSAGE_ASK_PROCESS_TABLE "debugger.ask"

/* Gathered in answer, once a host's ranks have started. The data are as in util/fields.h: each
 * rank's number, process id, host and program. */
#define MESSAGE_PROCESS_TABLE "debugger.table"

/* From the client: the ranks that were started stopped may run. */
#define MESSAGE_RELEASE_RANKS "debugger.release"

#endif
