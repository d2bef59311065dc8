/* A PMIx client for what Debian's Open MPI does not call. It plays the scene that its argument
 * names, on at least four ranks. Each rank prints "ok", or what went wrong. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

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
        {"collect", collect},  {"fetch", fetch},        {"large", fetch_large},
        {"ends", fence_ends},  {"groups", make_groups}, {"names", use_names},
        {"hosts", show_hosts}, {"explain", explain},    {"late", publish_late},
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
