/* The parser of PMI-1's lines. */
#include <stdio.h>
#include <string.h>

#include "runtime/wireup/pmi1/request.h"
#include "tests/support/unit.h"

/* The fields as "name:value|", or "refused". */
static void expect_fields(const char *text, const char *expected)
{
    char line[200];
    char fields[200] = "refused";
    struct pmi1_request request;

    snprintf(line, sizeof line, "%s", text);
    if (pmi1_request_parse(&request, line, strlen(line))) {
        int length = 0;
        for (size_t i = 0; i < request.count; i++)
            length += snprintf(fields + length, sizeof fields - (size_t)length, "%s:%s|",
                               request.fields[i].name, request.fields[i].value);
    }

    if (strcmp(fields, expected) != 0)
        printf("# \"%s\" gave \"%s\"\n", text, fields);
    CU_ASSERT_STRING_EQUAL(fields, expected);
}

TEST(fields_are_split_at_blanks_of_any_width)
{
    expect_fields("cmd=get kvsname=job key=a", "cmd:get|kvsname:job|key:a|");
    expect_fields(" \tcmd=get \t key=a  ", "cmd:get|key:a|");
    expect_fields("cmd=get key=", "cmd:get|key:|");
}

TEST(a_value_keeps_its_bytes)
{
    expect_fields("key=a=b=c", "key:a=b=c|");
    expect_fields("cmd=put value=a b key=c ", "cmd:put|value:a b key=c |");
    expect_fields("service=two words port=p", "service:two words|port:p|");
    expect_fields("service=a\\ port=b port=c\\", "service:a\\ port=b|port:c\\|");
}

TEST(what_is_not_a_row_of_fields_is_refused)
{
    expect_fields("", "refused");
    expect_fields("hello", "refused");
    expect_fields("=a", "refused");
    expect_fields("hello cmd=get", "refused");
    expect_fields("a=1 b=2 c=3 d=4 e=5 f=6 g=7 h=8 i=9", "refused");

    char with_zero[] = "cmd=get\0key=a";
    CU_ASSERT_FALSE(pmi1_request_parse(&(struct pmi1_request){0}, with_zero, sizeof with_zero - 1));
}

TEST(a_number_is_all_of_its_text)
{
    long number = 0;
    CU_ASSERT(pmi1_parse_number("-256", &number) && number == -256);
    CU_ASSERT_FALSE(pmi1_parse_number("", &number));
    CU_ASSERT_FALSE(pmi1_parse_number("7x", &number));
    CU_ASSERT_FALSE(pmi1_parse_number("99999999999999999999", &number));
    CU_ASSERT_EQUAL(number, -256);
}

/* 0 if the list is refused. */
static uint32_t count_ranks(const char *list)
{
    struct rankset ranks = {0};
    uint32_t count = pmi1_parse_ranks(&ranks, list, strlen(list), 8) ? rankset_size(&ranks) : 0;
    rankset_clear(&ranks);
    return count;
}

TEST(a_list_holds_only_ranks_of_the_job)
{
    CU_ASSERT_EQUAL(count_ranks("4,0,7,4"), 3);
    CU_ASSERT_EQUAL(count_ranks(""), 0);
    CU_ASSERT_EQUAL(count_ranks("1,"), 0);
    CU_ASSERT_EQUAL(count_ranks("1;2"), 0);
    CU_ASSERT_EQUAL(count_ranks("8"), 0);
    CU_ASSERT_EQUAL(count_ranks("-1"), 0);
}
