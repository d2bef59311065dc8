/* The planner against a model that knows nothing but single bytes. */
#include "oob/link/ud/planner.h"

#include <sys/mman.h>

#include "tests/support/random.h"
#include "tests/unit/ud/station.h"

#define STAGING_KEY 1
#define FIRST_SPAN_KEY 2
#define ELEMENTS_MAX 8
#define HEAD_MAX 40
#define PIECES_MAX 64
#define SMALL_BYTES 7 /* in the layouts of which every one is tried */
#define NOT_REGISTERED 0

struct trial {
    struct link_train train;
    struct ud_limits limits;
    struct ud_span spans[PIECES_MAX];
    size_t span_count;
};

/* What the model knows of a byte. */
struct byte {
    const uint8_t *address;
    uint32_t key;
};

static uint8_t heads[LINK_TRAIN_BYTES_MAX];

static struct byte model_byte(const struct trial *trial, size_t index)
{
    const struct iovec *piece = trial->train.pieces;
    size_t offset = trial->train.offset + index;
    struct byte byte = {.key = NOT_REGISTERED};

    for (; offset >= piece->iov_len; piece++)
        offset -= piece->iov_len;
    byte.address = (const uint8_t *)piece->iov_base + offset;

    for (size_t i = 0; i < trial->span_count; i++)
        if (index >= trial->spans[i].start && index < trial->spans[i].end)
            byte.key = trial->spans[i].key;
    return byte;
}

/* The elements that a datagram needs if no registered byte is copied. */
static int model_elements(const struct trial *trial, size_t first, size_t size)
{
    struct byte previous = {.key = NOT_REGISTERED};
    int count = trial->train.head_size > 0;

    for (size_t i = 0; i < size; i++) {
        struct byte byte = model_byte(trial, first + i);

        count += count == 0 || byte.key != previous.key ||
                 (byte.key != NOT_REGISTERED && byte.address != previous.address + 1);
        previous = byte;
    }
    return count;
}

/* Reads a request as a device would. Returns how many bytes it takes from where they lie. */
static size_t check_bytes(const struct trial *trial, const struct ibv_send_wr *request,
                          const uint8_t *head, size_t first, size_t size, bool may_copy)
{
    size_t head_size = trial->train.head_size;
    size_t gathered = 0;
    size_t at = 0;

    for (int i = 0; i < request->num_sge; i++) {
        const struct ibv_sge *element = &request->sg_list[i];
        const uint8_t *address = (const uint8_t *)(uintptr_t)element->addr;

        REQUIRE(element->length > 0 && at + element->length <= head_size + size);
        for (const uint8_t *end = address + element->length; address < end; address++, at++) {
            struct byte byte = at < head_size ? (struct byte){head + at, NOT_REGISTERED}
                                              : model_byte(trial, first + at - head_size);

            REQUIRE(*address == *byte.address);
            if (element->lkey == STAGING_KEY)
                REQUIRE(may_copy || byte.key == NOT_REGISTERED);
            else
                REQUIRE(address == byte.address && element->lkey == byte.key && ++gathered);
        }
    }

    REQUIRE(at == head_size + size);
    return gathered;
}

static void check(const struct trial *trial)
{
    const struct link_train *train = &trial->train;
    struct ud_planner planner = ud_planner_start(train, trial->spans, trial->span_count);
    size_t stride = train->mtu - train->head_size;
    size_t gathered = 0;

    for (size_t i = 0; i < link_train_count(train); i++) {
        uint8_t staging[UD_MTU_MAX];
        struct ibv_sge elements[ELEMENTS_MAX];
        struct ibv_send_wr request = {.sg_list = elements};
        size_t size = MIN(stride, train->length - i * stride);
        bool is_inline = train->head_size + size <= trial->limits.inline_bytes;
        int needed = model_elements(trial, i * stride, size);
        bool may_copy = is_inline || needed > trial->limits.elements;

        REQUIRE(!ud_planner_is_done(&planner));
        size_t staged = ud_plan_datagram(&planner, &trial->limits, staging, &request);
        size_t direct =
            check_bytes(trial, &request, heads + i * train->head_size, i * stride, size, may_copy);

        REQUIRE(request.num_sge <= trial->limits.elements);
        REQUIRE(may_copy || request.num_sge == needed);
        REQUIRE(request.send_flags == (is_inline ? IBV_SEND_INLINE : 0));
        REQUIRE(staged + direct == train->head_size + size && !(is_inline && direct));
        gathered += direct;
    }
    REQUIRE(ud_planner_is_done(&planner) && planner.gathered == gathered);
}

static void fill(uint8_t *bytes, size_t size, uint8_t first)
{
    for (size_t i = 0; i < size; i++)
        bytes[i] = (uint8_t)(first + i % 101);
}

static void try_every_limit(struct trial *trial)
{
    for (size_t head_size = 0; head_size <= 1; head_size++) {
        for (size_t stride = 1; stride <= trial->train.length; stride++) {
            for (int elements = 1; elements <= 4; elements++) {
                trial->train.head_size = head_size;
                trial->train.mtu = head_size + stride;
                trial->limits = (struct ud_limits){elements, elements == 4 ? 2 : 0, STAGING_KEY};
                check(trial);
            }
        }
    }
}

/* In base 3, a digit a byte: not registered, in a new span, or in the span of the byte before. */
static bool set_spans(struct trial *trial, unsigned code)
{
    trial->span_count = 0;
    for (size_t i = 0; i < trial->train.length; i++, code /= 3) {
        size_t count = trial->span_count;

        if (code % 3 == 1)
            trial->spans[trial->span_count++] = (struct ud_span){i, i + 1, FIRST_SPAN_KEY + count};
        else if (code % 3 == 2 && (count == 0 || trial->spans[count - 1].end++ != i))
            return false;
    }
    return true;
}

/* In base 4, a digit between two bytes: no cut, a cut, a gap, or an empty piece. */
static size_t set_pieces(struct iovec *pieces, uint8_t *memory, size_t size, unsigned code)
{
    size_t count = 1;

    pieces[0] = (struct iovec){memory, 1};
    for (size_t i = 1; i < size; i++, code /= 4) {
        memory += code % 4 == 2 ? 2 : 1;
        if (code % 4 == 3)
            pieces[count++] = (struct iovec){NULL, 0};
        if (code % 4 == 0)
            pieces[count - 1].iov_len++;
        else
            pieces[count++] = (struct iovec){memory, 1};
    }
    return count;
}

TEST(every_small_layout_matches_the_model)
{
    uint8_t memory[2 * SMALL_BYTES];
    struct iovec pieces[2 * SMALL_BYTES];
    struct trial trial = {.train = {.heads = heads, .pieces = pieces}};

    fill(memory, sizeof(memory), 1);
    fill(heads, sizeof(heads), 128);

    /* The range is all of a message, or all but the first byte of a longer one. */
    for (size_t length = 1, cuts = 1, marks = 3; length < SMALL_BYTES - 1;
         length++, cuts *= 4, marks *= 3) {
        for (size_t offset = 0; offset <= 1; offset++) {
            trial.train.offset = offset;
            trial.train.length = length;
            for (unsigned cut = 0; cut < cuts << (2 * offset); cut++) {
                trial.train.piece_count = set_pieces(pieces, memory, offset + length, cut);
                for (unsigned mark = 0; mark < marks; mark++)
                    if (set_spans(&trial, mark))
                        try_every_limit(&trial);
            }
        }
    }
}

static void check_at_full_size(const size_t *sizes, size_t count, bool are_adjacent)
{
    static uint8_t memory[2 * LINK_TRAIN_BYTES_MAX];
    struct iovec pieces[PIECES_MAX];
    struct trial trial = {.train = {heads, HEAD_MAX, UD_MTU_MAX, pieces, .piece_count = count}};

    fill(memory, sizeof(memory), 1);
    fill(heads, sizeof(heads), 128);
    for (size_t i = 0; i < count; i++) {
        pieces[i] = (struct iovec){memory + trial.train.length + (are_adjacent ? 0 : i), sizes[i]};
        trial.train.length += sizes[i];
    }
    trial.spans[0] = (struct ud_span){0, trial.train.length, FIRST_SPAN_KEY};

    for (int elements = 1; elements <= ELEMENTS_MAX; elements *= 2) {
        for (size_t head_size = 0; head_size <= HEAD_MAX; head_size += HEAD_MAX) {
            trial.limits = (struct ud_limits){elements, 64, STAGING_KEY};
            trial.train.head_size = head_size;
            for (trial.span_count = 0; trial.span_count <= 1; trial.span_count++)
                check(&trial);
        }
    }
}

TEST(layouts_that_broke_other_transports_match_the_model)
{
    size_t fifty[50];

    for (size_t i = 0; i < COUNT_OF(fifty); i++)
        fifty[i] = 100;

    for (int are_adjacent = 0; are_adjacent <= 1; are_adjacent++) {
        check_at_full_size((size_t[]){100, 0, 5000}, 3, are_adjacent);
        check_at_full_size((size_t[]){3000, 0, 3000}, 3, are_adjacent);
        check_at_full_size((size_t[]){4096, 4096}, 2, are_adjacent);
        check_at_full_size(fifty, COUNT_OF(fifty), are_adjacent);
    }
}

TEST(random_layouts_match_the_model)
{
    uint64_t state = unit_seed();

    for (int round = 0; round < 20; round++) {
        size_t sizes[12] = {1};

        for (size_t i = 1; i < COUNT_OF(sizes); i++)
            sizes[i] = random_percent(&state, 20) ? 0 : random_between(&state, 1, 2000);
        check_at_full_size(sizes, COUNT_OF(sizes), random_percent(&state, 50));
    }
}

/* The memory is never touched, so it need not exist. */
TEST(offsets_past_two_gibibytes_do_not_overflow)
{
    const size_t size = 5 * KIB * MIB;
    uint8_t *memory =
        mmap(NULL, size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    struct iovec pieces[] = {{memory, size / 2}, {memory + size / 2, size / 2}};
    struct link_train train = {
        .mtu = UD_MTU_MAX, .pieces = pieces, .piece_count = 2, .length = size};
    struct ud_planner planner = ud_planner_start(&train, &(struct ud_span){0, size, 2}, 1);
    struct ibv_sge element;
    struct ibv_send_wr request = {.sg_list = &element};

    REQUIRE(memory != MAP_FAILED);
    for (size_t at = 0; at < size; at += UD_MTU_MAX) {
        REQUIRE(ud_plan_datagram(&planner, &(struct ud_limits){.elements = 1}, NULL, &request) ==
                0);
        REQUIRE(element.addr == (uintptr_t)memory + at && element.length == UD_MTU_MAX);
    }
    CU_ASSERT(ud_planner_is_done(&planner));
    munmap(memory, size);
}
