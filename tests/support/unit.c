#include "tests/support/unit.h"

#include <inttypes.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>

static CU_pSuite suite;
static bool seed_was_used;

void unit_register(const char *name, void (*test)(void))
{
    if (!suite && CU_initialize_registry() == CUE_SUCCESS)
        suite = CU_add_suite("unit", NULL, NULL);
    if (!suite || !CU_add_test(suite, name, test))
        abort();
}

void unit_fail(const char *condition, const char *file, unsigned line)
{
    CU_assertImplementation(CU_FALSE, line, condition, file, "", CU_TRUE);
    abort();
}

uint64_t unit_seed(void)
{
    const char *text = getenv("TEST_SEED");

    seed_was_used = true;
    return text ? strtoull(text, NULL, 0) : 1;
}

static bool is_selected(const char *name, int argc, char **argv)
{
    for (int i = 1; i < argc; i++)
        if (strcmp(argv[i], name) == 0)
            return true;
    return argc == 1;
}

static bool run_test(CU_pTest test, unsigned number, const char *program)
{
    seed_was_used = false;
    CU_run_test(suite, test);

    CU_pFailureRecord failures = CU_get_failure_list();
    printf("%s %u - %s\n", failures ? "not ok" : "ok", number, test->pName);
    for (CU_pFailureRecord failure = failures; failure; failure = failure->pNext)
        printf("# %s:%u: %s\n", failure->strFileName, failure->uiLineNumber, failure->strCondition);
    if (failures && seed_was_used)
        printf("# replay: TEST_SEED=%" PRIu64 " %s %s\n", unit_seed(), program, test->pName);
    return !failures;
}

int main(int argc, char **argv)
{
    unsigned count = 0;
    bool passed = true;

    setvbuf(stdout, NULL, _IOLBF, 0);
    for (CU_pTest test = suite->pTest; test; test = test->pNext)
        if (is_selected(test->pName, argc, argv))
            passed &= run_test(test, ++count, argv[0]);
    printf("1..%u\n", count);

    bool all_found = count >= (unsigned)argc - 1;
    if (!all_found)
        printf("# not every argument names a test\n");

    CU_cleanup_registry();
    return passed && all_found ? EXIT_SUCCESS : EXIT_FAILURE;
}
