/* Feeds control messages to the nodes of a small simulated tree, as if from their neighbours.
 *
 * The input is lines. The first three bytes of one choose the connection, the frame's tag and the
 * target. The rest is "KIND HEAD DATA", which gets a sound envelope so that the fuzzer reaches the
 * handlers; or, if it holds no space, it is the frame itself. */
#include <endian.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include "runtime/bootstrap/bootstrap_info.h"
#include "runtime/bootstrap/launch_config.h"
#include "runtime/messages/fault.h"
#include "runtime/messages/job.h"
#include "runtime/overlay/notices.h"
#include "runtime/overlay/state.h"
#include "runtime/wireup/fence.h"
#include "runtime/wireup/fence_root.h"
#include "runtime/wireup/names.h"
#include "tests/fuzz/fuzz.h"
#include "tests/sim/tree/cluster.h"

#define HOSTS 6
#define CHOICE_BYTES 3

/* Sender and receiver. With a fan-out of 2, hosts 0 and 3 are the root's children. */
static const int connections[][2] = {
    {CHANNEL_ROOT, 0}, {0, CHANNEL_ROOT}, {1, 0}, {0, 1}, {4, CHANNEL_ROOT}};

/* Tries the message on the readers of heads that have no handler here. */
static bool on_message(void *context, const struct message *message)
{
    const struct plan *plan = context;
    struct launch_config config = {0};
    struct fault fault;

    job_settings_unpack(&(struct job_settings){0}, message->head);
    message_signal(message);
    if (fault_read(&fault, message, plan))
        fault_status(&fault);
    launch_config_decode(&config,
                         &(struct tree_settings){message->head, message->data, message->size});
    launch_config_clear(&config);
    check(message->source >= CHANNEL_ROOT && message->source < HOSTS);
    return true;
}

static bool on_job(void *context, const struct message *message)
{
    struct sim_host *host = context;
    const struct plan *plan = host->cluster->user;

    (void)message;
    if (!host->user && tree_host_count(host->tree) == HOSTS)
        host->user = fences_new(tree_channel(host->tree), &plan->map, &(struct fences_events){0});
    return true;
}

static void prepare(struct sim_host *host)
{
    channel_handle(tree_channel(host->tree), "any", on_message, host->cluster->user);
    channel_handle(tree_channel(host->tree), "job", on_job, host);
}

static void ignore_notice(void *context, const char *text)
{
    (void)context;
    (void)text;
}

static void append_number(struct parcel *parcel, uint32_t number)
{
    uint32_t wire = htobe32(number);

    parcel_append(parcel, &wire, sizeof wire);
}

static struct parcel *frame_from(int source, int target, const uint8_t *text, size_t size)
{
    struct parcel *parcel = parcel_new();
    const uint8_t *end = text + size;
    const uint8_t *kind_end = memchr(text, ' ', size);

    if (!kind_end) {
        parcel_append(parcel, text, size);
        return parcel;
    }

    const uint8_t *head = kind_end + 1;
    const uint8_t *head_end = memchr(head, ' ', (size_t)(end - head));
    const uint8_t *data = head_end ? head_end + 1 : end;
    size_t head_size = (size_t)((head_end ? head_end : end) - head);
    uint32_t header[] = {ONLY_JOB, source, target, head - text, head_size, 0, end - data};

    for (size_t index = 0; index < sizeof header / sizeof *header; index++)
        append_number(parcel, header[index]);
    parcel_append(parcel, text, (size_t)(kind_end - text));
    parcel_append(parcel, "", 1);
    parcel_append(parcel, head, head_size);
    parcel_append(parcel, data, (size_t)(end - data));
    return parcel;
}

static void inject(struct cluster *cluster, const uint8_t *line, size_t size)
{
    const int *ends = connections[line[0] % (sizeof connections / sizeof *connections)];
    uint32_t tag = (line[1] & 7U) | (((line[1] >> 3 & 3U) << 8) ^ EDGE_TAG_LAST);
    int target = TARGET_GATHER + line[2] % 16;
    struct parcel *frame = frame_from(ends[0], target, line + CHOICE_BYTES, size - CHOICE_BYTES);
    struct tree *tree = cluster_host(cluster, ends[1])->tree;

    if (tree)
        tree_receive(tree, cluster_peer(ends[0]), tag, frame->bytes, frame->size);
    parcel_release(frame);
}

static void parse_as_note(const uint8_t *data, size_t size)
{
    char *line = strndup((const char *)data, size);
    struct note note;

    if (line && note_parse(line, &note))
        help_report_free(loss_report(&(struct loss){.reason = note.reason, .cause = note.cause},
                                     note.host, note.host, ""));
    free(line);
}

/* An input that opens with an empty line meets host 0 before its welcome. */
static void play(struct cluster *cluster, const uint8_t *data, size_t size)
{
    if (size > 0 && data[0] == '\n')
        cluster_step(cluster);
    else
        cluster_run(cluster);

    for (const uint8_t *line = data; line < data + size;) {
        const uint8_t *newline = memchr(line, '\n', (size_t)(data + size - line));
        size_t length = (size_t)((newline ? newline : data + size) - line);

        if (length >= CHOICE_BYTES)
            inject(cluster, line, length);
        line += length + (newline != NULL);
    }
    cluster_run(cluster);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct cluster_settings settings = {.hosts = HOSTS, .fanout = 2, .model = &cluster_usual_model};
    struct plan plan = {.hosts.count = HOSTS};

    rankmap_add(&plan.map, 0, HOSTS, &(struct rank_run){0, HOSTS, 1}, 1);

    struct cluster *cluster = cluster_new(&settings, prepare, &plan);
    struct tree *root = cluster_root(cluster);
    struct fence_root *fences =
        fence_root_new(tree_channel(root), &plan.map, &(struct fence_root_events){0});
    struct names *names = names_new(root);
    struct notices notices = {.show = ignore_notice};

    notices_serve(&notices, root);
    channel_handle(tree_channel(root), "any", on_message, &plan);
    tree_send(root, CHANNEL_ALL, &(struct message){.kind = "job"});
    play(cluster, data, size);

    for (int number = 0; number < HOSTS; number++)
        if (cluster_host(cluster, number)->user)
            fences_free(cluster_host(cluster, number)->user);
    notices_clear(&notices);
    names_free(names);
    fence_root_free(fences);
    cluster_free(cluster);
    rankmap_clear(&plan.map);
    parse_as_note(data, size);
    return 0;
}
