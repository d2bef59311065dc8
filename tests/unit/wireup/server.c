/* Conversations with the PMI-1 server, as traces. */
#include <stdio.h>
#include <string.h>
#include <sys/resource.h>

#include "runtime/util/memory.h"
#include "runtime/wireup/pmi1/request.h"
#include "tests/support/unit.h"
#include "tests/unit/wireup/world.h"

static struct world *world;

static void begin(const char *layout)
{
    world = world_new(layout, 1, 1);
}

static void hears(uint32_t rank, const char *expected)
{
    const char *replies = world_read(world, rank);
    if (strcmp(replies, expected) != 0)
        printf("# rank %u heard \"%.200s\", not \"%.200s\"\n", rank, replies, expected);
    CU_ASSERT_STRING_EQUAL(replies, expected);
}

static void asks(uint32_t rank, const char *request, const char *replies)
{
    world_write(world, rank, request, strlen(request));
    world_settle(world);
    hears(rank, replies);
}

/* `words` is NULL for a job that has not failed. */
static void end(int status, const char *words)
{
    CU_ASSERT_EQUAL(world->status, status);
    CU_ASSERT(words ? world->failure && strstr(world->failure, words) : !world->failure);
    world_free(world);
}

TEST(a_rank_learns_about_its_job_and_can_start_again)
{
    begin("aab");
    asks(2, "cmd=init pmi_version=2 pmi_subversion=0\n",
         "cmd=response_to_init pmi_version=1 also=\tpmi_subversion=1 pmi_subversion=2 rc=-1\n");
    for (int life = 0; life < 2; life++) {
        asks(2, "cmd=init pmi_version=1 pmi_subversion=1\n",
             "cmd=response_to_init pmi_version=1 also=\tpmi_subversion=1 pmi_subversion=2 rc=0\n");
        asks(2, "cmd=get_maxes\n",
             "cmd=maxes kvsname_max=256 keylen_max=64 vallen_max=16384 rc=0\n");
        asks(2, "cmd=get_appnum\n", "cmd=appnum appnum=0 rc=0\n");
        asks(2, "cmd=get_universe_size\n", "cmd=universe_size size=8 rc=0\n");
        asks(2, "cmd=get key=PMI_process_mapping\n",
             "cmd=get_result rc=0 value=(vector,(0,1,2),(1,1,1))\n");
        asks(2, "cmd=finalize\n", "cmd=finalize_ack rc=0\n");
    }
    end(0, NULL);
}

TEST(a_mapping_that_does_not_fit_is_empty_but_for_mpich_which_would_abort)
{
    char layout[WORLD_RANKS_MAX + 1] = "ab";
    for (int rank = 2; rank < WORLD_RANKS_MAX; rank++)
        layout[rank] =
            (char)('a' + (rank < WORLD_HOSTS_MAX ? rank : rank * rank / 3 % WORLD_HOSTS_MAX));

    begin(layout);
    asks(0, "cmd=get key=PMI_process_mapping\n", "cmd=get_result rc=0 value=\n");
    asks(1, "cmd=get_appnum\ncmd=get key=PMI_process_mapping\n",
         "cmd=appnum appnum=0 rc=0\ncmd=get_result rc=-1 msg=not_found\n");
    end(0, NULL);
}

TEST(a_put_reaches_other_hosts_with_the_barrier_and_a_get_sends_nothing)
{
    begin("ab");
    asks(0, "cmd=put key=k value=a=b c\n", "cmd=put_result rc=0\n");
    asks(1, "cmd=get key=k\n", "cmd=get_result rc=-1 msg=not_found\n");
    asks(0, "cmd=barrier_in\n", "");
    asks(1, "cmd=barrier_in\n", "cmd=barrier_out rc=0\n");
    hears(0, "cmd=barrier_out rc=0\n");

    long frames = cluster_host(world->cluster, 1)->frames_sent;
    asks(1, "cmd=get key=k\n", "cmd=get_result rc=0 value=a=b c\n");
    CU_ASSERT_EQUAL(cluster_host(world->cluster, 1)->frames_sent, frames);
    end(0, NULL);
}

TEST(a_request_may_come_a_byte_at_a_time)
{
    begin("a");
    for (const char *byte = "cmd=get_appnum"; *byte; byte++)
        asks(0, (char[]){*byte, '\0'}, "");
    asks(0, "\ncmd=fin", "cmd=appnum appnum=0 rc=0\n");
    asks(0, "alize\n", "cmd=finalize_ack rc=0\n");
    end(0, NULL);
}

static void asks_long(const char *request, int zeros, const char *rest, const char *replies)
{
    char *line = memory_format("%s%0*d%s\n", request, zeros, 0, rest);
    asks(0, line, replies);
    free(line);
}

TEST(a_put_is_taken_up_to_its_limits_and_refused_past_them)
{
    begin("a");
    asks_long("cmd=put key=", 64, " value=v", "cmd=put_result rc=0\n");
    asks_long("cmd=put key=", 65, " value=v", "cmd=put_result rc=-1 msg=key_too_long\n");
    asks_long("cmd=put key=k value=", 16384, "", "cmd=put_result rc=0\n");
    asks_long("cmd=put key=k value=", 16385, "", "cmd=put_result rc=-1 msg=value_too_long\n");
    asks(0, "cmd=put key=oob-key value=v\n", "cmd=put_result rc=-1 msg=key_is_reserved\n");
    asks(0, "cmd=put kvsname=other key=k value=v\n", "cmd=put_result rc=-1 msg=unknown_kvsname\n");
    asks(0, "cmd=get kvsname=other key=k\n", "cmd=get_result rc=-1 msg=unknown_kvsname\n");

    char *whole = memory_format("cmd=get_result rc=0 value=%016384d\n", 0);
    asks(0, "cmd=get key=k\n", whole);
    free(whole);
    end(0, NULL);
}

TEST(a_line_is_served_up_to_its_limit_and_fails_the_job_past_it)
{
    static const char start[] = "cmd=get key=";
    int zeros = (int)(PMI1_LINE_MAX - sizeof start);

    begin("a");
    asks_long(start, zeros, "", "cmd=get_result rc=-1 msg=not_found\n");

    /* The first byte comes by itself, so that the limit falls inside a read. */
    asks(0, "c", "");
    asks_long(start + 1, zeros + 1, "", "");
    end(1, "not a PMI-1 request");
}

TEST(a_group_passes_its_barrier_alone_and_its_puts_stay_news_to_the_rest)
{
    begin("abc");
    asks(0, "cmd=put key=k value=v\n", "cmd=put_result rc=0\n");
    asks(0, "cmd=barrier_in group=0,2:7\n", "");
    asks(0, "cmd=barrier_in group=NODE:8\n", "cmd=barrier_out tag=8 rc=0\n");
    asks(2, "cmd=barrier_in group=2,0:7\n", "cmd=barrier_out tag=7 rc=0\n");
    hears(0, "cmd=barrier_out tag=7 rc=0\n");
    asks(2, "cmd=get key=k\n", "cmd=get_result rc=0 value=v\n");

    asks(0, "cmd=barrier_in group=WORLD:9\n", "");
    asks(2, "cmd=barrier_in group=WORLD:9\n", "");
    asks(1, "cmd=barrier_in group=WORLD:9\n", "cmd=barrier_out tag=9 rc=0\n");
    asks(1, "cmd=get key=k\n", "cmd=get_result rc=0 value=v\n");
    end(0, NULL);
}

TEST(a_rank_that_enters_a_barrier_twice_at_once_passes_it_once)
{
    begin("aa");
    asks(0, "cmd=barrier_in group=WORLD:7\n", "");
    asks(0, "cmd=barrier_in group=WORLD:7\n", "cmd=barrier_out tag=7 rc=-1 msg=tag_is_in_use\n");
    asks(1, "cmd=barrier_in group=WORLD:7\n", "cmd=barrier_out tag=7 rc=0\n");
    hears(0, "cmd=barrier_out tag=7 rc=0\n");
    end(0, NULL);
}

TEST(a_barrier_of_a_group_without_its_caller_fails_the_job)
{
    begin("ab");
    asks(0, "cmd=barrier_in group=1:7\n", "");
    end(1, "the line begins: cmd=barrier_in group=1:7");
}

TEST(a_name_is_published_once_for_all_hosts)
{
    begin("abc");
    asks(2, "cmd=publish_name service=s port=p#1$\n", "cmd=publish_result rc=0 info=ok\n");
    asks(1, "cmd=publish_name service=s port=q\n", "cmd=publish_result rc=-1 msg=name_is_taken\n");
    asks(0, "cmd=lookup_name service=s\n", "cmd=lookup_result rc=0 info=ok port=p#1$\n");
    asks(2, "cmd=unpublish_name service=s\n", "cmd=unpublish_result rc=0 info=ok\n");
    asks(2, "cmd=unpublish_name service=s\n", "cmd=unpublish_result rc=-1 msg=not_found\n");
    asks(0, "cmd=lookup_name service=s\n", "cmd=lookup_result rc=-1 msg=not_found\n");
    end(0, NULL);
}

static bool holds(const struct strv *list, const char *expected)
{
    char *joined = memory_copy("");
    for (size_t i = 0; i < list->count; i++) {
        char *longer = memory_format("%s<%s>", joined, list->items[i]);
        free(joined);
        joined = longer;
    }
    bool same = strcmp(joined, expected) == 0;
    free(joined);
    return same;
}

TEST(a_spawn_of_several_programs_becomes_one_plan_and_gets_one_reply)
{
    begin("ab");
    asks(1,
         "mcmd=spawn\nnprocs=2\nexecname=one\ntotspawns=2\nspawnssofar=1\narg1=x y=z \narg2=\n"
         "arg3=\xff\nargcnt=3\npreput_num=1\npreput_key_0=PARENT_ROOT_PORT_NAME\npreput_val_0=p\n"
         "info_num=2\ninfo_key_0=wdir\ninfo_val_0=below\ninfo_key_1=soft\ninfo_val_1=1\nendcmd\n",
         "");
    REQUIRE(!world->spawn);
    asks(1,
         "mcmd=spawn\nnprocs=1\nexecname=two\ntotspawns=2\nspawnssofar=2\ninfo_key_0=host\n"
         "info_val_0=b\ninfo_key_1=path\ninfo_val_1=/bin\nendcmd\ncmd=get_appnum\n",
         "");

    struct wireup_spawn *spawn = world->spawn;
    REQUIRE(spawn && spawn->rank == 1 && spawn->plan->app_count == 2);
    const struct app *apps = spawn->plan->apps;
    CU_ASSERT(holds(&apps[0].arguments, "<one><x y=z ><><\xff>") && apps[0].ranks == 2);
    CU_ASSERT(strcmp(apps[0].folder, "/folder/below") == 0 && apps[0].folder_given);
    CU_ASSERT(holds(&apps[1].arguments, "<two>") && apps[1].ranks == 1);
    CU_ASSERT(strcmp(apps[1].folder, "/folder") == 0 && strcmp(apps[1].path, "/bin") == 0);
    CU_ASSERT(holds(&spawn->hosts, "<><b>"));

    struct lineage lineage;
    lineage_decode(&lineage, spawn->lineage, spawn->lineage_size);
    CU_ASSERT_STRING_EQUAL(lineage.parent, world_job(world, 1)->name);
    CU_ASSERT(holds(&lineage.puts, "<PARENT_ROOT_PORT_NAME><p>") && lineage.parent_waits);
    CU_ASSERT_EQUAL(lineage.first_global_rank, 2);
    strv_clear(&lineage.puts);

    world->spawn = NULL;
    wireup_spawn_failed(spawn, NULL);
    asks(1, "", "cmd=spawn_result rc=-1 msg=cannot_start\ncmd=appnum appnum=0 rc=0\n");
    end(0, NULL);
}

TEST(a_spawn_of_no_processes_or_too_many_is_refused_with_a_notice)
{
    begin("a");
    asks(0, "mcmd=spawn\nnprocs=0\nexecname=a\nendcmd\n",
         "cmd=spawn_result rc=-1 msg=cannot_start\n");
    asks(0, "mcmd=spawn\nnprocs=16777217\nexecname=a\nendcmd\n",
         "cmd=spawn_result rc=-1 msg=cannot_start\n");
    REQUIRE(world->notices == 2 && !world->spawn);
    CU_ASSERT(strstr(world->notice, "--explain spawn-invalid") != NULL);
    end(0, NULL);
}

static void inits(uint32_t rank)
{
    asks(rank, "cmd=init pmi_version=1 pmi_subversion=1\n",
         "cmd=response_to_init pmi_version=1 also=\tpmi_subversion=1 pmi_subversion=2 rc=0\n");
}

static void gets_mapping(uint32_t rank)
{
    asks(rank, "cmd=get key=PMI_process_mapping\n", "cmd=get_result rc=0 value=(vector,(0,2,2))\n");
}

TEST(a_rank_that_asks_for_the_mapping_misses_one_that_left_before_init)
{
    for (uint32_t asker = 0; asker < 3; asker++) {
        begin("aabb");
        world_exit(world, 3);
        inits(asker);
        CU_ASSERT_EQUAL(world->status, 0);
        gets_mapping(asker);
        end(1, "rank 3 on n00001 ended before MPI_Init");
    }
}

TEST(a_rank_that_asks_for_the_mapping_misses_none_that_came_and_went)
{
    begin("aabb");
    for (uint32_t rank = 0; rank < 3; rank++) {
        inits(rank);
        world_exit(world, rank);
    }
    inits(3);
    gets_mapping(3);
    CU_ASSERT_EQUAL(world->times_wired, 0);
    CU_ASSERT_EQUAL(world->status, 0);

    world_exit(world, 3);
    end(1, "rank 3 on n00001 ended without MPI_Finalize");
}

TEST(a_job_on_one_host_is_wired_once_all_ranks_have_come)
{
    begin("aa");
    inits(0);
    CU_ASSERT_EQUAL(world->times_wired, 0);
    inits(1);
    CU_ASSERT_EQUAL(world->times_wired, 1);
    end(0, NULL);
}

TEST(a_stalled_barrier_is_named_only_once_all_daemons_have_joined)
{
    begin("ab");
    asks(0, "cmd=barrier_in\n", "");
    ev_run(world->loop, EVRUN_NOWAIT);
    world_settle(world);
    CU_ASSERT_EQUAL(world->notices, 0);

    wireup_root_start_clock(world->root, -1);
    ev_run(world->loop, EVRUN_NOWAIT);
    world_settle(world);
    REQUIRE(world->notices == 1);
    CU_ASSERT(strstr(world->notice, "for rank 1 on b") != NULL);
    end(0, NULL);
}

TEST(an_abort_behind_an_unanswered_barrier_counts_when_its_rank_ends)
{
    begin("ab");
    asks(1, "cmd=barrier_in\ncmd=abort exitcode=7\n", "");
    world_exit(world, 1);
    end(7, "aborted the job with code 7");
}

TEST(a_rank_whose_socket_cannot_be_made_is_reported)
{
    begin("a");
    struct wireup_settings settings = world_job(world, 0)->settings;
    settings.host = wireup_host_new(world->loop);
    settings.protocols = WIREUP_PMI1;
    struct help_report *error = NULL;
    struct wireup *wireup = wireup_new(&settings, &error);

    struct rlimit limit;
    struct wireup_rank rank;
    REQUIRE(wireup && getrlimit(RLIMIT_NOFILE, &limit) == 0);
    REQUIRE(setrlimit(RLIMIT_NOFILE, &(struct rlimit){0, limit.rlim_max}) == 0);
    bool prepared = wireup_prepare_rank(wireup, 0, 3, &rank, &error);
    REQUIRE(setrlimit(RLIMIT_NOFILE, &limit) == 0 && !prepared);

    CU_ASSERT_STRING_EQUAL(error->topic, "pmi-socket-failed");
    CU_ASSERT(strstr(error->text, "rank 0 on n00000") &&
              strstr(error->text, "Too many open files"));
    help_report_free(error);
    wireup_free(wireup);
    wireup_host_free(settings.host);
    end(0, NULL);
}

static void passes(uint32_t rank)
{
    asks(rank, "", "cmd=barrier_out rc=0\n");
}

static void begin_tolerant(const char *layout)
{
    world = world_new_tolerant(layout, 4, unit_seed());
    uint32_t size = world->plan.map.size;
    for (uint32_t rank = 0; rank < size; rank++)
        world_write(world, rank, "cmd=barrier_in\n", strlen("cmd=barrier_in\n"));
    for (uint32_t rank = 0; rank < size; rank++)
        passes(rank);
}

TEST(a_tolerant_job_passes_barriers_without_its_dead_ranks)
{
    begin_tolerant("aabc");
    asks(0, "cmd=barrier_in\n", "");
    asks(2, "cmd=barrier_in\n", "");
    world_exit(world, 3);
    asks(0, "", "");
    world_exit(world, 1);
    passes(0);
    passes(2);

    asks(0, "cmd=barrier_in\n", "");
    asks(2, "cmd=barrier_in\n", "cmd=barrier_out rc=0\n");
    CU_ASSERT_EQUAL(rankset_size(&world_job(world, 2)->dead), 2);
    end(0, NULL);
}

TEST(a_tolerant_job_passes_a_barrier_without_a_host_whose_daemon_lives)
{
    begin_tolerant("abc");
    asks(0, "cmd=put key=k value=v\ncmd=barrier_in\n", "cmd=put_result rc=0\n");
    asks(2, "cmd=barrier_in\n", "");
    wireup_root_host_lost(world->root, 1);
    passes(2);
    asks(2, "cmd=get key=k\n", "cmd=get_result rc=0 value=v\n");
    CU_ASSERT(rankset_holds(&world_job(world, 2)->dead, 1));
    end(0, NULL);
}

TEST(any_other_job_fails_when_a_barrier_needs_such_a_host_whichever_comes_first)
{
    for (int loss_first = 0; loss_first < 2; loss_first++) {
        begin("abc");
        if (loss_first)
            wireup_root_host_lost(world->root, 1);
        CU_ASSERT_EQUAL(world->status, 0);
        asks(0, "cmd=barrier_in\n", "");
        if (!loss_first)
            wireup_root_host_lost(world->root, 1);
        end(125, "lost 1 of its hosts");
    }
}
