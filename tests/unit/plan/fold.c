#include <string.h>

#include "runtime/hosts/fold.h"
#include "runtime/hosts/hostline.h"
#include "runtime/util/memory.h"
#include "tests/support/random.h"
#include "tests/unit/plan/fixture.h"

#define FOLD(...)                                  \
    fold_names((const char *const[]){__VA_ARGS__}, \
               sizeof(const char *[]){__VA_ARGS__} / sizeof(char *))

TEST(names_fold_into_ranges)
{
    expect_new_text(fold_names(NULL, 0), "");
    expect_new_text(FOLD("n1"), "n1");
    expect_new_text(FOLD("n03", "n07", "login", "n01", "n02", "n01"), "login,n[01-03,07]");
    expect_new_text(FOLD("n10", "n9", "n8"), "n[8-10]");
    expect_new_text(FOLD("n9", "n010", "n"), "n,n[9,010]");
    expect_new_text(FOLD("r1n1-ib", "r1n2-ib", "r2n1-ib"), "r1n[1-2]-ib,r2n1-ib");
    expect_new_text(FOLD("fd00::1", "fd00::2"), "fd00::1,fd00::2");
}

TEST(numbers_fold_into_ranges)
{
    expect_new_text(fold_numbers(NULL, 0), "");
    expect_new_text(fold_numbers((uint32_t[]){7, 1, 0, 2, 2, 3, UINT32_MAX}, 7),
                    "0-3,7,4294967295");
}

TEST(folded_names_read_back_as_the_same_hosts)
{
    uint64_t random = unit_seed();

    for (int trial = 0; trial < 300; trial++) {
        struct strv names = {0};
        struct hostlist read = {0};
        struct help_report *error = NULL;
        struct host_reader reader = {.list = &read, .error = &error, .source = "folded"};

        for (uint64_t i = random_between(&random, 1, 200); i > 0; i--) {
            int width = (int)random_between(&random, 1, 3);
            int number = (int)random_between(&random, 0, 110);

            strv_take(&names, memory_format("n%0*d%s", width, number, i % 4 ? "" : "-ib"));
        }

        char *folded = fold_names((const char *const *)names.items, names.count);

        REQUIRE(hostline_read(&reader, folded));
        CU_ASSERT_EQUAL(reader.slots, read.count);
        for (size_t i = 0; i < names.count; i++) {
            uint32_t number = hostlist_find(&read, names.items[i]);

            REQUIRE(number != HOST_NONE);
            read.hosts[number].slots = 0;
        }
        for (uint32_t i = 0; i < read.count; i++)
            CU_ASSERT_EQUAL(read.hosts[i].slots, 0);

        free(folded);
        hostlist_clear(&read);
        strv_clear(&names);
    }
}
