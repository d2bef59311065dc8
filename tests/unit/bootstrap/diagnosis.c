#include <sys/wait.h>

#include "runtime/bootstrap/diagnosis.h"
#include "tests/support/unit.h"

#define SSH_FAILED W_EXITCODE(255, 0)

TEST(a_refused_login_is_not_tried_again)
{
    static const char *const refusals[] = {
        "root@n1: Permission denied (publickey).",
        "Received disconnect from 10.0.0.1 port 22:2: Too many authentication failures",
        "Access denied by pam_slurm_adopt: you have no active jobs on this node",
        "Connection closed by 10.0.0.1 port 22",
        "Host key verification failed.",
    };

    for (size_t index = 0; index < sizeof refusals / sizeof *refusals; index++)
        CU_ASSERT_FALSE(diagnosis_is_transient(SSH_FAILED, refusals[index]));
}

TEST(a_connection_that_a_busy_server_drops_is)
{
    CU_ASSERT(diagnosis_is_transient(SSH_FAILED,
                                     "kex_exchange_identification: Connection closed by remote "
                                     "host\nConnection closed by 10.0.0.1 port 22"));
    CU_ASSERT(diagnosis_is_transient(SSH_FAILED, "Connection reset by 10.0.0.1 port 22"));
    CU_ASSERT_FALSE(diagnosis_is_transient(W_EXITCODE(1, 0), ""));
}
