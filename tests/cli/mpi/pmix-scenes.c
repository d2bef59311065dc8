/* A PMIx client for what Debian's Open MPI does not call. It plays the scene that its argument
 * names, on at least four ranks. Each rank prints "ok", or what went wrong. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include <pmix.h>

#define LARGE_SIZE (8 << 20)
#define EXPECT(condition) ((condition) ? (void)0 : give_up(#condition, __LINE__))

static pmix_proc_t self;
static uint32_t size;

static _Noreturn void give_up(const char *condition, int line)
{
    printf("rank %u, line %d: %s\n", self.rank, line, condition);
    exit(1);
}

static pmix_proc_t process(pmix_rank_t rank)
{
    pmix_proc_t other = self;
    other.rank = rank;
    return other;
}

static pmix_info_t flag(const char *key)
{
    pmix_info_t info = {.value = {.type = PMIX_BOOL, .data.flag = true}};
    snprintf(info.key, sizeof info.key, "%s", key);
    return info;
}

static pmix_value_t *get(pmix_rank_t rank, const char *key, const pmix_info_t *directive)
{
    pmix_proc_t owner = process(rank);
    pmix_value_t *value = NULL;
    EXPECT(PMIx_Get(&owner, key, directive, directive ? 1 : 0, &value) == PMIX_SUCCESS);
    return value;
}

static void put_square(void)
{
    pmix_value_t square = {.type = PMIX_UINT32, .data.uint32 = self.rank * self.rank};
    EXPECT(PMIx_Put(PMIX_GLOBAL, "square", &square) == PMIX_SUCCESS);
    EXPECT(PMIx_Commit() == PMIX_SUCCESS);
}

static void fence_all(void)
{
    EXPECT(PMIx_Fence(NULL, 0, NULL, 0) == PMIX_SUCCESS);
}

/* PMIX_IMMEDIATE forbids asking another host, so the data must have come with the fence. */
static void collect(void)
{
    pmix_info_t collecting = flag(PMIX_COLLECT_DATA);
    pmix_info_t immediate = flag(PMIX_IMMEDIATE);
    put_square();
    EXPECT(PMIx_Fence(NULL, 0, &collecting, 1) == PMIX_SUCCESS);
    for (uint32_t rank = 0; rank < size; rank++)
        EXPECT(get(rank, "square", &immediate)->data.uint32 == rank * rank);
}

static void fetch(void)
{
    put_square();
    for (uint32_t rank = 0; rank < size; rank++)
        EXPECT(get(rank, "square", NULL)->data.uint32 == rank * rank);
}

/* Larger than any socket's buffer, so that the relay has to push back. */
static void fetch_large(void)
{
    static char bytes[LARGE_SIZE];
    for (size_t i = 0; i < sizeof bytes; i++)
        bytes[i] = (char)(i * i >> 7);

    pmix_value_t large = {.type = PMIX_BYTE_OBJECT, .data.bo = {bytes, sizeof bytes}};
    if (self.rank == size - 1)
        EXPECT(PMIx_Put(PMIX_GLOBAL, "large", &large) == PMIX_SUCCESS && PMIx_Commit() == 0);
    if (self.rank == 0) {
        pmix_byte_object_t got = get(size - 1, "large", NULL)->data.bo;
        EXPECT(got.size == sizeof bytes && memcmp(got.bytes, bytes, sizeof bytes) == 0);
    }
}

/* Ranks 0 and size - 1 fence twice while the others wait elsewhere. */
static void fence_ends(void)
{
    pmix_proc_t ends[] = {process(0), process(size - 1)};
    if (self.rank != 0 && self.rank != size - 1)
        return;

    pmix_info_t collecting = flag(PMIX_COLLECT_DATA);
    pmix_info_t immediate = flag(PMIX_IMMEDIATE);
    uint32_t other = size - 1 - self.rank;
    put_square();
    EXPECT(PMIx_Fence(ends, 2, NULL, 0) == PMIX_SUCCESS);
    EXPECT(PMIx_Fence(ends, 2, &collecting, 1) == PMIX_SUCCESS);
    EXPECT(get(other, "square", &immediate)->data.uint32 == other * other);
}

/* The even and the odd ranks each make a group. Its members, and only they, share its number. */
static void make_groups(void)
{
    pmix_proc_t *members = calloc(size, sizeof *members);
    size_t count = 0;
    for (uint32_t rank = self.rank % 2; rank < size; rank += 2)
        members[count++] = process(rank);

    const char *name = self.rank % 2 ? "odd" : "even";
    pmix_info_t numbered = flag(PMIX_GROUP_ASSIGN_CONTEXT_ID);
    pmix_info_t *results = NULL;
    size_t result_count = 0;
    EXPECT(PMIx_Group_construct(name, members, count, &numbered, 1, &results, &result_count) == 0);
    free(members);

    pmix_value_t *number = NULL;
    for (size_t i = 0; i < result_count; i++)
        if (strcmp(results[i].key, PMIX_GROUP_CONTEXT_ID) == 0)
            number = &results[i].value;
    EXPECT(number && PMIx_Put(PMIX_GLOBAL, "number", number) == 0 && PMIx_Commit() == 0);

    pmix_info_t collecting = flag(PMIX_COLLECT_DATA);
    EXPECT(PMIx_Fence(NULL, 0, &collecting, 1) == PMIX_SUCCESS);
    for (uint32_t rank = 0; rank < size; rank++)
        EXPECT((get(rank, "number", NULL)->data.size == number->data.size) ==
               (rank % 2 == self.rank % 2));
    EXPECT(PMIx_Group_destruct(name, NULL, 0) == PMIX_SUCCESS);
}

static void use_names(void)
{
    pmix_info_t wait[] = {
        flag(PMIX_WAIT),
        {.key = PMIX_TIMEOUT, .value = {.type = PMIX_INT, .data.integer = 1}},
    };
    pmix_info_t answer = {.key = "answer", .value = {.type = PMIX_INT, .data.integer = 42}};

    if (self.rank == 1) {
        pmix_pdata_t never = {.key = "never"};
        EXPECT(PMIx_Lookup(&never, 1, NULL, 0) == PMIX_ERR_NOT_FOUND);
        EXPECT(PMIx_Lookup(&never, 1, wait, 2) == PMIX_ERR_TIMEOUT);
        EXPECT(PMIx_Publish(&answer, 1) == PMIX_SUCCESS);
        EXPECT(PMIx_Publish(&answer, 1) == PMIX_ERR_DUPLICATE_KEY);
    }

    pmix_pdata_t found = {.key = "answer"};
    EXPECT(PMIx_Lookup(&found, 1, wait, 1) == PMIX_SUCCESS);
    EXPECT(found.value.data.integer == 42 && found.proc.rank == 1);
}

/* As in MPI_Comm_connect, the name can be read once. */
static void publish_late(void)
{
    pmix_info_t wait[] = {
        flag(PMIX_WAIT),
        {.key = PMIX_TIMEOUT, .value = {.type = PMIX_INT, .data.integer = 1}},
    };
    pmix_info_t once[] = {
        {.key = "late", .value = {.type = PMIX_INT, .data.integer = 7}},
        {.key = PMIX_PERSISTENCE,
         .value = {.type = PMIX_PERSIST, .data.persist = PMIX_PERSIST_FIRST_READ}},
    };
    pmix_pdata_t late = {.key = "late"};
    if (self.rank != size - 1)
        return;

    EXPECT(PMIx_Lookup(&late, 1, wait, 2) == PMIX_ERR_TIMEOUT);
    EXPECT(PMIx_Publish(once, 2) == PMIX_SUCCESS);
    EXPECT(PMIx_Lookup(&late, 1, NULL, 0) == PMIX_SUCCESS && late.value.data.integer == 7);
    EXPECT(PMIx_Lookup(&late, 1, NULL, 0) == PMIX_ERR_NOT_FOUND);
}

/* As Open MPI 5 does before it gives up. */
static void explain(void)
{
    pmix_info_t text = {.key = PMIX_LOG_STDERR,
                        .value = {.type = PMIX_STRING, .data.string = (char[]){"why\nand how"}}};
    if (self.rank == size - 1) {
        EXPECT(PMIx_Log(&text, 1, NULL, 0) == PMIX_SUCCESS);
        PMIx_Abort(9, NULL, NULL, 0);
    }
}

static void expect_keys(pmix_rank_t rank, const char *const *keys)
{
    pmix_info_t optional = flag(PMIX_OPTIONAL);
    pmix_proc_t owner = process(rank);
    for (pmix_value_t *value; *keys; keys++)
        if (PMIx_Get(&owner, *keys, &optional, 1, &value) != PMIX_SUCCESS)
            give_up(*keys, (int)rank);
}

/* What the standard requires of PMIx_server_register_nspace(), on a:2,b:1,c:2. */
static void read_required_keys(void)
{
    expect_keys(PMIX_RANK_WILDCARD,
                (const char *[]){
                    PMIX_UNIV_SIZE,        PMIX_MAX_PROCS,

                    PMIX_NSPACE,           PMIX_JOBID,         PMIX_JOB_NUM_APPS, PMIX_NPROC_OFFSET,
                    PMIX_NUM_NODES,        PMIX_SERVER_NSPACE, PMIX_SERVER_RANK,  PMIX_APP_SIZE,
                    PMIX_APPLDR,           PMIX_WDIR,          PMIX_APP_ARGV,     PMIX_LOCAL_SIZE,
                    PMIX_NODE_SIZE,        PMIX_LOCALLDR,      PMIX_LOCAL_PEERS,  PMIX_LOCAL_PROCS,
                    PMIX_HOSTNAME_ALIASES, PMIX_TMPDIR,        PMIX_NSDIR,        NULL});
    EXPECT(strlen(get(PMIX_RANK_WILDCARD, PMIX_CREDENTIAL, NULL)->data.string) == 33);
    EXPECT(access(get(self.rank, PMIX_PROCDIR, NULL)->data.string, W_OK) == 0);

    static const uint32_t hosts[] = {0, 0, 1, 2, 2};
    static const uint16_t local_ranks[] = {0, 1, 0, 0, 1};
    pmix_info_t optional = flag(PMIX_OPTIONAL);
    pmix_info_t of_job = flag(PMIX_JOB_INFO); /* libpmix 4.2.2 otherwise looks in the wrong list */
    EXPECT(size == 5);
    EXPECT(get(self.rank, PMIX_PACKAGE_RANK, &optional)->data.uint16 == local_ranks[self.rank]);
    for (uint32_t rank = 0; rank < 5; rank++) {
        EXPECT(get(rank, PMIX_NODEID, &of_job)->data.uint32 == hosts[rank]);
        EXPECT(get(rank, PMIX_LOCAL_RANK, &optional)->data.uint16 == local_ranks[rank]);
        EXPECT(get(rank, PMIX_NODE_RANK, &optional)->data.uint16 == local_ranks[rank]);
        EXPECT(get(rank, PMIX_GLOBAL_RANK, &optional)->data.rank == rank);
        EXPECT(get(rank, PMIX_APP_RANK, &optional)->data.rank == rank);
        EXPECT(get(rank, PMIX_APPNUM, &optional)->data.uint32 == 0);
        EXPECT(get(rank, PMIX_REINCARNATION, &optional)->data.uint32 == 0);
        EXPECT(!get(rank, PMIX_SPAWNED, &optional)->data.flag);
    }
}

static void show_binding(void)
{
    printf("%u %s %s %u ", self.rank, get(self.rank, PMIX_CPUSET, NULL)->data.string,
           get(self.rank, PMIX_LOCALITY_STRING, NULL)->data.string,
           get(self.rank, PMIX_PACKAGE_RANK, NULL)->data.uint16);
}

static _Atomic int events_heard;

static void on_event(size_t handler, pmix_status_t code, const pmix_proc_t *source,
                     pmix_info_t attributes[], size_t count, pmix_info_t results[],
                     size_t result_count, pmix_event_notification_cbfunc_fn_t done, void *token)
{
    (void)handler, (void)code, (void)results, (void)result_count;
    for (size_t i = 0; i < count; i++)
        if (strcmp(attributes[i].key, "news") == 0 && source->rank == 0)
            events_heard += attributes[i].value.data.integer;
    done(PMIX_EVENT_ACTION_COMPLETE, NULL, 0, NULL, NULL, token);
}

/* The sum shows an event that is lost, and one that comes twice. */
static void send_events(void)
{
    pmix_status_t code = PMIX_EXTERNAL_ERR_BASE - 1;
    EXPECT(PMIx_Register_event_handler(&code, 1, NULL, 0, on_event, NULL, NULL) >= 0);
    fence_all();

    static pmix_info_t news[] = {{.key = "news", .value = {.type = PMIX_INT, .data.integer = 1}},
                                 {.key = "news", .value = {.type = PMIX_INT, .data.integer = 10}}};
    if (self.rank == 0) {
        EXPECT(PMIx_Notify_event(code, &self, PMIX_RANGE_NAMESPACE, &news[0], 1, NULL, NULL) == 0);
        EXPECT(PMIx_Notify_event(code, &self, PMIX_RANGE_SESSION, &news[1], 1, NULL, NULL) == 0);
    }
    while (self.rank > 0 && events_heard < 11)
        usleep(10000);
    fence_all();
    EXPECT(self.rank == 0 || events_heard == 11);
}

static pmix_value_t *ask(char *key)
{
    pmix_info_t job = {.key = PMIX_NSPACE,
                       .value = {.type = PMIX_STRING, .data.string = self.nspace}};
    pmix_query_t query = {.keys = (char *[]){key, NULL}, .qualifiers = &job, .nqual = 1};
    pmix_info_t *results;
    size_t count;
    EXPECT(PMIx_Query_info(&query, 1, &results, &count) == PMIX_SUCCESS && count == 1);
    return &results->value;
}

static void make_queries(void)
{
    fence_all();
    EXPECT(strcmp(ask((char[]){PMIX_QUERY_NAMESPACES})->data.string, self.nspace) == 0);
    EXPECT(ask((char[]){PMIX_QUERY_NUM_PSETS})->data.size == 0);

    const pmix_data_array_t *table = ask((char[]){PMIX_QUERY_PROC_TABLE})->data.darray;
    const pmix_proc_info_t *own = (pmix_proc_info_t *)table->array + self.rank;
    EXPECT(table->size == size && own->proc.rank == self.rank && own->pid == getpid());

    const char *host = getenv("OOB_HOST");
    EXPECT(host && strcmp(own->hostname, host) == 0 && own->state == PMIX_PROC_STATE_RUNNING);
    EXPECT(ask((char[]){PMIX_QUERY_LOCAL_PROC_TABLE})->data.darray->size ==
           get(PMIX_RANK_WILDCARD, PMIX_LOCAL_SIZE, NULL)->data.uint32);
}

/* No rank commits anything, so only the time-out ends the get. */
static void time_out(void)
{
    pmix_info_t second = {.key = PMIX_TIMEOUT, .value = {.type = PMIX_INT, .data.integer = 1}};
    pmix_proc_t last = process(size - 1);
    pmix_value_t *value;
    if (self.rank == 0)
        EXPECT(PMIx_Get(&last, "never", &second, 1, &value) == PMIX_ERR_TIMEOUT);
}

/* The last rank ends without having committed, while the first waits for its data. */
static void outlive(void)
{
    pmix_proc_t last = process(size - 1);
    pmix_value_t *value;
    fence_all();
    if (self.rank == 0)
        EXPECT(PMIx_Get(&last, "never", NULL, 0, &value) == PMIX_ERR_NOT_FOUND);
    EXPECT(PMIx_Finalize(NULL, 0) == PMIX_SUCCESS);
    puts("ok");
    exit(0);
}

/* As MPI_Comm_accept waits in Open MPI, for longer than oobrun keeps quiet about it. */
static void accept_in_vain(void)
{
    pmix_info_t wait[] = {
        flag(PMIX_WAIT),
        {.key = PMIX_TIMEOUT, .value = {.type = PMIX_INT, .data.integer = 14}},
    };
    if (self.rank == 0)
        EXPECT(PMIx_Lookup(&(pmix_pdata_t){.key = "1.0:2:connect"}, 1, wait, 2) ==
               PMIX_ERR_TIMEOUT);
}

static void withdraw_names(void)
{
    pmix_info_t pairs[] = {flag("one"), flag("two"), flag("other")};
    if (self.rank == 0)
        EXPECT(PMIx_Publish(&pairs[2], 1) == PMIX_SUCCESS);
    fence_all();
    if (self.rank != size - 1)
        return;

    EXPECT(PMIx_Publish(pairs, 3) == PMIX_ERR_DUPLICATE_KEY);
    EXPECT(PMIx_Publish(pairs, 2) == PMIX_SUCCESS);
    pmix_pdata_t wanted[] = {{.key = "one"}, {.key = "two"}, {.key = "none"}};
    EXPECT(PMIx_Lookup(wanted, 3, NULL, 0) == PMIX_ERR_PARTIAL_SUCCESS);
    EXPECT(PMIx_Lookup(wanted, 2, NULL, 0) == PMIX_SUCCESS);

    EXPECT(PMIx_Unpublish(NULL, NULL, 0) == PMIX_SUCCESS);
    EXPECT(PMIx_Lookup(wanted, 2, NULL, 0) == PMIX_ERR_NOT_FOUND);
    EXPECT(PMIx_Lookup(&(pmix_pdata_t){.key = "other"}, 1, NULL, 0) == PMIX_SUCCESS);
}

static void show_hosts(void)
{
    for (uint32_t rank = 0; self.rank == 0 && rank < size; rank++)
        printf("%s ", get(rank, PMIX_HOSTNAME, NULL)->data.string);
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*play)(void);
    } scenes[] = {
        {"collect", collect},         {"fetch", fetch},           {"large", fetch_large},
        {"ends", fence_ends},         {"groups", make_groups},    {"names", use_names},
        {"hosts", show_hosts},        {"explain", explain},       {"late", publish_late},
        {"keys", read_required_keys}, {"binding", show_binding},  {"events", send_events},
        {"queries", make_queries},    {"timeout", time_out},      {"outlive", outlive},
        {"withdraw", withdraw_names}, {"accept", accept_in_vain},
    };

    EXPECT(argc == 2 && PMIx_Init(&self, NULL, 0) == PMIX_SUCCESS);
    size = get(PMIX_RANK_WILDCARD, PMIX_JOB_SIZE, NULL)->data.uint32;

    size_t scene = 0;
    while (strcmp(scenes[scene].name, argv[1]) != 0)
        EXPECT(++scene < sizeof scenes / sizeof *scenes);
    scenes[scene].play();

    fence_all();
    EXPECT(PMIx_Finalize(NULL, 0) == PMIX_SUCCESS);
    puts("ok");
    return 0;
}
