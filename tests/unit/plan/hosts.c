/* Host lists: the dialects, their mistakes, the limits and the batch systems. */
#include <string.h>
#include <sys/utsname.h>

#include "runtime/hosts/hostfile.h"
#include "runtime/hosts/local.h"
#include "runtime/util/memory.h"
#include "tests/unit/plan/fixture.h"

/* The hosts of a file as "USER@NAME*SLOTS<MAX#PORT", or else the report. */
static char *read_bytes(const char *bytes, size_t size)
{
    struct hostlist list = {0};
    struct help_report *error = NULL;
    struct host_reader reader = {.list = &list, .error = &error, .source = "hosts"};
    FILE *input = memory_check(fmemopen((void *)bytes, size, "r"));
    bool valid = hostfile_read_stream(&reader, input);
    char *text;
    FILE *stream = memory_check(open_memstream(&text, &size));

    for (uint32_t i = 0; valid && i < list.count; i++) {
        const struct host *host = &list.hosts[i];

        fprintf(stream, "%s%s%s%s*%u", i ? " " : "", host->user ? host->user : "",
                host->user ? "@" : "", host->name, host->slots);
        if (host->max_slots)
            fprintf(stream, "<%u", host->max_slots);
        if (host->port)
            fprintf(stream, "#%u", host->port);
    }
    if (!valid) {
        fputs(error->text, stream);
        help_report_free(error);
    }

    memory_close(stream);
    (void)fclose(input);
    hostlist_clear(&list);
    return text;
}

static void expect_file(const char *file, const char *hosts)
{
    expect_new_text(read_bytes(file, strlen(file)), hosts);
}

static void expect_mistake(const char *file, const char *words)
{
    char *text = read_bytes(file, strlen(file));

    if (!strstr(text, "More: ") || !strstr(text, words))
        expect_text(text, words);
    free(text);
}

TEST(every_dialect_is_read)
{
    expect_file("a slots=2 max_slots=4\nu@b\nc port=2222\n", "a*2<4 u@b*1 c*1#2222");
    expect_file("a max-slots=3\nb count=2 username=u\nc cpu=4\n", "a*3<3 u@b*2 c*4");
    expect_file("a:2\nb:3 user=u\n", "a*2 u@b*3");
    expect_file("a 4\nb 2\n", "a*4 b*2");
    expect_file("a\nb\na\na\n", "a*3 b*1");
    expect_file("a:2,b:2\n", "a*2 b*2");
    expect_file("a.example.org\na\n10.0.0.1:2\n", "a.example.org*1 a*1 10.0.0.1*2");
    expect_file("fd00::2 slots=2\n[fd00::3]:2\nfd00::4:2\nu@[::1]\nfe80::1%ib0 3\nfd00:: 5\n",
                "fd00::2*2 fd00::3*2 fd00::4:2*1 u@::1*1 fe80::1%ib0*3 fd00::*5");
}

TEST(ranges_keep_their_padding)
{
    expect_file("n[01-03,7]", "n01*1 n02*1 n03*1 n7*1");
    expect_file("n[9-10],m[099-100]:2", "n9*1 n10*1 m099*2 m100*2");
    expect_file("r[1-2]n[1-2]-ib", "r1n1-ib*1 r1n2-ib*1 r2n1-ib*1 r2n2-ib*1");
    expect_file("n[00-1]", "n00*1 n01*1");
    expect_file("n[1,1,2] slots=2", "n1*4 n2*2");
    expect_file("u@10.0.0.[1-2]:3", "u@10.0.0.1*3 u@10.0.0.2*3");
}

TEST(ranges_that_overlap_add_up_host_by_host)
{
    expect_file("n[8-11]\nn[9-12]:2\nn[8,10-11]", "n8*2 n9*3 n10*4 n11*4 n12*2");
    expect_file("n[1-2],m3\nu@n[1-3]", "u@n1*2 u@n2*2 m3*1 u@n3*1");
    expect_file("n[09-10]\nn[9-10]\nn[098-101]", "n09*1 n10*2 n9*1 n098*1 n099*1 n100*1 n101*1");
    expect_mistake("n1\nu@n2\nv@n[1-2]", "another user");
}

TEST(the_way_a_file_was_saved_changes_nothing)
{
    static const char *const files[] = {
        "a:2\nb:1",
        "a:2\r\nb:1\r\n",
        "a:2\rb:1\r",
        "\357\273\277a:2\n\357\273\277b\n",
        "# the rack, \xe9t\xe9\n\n  a\t2  # big\n\t\nb#small\n\n",
        "a slots = 2\nb SLOTS= 1\n",
        "a : 2 ,\n b: 1,\n",
    };

    for (size_t i = 0; i < sizeof files / sizeof *files; i++)
        expect_file(files[i], "a*2 b*1");
    expect_file("n[ 1 - 2, 4 ]", "n1*1 n2*1 n4*1");
}

TEST(repeats_add_up_and_keep_their_limit)
{
    expect_file("a slots=2 max_slots=4\na slots=1 max_slots=2\n", "a*3<6");
    expect_file("a slots=2 max_slots=4\nu@a port=22\n", "u@a*3<5#22");
}

TEST(a_mistake_names_file_line_and_word)
{
    expect_mistake("a\r\n\r\nb slot=2\r\n", "hosts, line 3: cannot make sense of \"slot=2\"");
    expect_mistake("a b\n", "\"b\"");
    expect_mistake("a:two\n", "\"a:two\"");
    expect_mistake("a:\n", "whole number");
    expect_mistake("a:-1\n", "whole number");
    expect_mistake("a slots=2.5\n", "whole number");
    expect_mistake("a:2 slots=3\n", "twice");
    expect_mistake("a,4\n", "\"4\"");
    expect_mistake("a port=65536\n", "65535");
    expect_mistake("a slots=3 max_slots=2\n", "below");
    expect_mistake("u@a\nv@a\n", "line 2");
    expect_mistake("n[3-1]\n", "low to high");
    expect_mistake("n[1-3\n", "Brackets");
    expect_mistake("n[]\n", "Brackets");
    expect_mistake("n[1 2]\n", "\"2]\"");
    expect_mistake("n[[1]]\n", "Brackets");
    expect_mistake(":2\n", "\":2\"");
}

TEST(utf16_is_named_as_the_cause)
{
    static const char file[] = "\377\376a\0\n";
    char *text = read_bytes(file, sizeof file);

    CU_ASSERT_PTR_NOT_NULL(strstr(text, "UTF-16"));
    free(text);
}

TEST(a_name_is_never_shell_or_an_option)
{
    static const char *const names[] = {
        "-oX", "u@-a", "-u@a", "a;b", "$(a)", "`a`", "a|b",   "a&",         "a>b",   "'a'",
        "a*",  "~a",   "..",   "a/b", "a\\",  "a%h", "a\033", "fe80::1%$a", "u@v@a", "a user=-u",
    };

    for (size_t i = 0; i < sizeof names / sizeof *names; i++)
        expect_mistake(names[i], "line 1");
}

TEST(the_longest_name_is_255_bytes)
{
    char *longest = memory_format("%0*d", 255, 0);

    longest[0] = 'n';
    CU_ASSERT(host_word_is_safe(longest));

    char *longer = memory_format("%.254s[9-10]", longest);

    expect_mistake(longer, "255");
    free(longer);
    free(longest);
}

TEST(lists_past_the_limits_are_refused)
{
    expect_mistake("n[1-262145]", "262144 hosts");
    expect_mistake("n[0-999999999999999999]m[0-999999999999999999]", "262144 hosts");
    expect_mistake("a[1-65536]b[1-65536]", "262144 hosts");
    expect_mistake("a\nn[1-262144]", "line 2");
    expect_mistake("n[1-262144]:65", "16777216 slots");
    expect_mistake("a:99999999999999999999999", "16777216 slots");
    expect_refusal("-H n[1-1000] -N 16778 x", NULL, "job-too-large", "16778000 ranks");
    expect_refusal("-n 16777216 x : -n 1 y", NULL, "job-too-large", "16777217 ranks");
}

TEST(slurm_gives_hosts_and_slots)
{
    char *nodes = "SLURM_JOB_NODELIST=n[1-2],m";

    expect_hosts("x", VARIABLES(nodes, "SLURM_TASKS_PER_NODE=2(x2),1"), "n1 n1 n2 n2 m");
    expect_hosts("x", VARIABLES(nodes), "n1 n2 m");
    expect_hosts("-H m x", VARIABLES(nodes), "m");
    expect_refusal("x", VARIABLES(nodes, "SLURM_TASKS_PER_NODE=2(x2)"), "host-list-invalid",
                   "SLURM_TASKS_PER_NODE");
    expect_refusal("x", VARIABLES(nodes, "SLURM_TASKS_PER_NODE=2(x4)"), "host-list-invalid",
                   "each host");
    expect_refusal("x", VARIABLES(nodes, "SLURM_TASKS_PER_NODE=2(x"), "host-list-invalid", "2(x3)");
}

TEST(lsf_gives_hosts_and_slots)
{
    expect_hosts("x", VARIABLES("LSB_MCPU_HOSTS=a 2 b 1 a 1 "), "a a a b");
    expect_refusal("x", VARIABLES("LSB_MCPU_HOSTS=a 2 b"), "host-list-invalid", "\"b\"");
}

TEST(without_a_list_the_job_runs_here)
{
    struct utsname system;

    REQUIRE(uname(&system) == 0);
    expect_hosts("x", VARIABLES("SLURM_JOB_NODELIST="), system.nodename);

    CU_ASSERT(host_is_local(system.nodename));
    CU_ASSERT(host_is_local("localhost") && host_is_local("127.0.1.1") && host_is_local("::1"));
    CU_ASSERT(!host_is_local("localhost2") && !host_is_local("192.0.2.1"));
}
