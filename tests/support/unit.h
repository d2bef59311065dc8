/* CUnit tests that register themselves and report in TAP.
 *
 * A test program is one or more files of TEST() functions linked with libunit.la, which supplies
 * main(). Arguments select tests by name. */
#ifndef TESTS_SUPPORT_UNIT_H
#define TESTS_SUPPORT_UNIT_H

#include <stdint.h>
#include <stdlib.h>

#include <CUnit/CUnit.h>

#define TEST(name)                                                 \
    static void name(void);                                        \
    __attribute__((constructor)) static void register_##name(void) \
    {                                                              \
        unit_register(#name, name);                                \
    }                                                              \
    static void name(void)

/* Ends the test when the condition is false, in a way that static analysis can follow. */
#define REQUIRE(condition) ((condition) ? (void)0 : unit_fail(#condition, __FILE__, __LINE__))

void unit_register(const char *name, void (*test)(void));
_Noreturn void unit_fail(const char *condition, const char *file, unsigned line);

/* The seed of a property test: TEST_SEED, or 1. A failed test that asked prints how to replay. */
uint64_t unit_seed(void);

#endif
