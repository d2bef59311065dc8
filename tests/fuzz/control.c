/* Feeds control messages to the nodes of a small simulated tree, as if from their neighbours.
 *
 * The input is lines. The first three bytes of one choose the connection, the frame's tag (with the
 * channel) and the target. The rest is "KIND HEAD DATA", which gets a sound envelope so that the
 * fuzzer reaches the handlers; or, if it holds no space, it is the frame itself. */
#include <endian.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include "runtime/bootstrap/bootstrap_info.h"
#include "runtime/bootstrap/launch_config.h"
#include "runtime/client/stacks_text.h"
#include "runtime/messages/fault.h"
#include "runtime/messages/job.h"
#include "runtime/messages/stacks.h"
#include "runtime/overlay/notices.h"
#include "runtime/overlay/state.h"
#include "runtime/wireup/fence.h"
#include "runtime/wireup/fence_root.h"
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

    job_start_read(&(struct job_start){0}, message);
    message_signal(message, &(int){0}, &(double){0});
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

static void append_number(struct msgbuf *msgbuf, uint32_t number)
{
    uint32_t wire = htobe32(number);

    msgbuf_append(msgbuf, &wire, sizeof wire);
}

static struct msgbuf *frame_from(struct envelope envelope, const uint8_t *text, size_t size)
{
    struct msgbuf *msgbuf = msgbuf_new();
    const uint8_t *end = text + size;
    const uint8_t *kind_end = memchr(text, ' ', size);

    if (!kind_end) {
        msgbuf_append(msgbuf, text, size);
        return msgbuf;
    }

    const uint8_t *head = kind_end + 1;
    const uint8_t *head_end = memchr(head, ' ', (size_t)(end - head));
    const uint8_t *data = head_end ? head_end + 1 : end;
    size_t head_size = (size_t)((head_end ? head_end : end) - head);
    uint32_t header[] = {envelope.channel,
                         envelope.source,
                         envelope.target,
                         envelope.epoch,
                         0,
                         envelope.sequence,
                         head - text,
                         head_size,
                         0,
                         end - data};

    for (size_t index = 0; index < sizeof header / sizeof *header; index++)
        append_number(msgbuf, header[index]);
    msgbuf_append(msgbuf, text, (size_t)(kind_end - text));
    msgbuf_append(msgbuf, "", 1);
    msgbuf_append(msgbuf, head, head_size);
    msgbuf_append(msgbuf, data, (size_t)(end - data));
    return msgbuf;
}

static void inject(struct cluster *cluster, const uint8_t *line, size_t size)
{
    const int *ends = connections[line[0] % (sizeof connections / sizeof *connections)];
    struct tree *tree = cluster_host(cluster, ends[1])->tree;
    uint32_t tag = (line[1] & 0x3fU) ^ EDGE_TAG_LAST;
    struct envelope envelope = {.channel = tag >> EDGE_TAG_CHANNEL_SHIFT,
                                .source = ends[0],
                                .target = TARGET_GATHER + line[2] % 16};

    if (!tree)
        return;

    /* As the next message from there would be numbered, so that it is not dropped as a repeat. */
    const struct tree_channel *channel = channels_find(tree, envelope.channel);
    enum lane lane = (tag & EDGE_TAG_LANE) % LANES;

    envelope.epoch = channel ? channel->epoch : 0;
    if (channel && tree_is_root(tree) && ends[0] < channel->map.count)
        envelope.sequence = channel->sources[ends[0]].received[lane] + 1;
    else
        envelope.sequence = ++cluster_root(cluster)->sequence;

    struct msgbuf *frame = frame_from(envelope, line + CHOICE_BYTES, size - CHOICE_BYTES);

    tree_receive(tree, cluster_peer(ends[0]), tag, frame->bytes, frame->size);
    msgbuf_release(frame);
}

static void parse_as_note(const uint8_t *data, size_t size)
{
    char *line = strndup((const char *)data, size);
    struct note note;

    if (line && note_parse(line, &note))
        help_report_free(loss_report(&(struct loss){.reason = note.reason, .cause = note.cause},
                                     note.host, note.host));
    free(line);
}

static void parse_as_stacks(const uint8_t *data, size_t size)
{
    size_t merged_size;
    char *merged = stacks_merge(NULL, data, size, &merged_size);
    json_t *direct = stacks_read((const char *)data, size);
    json_t *relayed = stacks_read(merged, merged_size);

    check(json_array_size(direct) == json_array_size(relayed));
    free(stacks_text(relayed, true));
    json_decref(relayed);
    json_decref(direct);
    free(merged);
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
    struct notices notices = {.show = ignore_notice};

    notices_serve(&notices, root);
    channel_handle(tree_channel(root), "any", on_message, &plan);
    channel_send(tree_channel(root), CHANNEL_ALL, &(struct message){.kind = "job"});
    channel_send(tree_open_channel(root, (int[]){1, 4, 0}, 3), CHANNEL_ALL,
                 &(struct message){.kind = "job"});
    play(cluster, data, size);

    for (int number = 0; number < HOSTS; number++)
        if (cluster_host(cluster, number)->user)
            fences_free(cluster_host(cluster, number)->user);
    notices_clear(&notices);
    fence_root_free(fences);
    cluster_free(cluster);
    rankmap_clear(&plan.map);
    parse_as_note(data, size);
    parse_as_stacks(data, size);
    return 0;
}
