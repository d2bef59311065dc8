/* An oob_error is a help report under another name. */
#ifndef OOB_ENDPOINT_ERROR_H
#define OOB_ENDPOINT_ERROR_H

#include "help/help.h"
#include "oob/oob.h"

/* Hands the report to a caller that asked for one, or else frees it. Returns `status`. */
int error_give(oob_error **error, int status, struct help_report *report);

int error_no_memory(oob_error **error);

/* For a call in a forked child. */
int error_inherited(oob_error **error);

/* The status for an errno from a link or the system. */
int error_status(int number);

#endif
