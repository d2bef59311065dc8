#include "tests/sim/transport/fake_link.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <utlist.h>

#include "oob/link/ud/ud.h"
#include "oob/link/udp/udp.h"
#include "tests/sim/transport/heap.h"
#include "tests/sim/transport/world.h"

#define DEVICE_DELAY (200 * MICROSECOND) /* until it has read what was posted */

struct link_loan {
    struct link_loan *prev, *next;
    const struct iovec *pieces;
    size_t count;
    void *owner;
    size_t acknowledged;
    uint64_t read_at;
    bool is_recalled;
};

struct fake_link {
    struct link link;
    struct link_host *user;
    struct host *host;
    enum link_index index;
    struct link_local locals[NETS];
    bool has_changed;

    struct packet *inbox, *taken;
    size_t inbox_count;

    size_t posted;       /* since the queue last drained */
    uint64_t drained_at; /* or NEVER if nobody waits for that */
    struct link_loan *loans;
};

static struct fake_link *fake(struct link *link)
{
    return (struct fake_link *)link;
}

static bool is_usable(const struct fake_link *link, enum net net)
{
    return net < NETS && (net == NET_UD) == (link->index == ON_UD) &&
           link->host->ports[net].is_present && !link->host->ports[net].is_down;
}

static uint16_t local_id(const struct fake_link *link, enum net net)
{
    return (uint16_t)(link->host->ports[net].generation * NETS + net);
}

static const struct link_local *locals(struct link *link, size_t *count)
{
    *count = 0;
    for (enum net net = 0; net < NETS; net++) {
        struct link_local local = {network_address(fake(link)->host, net),
                                   local_id(fake(link), net), net == NET_UD, ""};

        snprintf(local.device, sizeof local.device, "net%u", (unsigned)net);
        if (is_usable(fake(link), net))
            fake(link)->locals[(*count)++] = local;
    }
    return fake(link)->locals;
}

static size_t candidates(struct link *link, const struct link_address *remote,
                         struct link_candidate *found, size_t capacity)
{
    enum net net = network_net_of(remote);

    if (capacity == 0 || link_index_of(remote) != fake(link)->index || !is_usable(fake(link), net))
        return 0;
    CHECK(remote->mtu >= LINK_MTU_MIN);
    *found = (struct link_candidate){
        {*remote, local_id(fake(link), net), MIN(remote->mtu, fake(link)->host->ports[net].mtu)},
        .rank = net};
    return 1;
}

static void do_nothing(struct link *link)
{
    (void)link;
}

static void recheck(struct link *link, const struct link_route *route)
{
    (void)link;
    (void)route;
}

static int room(struct link *link, const struct link_route *route)
{
    enum net net = route->local % NETS;

    if (!is_usable(fake(link), net) || route->local != local_id(fake(link), net))
        return -ENETDOWN;
    if (fake(link)->posted < network.queue_depth)
        return (int)MIN(network.queue_depth - fake(link)->posted, LINK_TRAIN_MAX);
    fake(link)->drained_at = MIN(fake(link)->drained_at, world.now + DEVICE_DELAY);
    return 0;
}

static void gather(const struct link_train *train, struct seal_cursor *cursor, uint8_t *target,
                   size_t length)
{
    while (length > 0) {
        CHECK(cursor->piece < train->pieces + train->piece_count);
        size_t step = MIN(length, cursor->piece->iov_len - cursor->offset);

        target = mempcpy(target, (uint8_t *)cursor->piece->iov_base + cursor->offset, step);
        length -= step;
        cursor->offset += step;
        if (cursor->offset == cursor->piece->iov_len)
            *cursor = (struct seal_cursor){cursor->piece + 1, 0};
    }
}

static void use_loan(struct link_loan *loan, const struct link_train *train)
{
    size_t position = train->offset;

    CHECK(train->pieces + train->piece_count == loan->pieces + loan->count);
    for (const struct iovec *piece = loan->pieces; piece < train->pieces; piece++)
        position += piece->iov_len;
    CHECK(!loan->is_recalled && position == train->position && position >= loan->acknowledged);
    loan->read_at = world.now + DEVICE_DELAY;
}

static int send_train(struct link *link, const struct link_route *route,
                      const struct link_train *train)
{
    struct seal_cursor cursor = {train->pieces, train->offset};
    enum net net = route->local % NETS;
    size_t stride = train->mtu - train->head_size;
    size_t count = link_train_count(train);

    CHECK(train->length > 0 && (int)count <= room(link, route));
    CHECK(train->length + count * train->head_size <= LINK_TRAIN_BYTES_MAX);
    if (train->mtu > fake(link)->host->ports[net].mtu)
        return EMSGSIZE;
    if (train->loan)
        use_loan(train->loan, train);

    fake(link)->posted += count;
    for (size_t i = 0; i < count; i++) {
        size_t length = MIN(stride, train->length - i * stride);
        struct packet *packet =
            packet_new(fake(link)->host, net, &route->remote, train->head_size + length);

        if (train->head_size > 0)
            memcpy(packet->bytes, train->heads + i * train->head_size, train->head_size);
        gather(train, &cursor, packet->bytes + train->head_size, length);
        network_send(packet);
    }
    return 0;
}

static int send_hello(struct link *link, const struct link_address *listener, const uint8_t *bytes,
                      size_t size)
{
    enum net net = network_net_of(listener);

    CHECK(size <= LINK_HELLO_MAX);
    if (!is_usable(fake(link), net))
        return ENETDOWN;

    struct packet *packet = packet_new(fake(link)->host, net, listener, size);
    packet->is_cm_hello = net == NET_UD;
    memcpy(packet->bytes, bytes, size);
    network_send(packet);
    return 0;
}

static void answer_hello(struct fake_link *link, struct packet *asked)
{
    struct link_address local = network_address(link->host, NET_UD);
    struct packet *answer = packet_new(link->host, NET_UD, &asked->source, LINK_HELLO_MAX);

    answer->is_cm_hello_answer = true;
    answer->size =
        link->user->answer_hello(link->user, &local, asked->bytes, asked->size, answer->bytes);
    if (answer->size > 0)
        network_send(answer);
    else
        free(answer);
}

static void end_loan(struct fake_link *link, struct link_loan *loan)
{
    DL_DELETE(link->loans, loan);
    free(loan);
}

static void ready(struct link *link, int fd)
{
    struct fake_link *self = fake(link);
    struct link_loan *loan;
    struct link_loan *next;

    CHECK(fd == (int)self->index);
    if (self->has_changed)
        self->user->changed(self->user);
    self->has_changed = false;

    if (self->drained_at <= world.now) {
        self->posted = 0;
        self->drained_at = NEVER;
        self->user->writable(self->user);
    }

    DL_FOREACH_SAFE (self->loans, loan, next) {
        if (loan->is_recalled && loan->read_at <= world.now) {
            CHECK(loan->pieces[0].iov_len == WIRE_MESSAGE_HEAD_SIZE);
            self->user->returned(self->user, loan->owner);
            end_loan(self, loan);
        }
    }
}

static void free_packets(struct packet **list)
{
    while (*list) {
        struct packet *next = (*list)->next;

        free(*list);
        *list = next;
    }
}

static size_t receive(struct link *link, struct link_datagram *datagrams, size_t capacity)
{
    struct fake_link *self = fake(link);
    size_t count = 0;

    free_packets(&self->taken);
    while (count < capacity && self->inbox) {
        struct packet *packet = self->inbox;
        struct link_route source = {packet->source, local_id(self, packet->net),
                                    self->host->ports[packet->net].mtu};

        DL_DELETE(self->inbox, packet);
        LL_PREPEND(self->taken, packet);
        self->inbox_count--;
        source.remote.mtu = 0;
        if (packet->is_cm_hello_answer || (packet->net == NET_UD && network.hides_sources))
            source.remote = (struct link_address){0};

        if (packet->is_cm_hello)
            answer_hello(self, packet);
        else
            datagrams[count++] = (struct link_datagram){packet->bytes, packet->size, source};
    }
    return count;
}

static struct link_loan *lend(struct link *link, const struct iovec *pieces, size_t count,
                              void *owner)
{
    struct link_loan *loan = heap_own(sizeof *loan);

    *loan = (struct link_loan){.pieces = pieces, .count = count, .owner = owner};
    DL_APPEND(fake(link)->loans, loan);
    return loan;
}

static void acknowledged(struct link *link, struct link_loan *loan, size_t position)
{
    CHECK(fake(link)->loans && !loan->is_recalled && position >= loan->acknowledged);
    loan->acknowledged = position;
}

static bool recall(struct link *link, struct link_loan *loan)
{
    CHECK(!loan->is_recalled);
    loan->is_recalled = true;
    if (loan->read_at > world.now)
        return false;
    end_loan(fake(link), loan);
    return true;
}

static void close_link(struct link *link)
{
    struct fake_link *self = fake(link);

    while (self->loans)
        end_loan(self, self->loans);
    free_packets(&self->inbox);
    free_packets(&self->taken);
    self->user->unwatch(self->user, (int)self->index);
    self->host->links[self->index] = NULL;
    free(self);
}

#define COMMON_OPERATIONS                                                                \
    .close = close_link, .locals = locals, .candidates = candidates, .recheck = recheck, \
    .room = room, .send = send_train, .flush = do_nothing, .send_hello = send_hello,     \
    .ready = ready, .receive = receive

static const struct link_operations operations[LINKS] = {
    {.name = "ud", COMMON_OPERATIONS, .lend = lend, .acknowledged = acknowledged, .recall = recall},
    {.name = "udp", COMMON_OPERATIONS},
};

static int open_link(enum link_index index, struct link_host *user, struct link **link,
                     struct help_report **report)
{
    struct host *host = world.opening;

    if (!host->ports[index == ON_UD ? NET_UD : NET_UDP].is_present) {
        *report = help_report("endpoint-failed", HELP_ARGS("cause", "no such port"));
        return ENODEV;
    }

    struct fake_link *self = heap_own(sizeof *self);
    *self = (struct fake_link){.link.operations = &operations[index],
                               .user = user,
                               .host = host,
                               .index = index,
                               .drained_at = NEVER};
    host->links[index] = self;
    *link = &self->link;
    return user->watch(user, *link, (int)index);
}

int ud_open(const struct link_options *options, struct link_host *host, struct link **link,
            struct help_report **report)
{
    (void)options;
    return open_link(ON_UD, host, link, report);
}

int udp_open(const struct link_options *options, struct link_host *host, struct link **link,
             struct help_report **report)
{
    (void)options;
    return open_link(ON_UDP, host, link, report);
}

void ud_survey(const struct link_options *options, link_survey_row *row, void *context)
{
    (void)options;
    row(context, HELP_ARGS("link", "ud"));
}

void udp_survey(const struct link_options *options, link_survey_row *row, void *context)
{
    (void)options;
    row(context, HELP_ARGS("link", "udp"));
}

bool fake_link_take(struct fake_link *link, struct packet *packet)
{
    if (link->inbox_count >= network.inbox_depth)
        return false;
    DL_APPEND(link->inbox, packet);
    link->inbox_count++;
    return true;
}

uint64_t fake_link_readable_at(const struct fake_link *link)
{
    uint64_t time = link->inbox || link->has_changed ? 0 : link->drained_at;
    const struct link_loan *loan;

    DL_FOREACH (link->loans, loan)
        if (loan->is_recalled)
            time = MIN(time, loan->read_at);
    return time;
}

void fake_link_announce(const struct host *host, enum net net)
{
    struct fake_link *link = host->links[net == NET_UD ? ON_UD : ON_UDP];

    if (link)
        link->has_changed = true;
}
