#include "oob/endpoint/error.h"

#include <errno.h>

int error_give(oob_error **error, int status, struct help_report *report)
{
    if (error)
        *error = (oob_error *)report;
    else
        help_report_free(report);
    return status;
}

int error_no_memory(oob_error **error)
{
    return error_give(error, OOB_NO_MEMORY, help_report("out-of-memory", NULL));
}

int error_inherited(oob_error **error)
{
    return error_give(error, OOB_CLOSED, help_report("endpoint-inherited", NULL));
}

int error_status(int number)
{
    if (number == ENOMEM)
        return OOB_NO_MEMORY;
    return number == ENODEV ? OOB_NO_ROUTE : OOB_SYSTEM;
}

const char *oob_status_text(int status)
{
    switch (status) {
    case OOB_OK:
        return "success";
    case OOB_AGAIN:
        return "try again later";
    case OOB_INVALID:
        return "invalid argument";
    case OOB_NO_MEMORY:
        return "out of memory";
    case OOB_TOO_LARGE:
        return "message too large";
    case OOB_CLOSED:
        return "connection closed";
    case OOB_TIMED_OUT:
        return "timed out";
    case OOB_NO_ROUTE:
        return "no route";
    case OOB_SYSTEM:
        return "system or device error";
    case OOB_PROTOCOL:
        return "protocol error";
    default:
        return "unknown status";
    }
}

const char *oob_error_text(const oob_error *error)
{
    return ((const struct help_report *)error)->text;
}

const char *oob_error_topic(const oob_error *error)
{
    return ((const struct help_report *)error)->topic;
}

void oob_error_free(oob_error *error)
{
    help_report_free((struct help_report *)error);
}
