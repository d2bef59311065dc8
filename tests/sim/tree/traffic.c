#include "tests/sim/tree/traffic.h"

#include <string.h>

#include "runtime/overlay/edge.h"
#include "runtime/util/memory.h"
#include "tests/support/random.h"
#include "tests/support/unit.h"

#define ENDS_MAX (TRAFFIC_HOSTS_MAX + 1)
#define GATHERS 4
#define LARGE_BYTES (2 * EDGE_PIECE_BYTES + 1000)

/* The root's end is the first, and a host's follows at its number. */
#define PLACE(number) ((number) + 1)

struct end {
    struct traffic *traffic;
    struct sim_host *host;
    struct channel *channel; /* while it is open here */
    int number;
    int times_closed;
    int sent[LANES][ENDS_MAX];
    int received[LANES][ENDS_MAX];
    bool has_given[GATHERS];
};

struct gathering {
    enum lane lane;
    bool is_member[TRAFFIC_HOSTS_MAX];
    bool has_part[TRAFFIC_HOSTS_MAX];
    int times_done;
};

struct traffic {
    uint64_t *random;
    unsigned large_percent;
    int host_count;
    bool closing; /* from the root's next handler */
    struct end ends[ENDS_MAX];
    struct gathering gathers[GATHERS];
};

/* How a message begins: for each end, how many it should have had from the sender by then. */
struct stamp {
    size_t size;
    int on_lane[ENDS_MAX];
    int on_control[ENDS_MAX];
};

struct part {
    int number;
    int sent_before;
};

static int choose(const struct traffic *traffic, int low, int high)
{
    return low + (int)random_between(traffic->random, 0, (uint64_t)(high - low));
}

static void send_address(struct traffic *traffic, const char *kind)
{
    channel_send(traffic->ends[0].channel, CHANNEL_ALL,
                 &(struct message){.kind = kind, .data = &traffic, .size = sizeof(void *)});
}

static void close_at_root(struct traffic *traffic)
{
    send_address(traffic, "farewell");
    channel_close(traffic->ends[0].channel);
    traffic->ends[0].channel = NULL;
}

/* ---- Receiving ---- */

static bool on_stamped(void *context, const struct message *message)
{
    struct end *end = context;
    const unsigned char *bytes = message->data;
    int from = PLACE(message->source);
    struct stamp stamp;

    REQUIRE(end->channel && message->size >= sizeof stamp);
    memcpy(&stamp, bytes, sizeof stamp);
    REQUIRE(stamp.size == message->size && bytes[message->size - 1] == (unsigned char)stamp.size);
    REQUIRE(stamp.on_lane[PLACE(end->number)] == ++end->received[message->lane][from]);
    REQUIRE(stamp.on_control[PLACE(end->number)] <= end->received[LANE_CONTROL][from]);

    if (end->number == CHANNEL_ROOT && end->traffic->closing)
        close_at_root(end->traffic);
    return true;
}

static bool on_gathered(void *context, const struct message *message)
{
    struct end *root = context;
    struct gathering *gathering =
        &root->traffic->gathers[json_integer_value(json_object_get(message->head, "gather"))];
    struct part part;

    REQUIRE(gathering->times_done++ == 0 && message->size == message->parts * sizeof part);
    for (uint32_t index = 0; index < message->parts; index++) {
        memcpy(&part, (const char *)message->data + index * sizeof part, sizeof part);
        REQUIRE(gathering->is_member[part.number] && !gathering->has_part[part.number]);
        REQUIRE(part.sent_before <= root->received[gathering->lane][PLACE(part.number)]);
        gathering->has_part[part.number] = true;
    }

    for (int number = 0; number < root->traffic->host_count; number++)
        REQUIRE(gathering->has_part[number] == gathering->is_member[number] ||
                root->traffic->ends[PLACE(number)].host->losses_named > 0);
    if (root->traffic->closing)
        close_at_root(root->traffic);
    return true;
}

/* The first message tells a daemon which traffic its new channel is for. */
static bool on_greeting(void *context, const struct message *message)
{
    struct channel *channel = context;
    struct traffic *traffic;

    memcpy(&traffic, message->data, sizeof(struct traffic *));

    struct end *end = &traffic->ends[PLACE(channel_self(channel))];

    REQUIRE(!end->channel && end->times_closed == 0);
    REQUIRE(channel_host_count(channel) == traffic->host_count);
    REQUIRE(channel_name(channel) == tree_name(end->host->tree));
    end->channel = channel;
    channel_handle(channel, "stamped", on_stamped, end);
    return true;
}

/* Sent last, so that `closed` can find its end. */
static bool on_farewell(void *context, const struct message *message)
{
    struct sim_host *host = context;

    memcpy(&host->user, message->data, sizeof host->user);
    return true;
}

static void on_opened(void *context, struct channel *channel)
{
    channel_handle(channel, "greeting", on_greeting, channel);
    channel_handle(channel, "farewell", on_farewell, context);
}

static void on_closed(void *context, struct channel *channel)
{
    struct sim_host *host = context;
    struct traffic *traffic = host->user;

    REQUIRE(traffic);

    struct end *end = &traffic->ends[PLACE(channel_self(channel))];

    REQUIRE(end->channel == channel);
    REQUIRE(end->received[LANE_CONTROL][0] ==
            traffic->ends[0].sent[LANE_CONTROL][PLACE(end->number)]);
    end->channel = NULL;
    end->times_closed++;
    host->user = NULL;
}

void traffic_prepare(struct sim_host *host)
{
    tree_on_channel(host->tree, &(struct channel_events){on_opened, on_closed, host});
}

/* ---- Sending ---- */

static void send_stamped(struct end *end)
{
    static unsigned char bytes[LARGE_BYTES];
    struct traffic *traffic = end->traffic;
    bool at_root = end->number == CHANNEL_ROOT;
    int target = choose(traffic, 0, traffic->host_count - 1);
    enum lane lane = choose(traffic, LANE_CONTROL, LANE_OUTPUT);
    bool large = random_percent(traffic->random, traffic->large_percent);
    struct stamp stamp = {.size =
                              (size_t)choose(traffic, sizeof stamp + 1, large ? LARGE_BYTES : 300)};

    if (random_percent(traffic->random, 60))
        target = at_root ? CHANNEL_ALL : CHANNEL_ROOT;
    for (int number = CHANNEL_ROOT; number < traffic->host_count; number++) {
        end->sent[lane][PLACE(number)] += target == CHANNEL_ALL ? number >= 0 : number == target;
        stamp.on_lane[PLACE(number)] = end->sent[lane][PLACE(number)];
        stamp.on_control[PLACE(number)] = end->sent[LANE_CONTROL][PLACE(number)];
    }

    memcpy(bytes, &stamp, sizeof stamp);
    bytes[stamp.size - 1] = (unsigned char)stamp.size;
    channel_send(
        end->channel, target,
        &(struct message){.kind = "stamped", .lane = lane, .data = bytes, .size = stamp.size});
}

static void give(struct end *end, int index)
{
    const struct gathering *gathering = &end->traffic->gathers[index];
    struct part part = {end->number, end->sent[gathering->lane][0]};
    struct span members[TRAFFIC_HOSTS_MAX];
    size_t count = 0;

    if (end->number == CHANNEL_ROOT || !gathering->is_member[end->number] || end->has_given[index])
        return;

    for (int number = 0; number < end->traffic->host_count; number++)
        if (gathering->is_member[number])
            members[count++] = (struct span){number, 1};
    end->has_given[index] = true;
    channel_gather(end->channel, HELP_NUMBER(index), index == 0 ? NULL : members, count,
                   &(struct message){.kind = "gathered",
                                     .lane = gathering->lane,
                                     .head = json_pack("{si}", "gather", index),
                                     .data = &part,
                                     .size = sizeof part});
}

static bool can_act(const struct end *end)
{
    return end->channel && !end->host->dead &&
           end->host->paused_until_s <= end->host->cluster->now_s;
}

void traffic_act(struct traffic *traffic)
{
    int number = random_percent(traffic->random, 25) ? CHANNEL_ROOT
                                                     : choose(traffic, 0, traffic->host_count - 1);
    struct end *end = &traffic->ends[PLACE(number)];
    int what = choose(traffic, 0, 99);

    if (!can_act(end))
        return;

    if (what < 70) {
        send_stamped(end);
    } else if (what < 74) {
        channel_hold(end->channel, choose(traffic, LANE_WIREUP, LANE_OUTPUT), what % 2);
    } else if (number != CHANNEL_ROOT) {
        give(end, choose(traffic, 0, GATHERS - 1));
    } else if (what < 76) {
        for (int index = 0; index < traffic->host_count; index++)
            if (can_act(&traffic->ends[PLACE(index)]))
                give(&traffic->ends[PLACE(index)], what % GATHERS);
    } else if (what == 98) {
        traffic->closing = true;
    } else if (what == 99) {
        close_at_root(traffic);
    }
}

/* ---- Beginning and end ---- */

struct traffic *traffic_open(struct cluster *cluster, uint64_t *random, unsigned large_percent)
{
    struct traffic *traffic = memory_new(1, sizeof *traffic);
    int hosts[TRAFFIC_HOSTS_MAX] = {0};

    traffic->random = random;
    traffic->large_percent = large_percent;
    traffic->host_count = choose(traffic, 1, cluster->host_count);

    bool shuffled = random_percent(random, 70);

    for (int host = 0; host < cluster->host_count; host++) {
        int place = shuffled ? choose(traffic, 0, host) : host;

        hosts[host] = hosts[place];
        hosts[place] = host;
    }
    for (int number = CHANNEL_ROOT; number < traffic->host_count; number++)
        traffic->ends[PLACE(number)] =
            (struct end){.traffic = traffic,
                         .host = cluster_host(cluster, number < 0 ? number : hosts[number]),
                         .number = number};
    for (int index = 0; index < GATHERS; index++) {
        traffic->gathers[index].lane = choose(traffic, LANE_CONTROL, LANE_OUTPUT);
        for (int number = 0; number < traffic->host_count; number++)
            traffic->gathers[index].is_member[number] = index == 0 || random_percent(random, 40);
    }

    struct end *root = &traffic->ends[0];

    root->channel = tree_open_channel(cluster_root(cluster), hosts, traffic->host_count);
    channel_handle(root->channel, "stamped", on_stamped, root);
    channel_handle(root->channel, "gathered", on_gathered, root);
    send_address(traffic, "greeting");
    return traffic;
}

void traffic_wind_up(struct traffic *traffic)
{
    for (int place = 0; place <= traffic->host_count; place++) {
        struct end *end = &traffic->ends[place];

        for (enum lane lane = LANE_CONTROL; can_act(end) && lane < LANES; lane++)
            channel_hold(end->channel, lane, false);
        for (int index = 0; can_act(end) && index < GATHERS; index++)
            give(end, index);
    }
}

static void check_end(const struct traffic *traffic, const struct end *end)
{
    for (int place = 0; place <= traffic->host_count; place++)
        for (enum lane lane = LANE_CONTROL; lane < LANES; lane++)
            REQUIRE(traffic->ends[place].host->losses_named > 0 ||
                    end->sent[lane][place] ==
                        traffic->ends[place].received[lane][PLACE(end->number)]);

    for (int index = 0; end->number != CHANNEL_ROOT && index < GATHERS; index++)
        REQUIRE(traffic->gathers[index].has_part[end->number] ==
                traffic->gathers[index].is_member[end->number]);
}

void traffic_check(const struct traffic *traffic)
{
    bool open = traffic->ends[0].channel;

    for (int place = 0; place <= traffic->host_count; place++) {
        const struct end *end = &traffic->ends[place];

        if (end->host->losses_named > 0)
            continue;
        REQUIRE(open ? end->channel != NULL : place == 0 || end->times_closed == 1);
        if (open)
            check_end(traffic, end);
    }
}

void traffic_free(struct traffic *traffic)
{
    free(traffic);
}
