#include "tests/unit/ud/parties.h"

#include <poll.h>
#include <stdio.h>

#define SOURCE_SIZE (512 * KIB)
#define PIECES_MAX 50
#define PAUSE_MS 2

static struct party parties[PARTIES_MAX];
static size_t party_count;
static uint8_t *source;

/* The pieces of the message with this number, with gaps between them so that none merge. */
static size_t lay_out(unsigned number, struct iovec pieces[PIECES_MAX])
{
    static const struct {
        size_t count;
        size_t sizes[3]; /* in turn */
    } layouts[MESSAGE_KINDS] = {
        {1, {1}},          {3, {100, 0, 5000}},           {3, {70000, 0, 3000}},
        {2, {4096, 4096}}, {PIECES_MAX, {100, 100, 100}}, {0, {0}},
    };
    size_t offset = number % KIB;

    number %= MESSAGE_KINDS;
    for (size_t i = 0; i < layouts[number].count; i++) {
        pieces[i] = (struct iovec){source + offset, layouts[number].sizes[i % 3]};
        offset += pieces[i].iov_len + 1;
    }
    return layouts[number].count;
}

void parties_clear(void)
{
    while (party_count > 0)
        oob_close(parties[--party_count].endpoint);
    stations_clear();
    source = NULL;
}

static void note(struct party *party, const oob_error *error)
{
    snprintf(party->notice, sizeof(party->notice), "%s", oob_error_topic(error));
}

struct party *party_try_open(struct fake_device *device, const char *const *options)
{
    static const char key[OOB_KEY_MIN] = "no secret: for the fake alone";
    oob_config *config = oob_config_new();
    oob_error *error = NULL;

    REQUIRE(party_count < PARTIES_MAX && config);
    struct party *party = &parties[party_count++];
    *party = (struct party){.device = device};
    if (!source)
        source = patterned(SOURCE_SIZE);

    REQUIRE(oob_config_set_key(config, key, sizeof(key), NULL) == OOB_OK);
    REQUIRE(oob_config_set(config, "progress", "manual", NULL) == OOB_OK);
    REQUIRE(oob_config_set(config, "link", "ud", NULL) == OOB_OK);
    REQUIRE(oob_config_set(config, "device", device->verbs.name, NULL) == OOB_OK);
    REQUIRE(oob_config_set(config, "zero_copy", "yes", NULL) == OOB_OK);
    REQUIRE(oob_config_set(config, "zero_copy_threshold", HELP_NUMBER(THRESHOLD), NULL) == OOB_OK);
    for (; options && *options; options += 2)
        REQUIRE(oob_config_set(config, options[0], options[1], NULL) == OOB_OK);

    if (oob_open(config, &party->endpoint, &error) != OOB_OK)
        note(party, error);
    oob_error_free(error);
    oob_config_free(config);
    return party;
}

struct party *party_open(struct fake_device *device)
{
    struct party *party = party_try_open(device, NULL);

    REQUIRE(party->endpoint);
    return party;
}

static struct dialogue *dialogue_with(struct party *party, oob_peer peer)
{
    struct dialogue *dialogue = party->dialogues;

    while (dialogue->peer != peer && dialogue->peer != OOB_PEER_NONE)
        REQUIRE(++dialogue < party->dialogues + PARTIES_MAX);
    dialogue->peer = peer;
    return dialogue;
}

struct dialogue *party_connect(struct party *party, const char *address)
{
    oob_peer peer;

    REQUIRE(oob_connect(party->endpoint, address, &peer, NULL) == OOB_OK);
    return dialogue_with(party, peer);
}

void party_send(struct party *party, struct dialogue *dialogue, unsigned count)
{
    struct iovec pieces[PIECES_MAX];

    for (; count > 0; count--, dialogue->sent++)
        REQUIRE(oob_sendv(party->endpoint, dialogue->peer, dialogue->sent, pieces,
                          lay_out(dialogue->sent, pieces), 0, NULL) == OOB_OK);
}

int party_register(struct party *party)
{
    oob_region *region;

    return oob_register(party->endpoint, source, SOURCE_SIZE, &region, NULL);
}

uint64_t party_counter(const struct party *party, const char *name)
{
    uint64_t value;

    REQUIRE(oob_counter(party->endpoint, name, &value) == OOB_OK);
    return value;
}

static void check_arrival(struct dialogue *dialogue, const oob_event *event)
{
    struct iovec pieces[PIECES_MAX];
    size_t count = lay_out(dialogue->received, pieces);
    const uint8_t *bytes = oob_event_data(event);
    size_t at = 0;

    REQUIRE(oob_event_tag(event) == dialogue->received++);
    for (size_t i = 0; i < count; at += pieces[i++].iov_len) {
        REQUIRE(at + pieces[i].iov_len <= oob_event_size(event));
        REQUIRE(memcmp(bytes + at, pieces[i].iov_base, pieces[i].iov_len) == 0);
    }
    REQUIRE(at == oob_event_size(event));
}

static void take(struct party *party, const oob_event *event)
{
    int type = oob_event_type(event);

    if (type == OOB_EVENT_DISCONNECTED)
        printf("# %s\n", oob_error_text(oob_event_error(event)));
    REQUIRE(type != OOB_EVENT_DISCONNECTED);

    if (type == OOB_EVENT_NOTICE) {
        note(party, oob_event_error(event));
    } else if (type == OOB_EVENT_MESSAGE) {
        check_arrival(dialogue_with(party, oob_event_peer(event)), event);
        party->received++;
    } else if (type == OOB_EVENT_SENT && oob_event_status(event) == OOB_OK) {
        dialogue_with(party, oob_event_peer(event))->acknowledged++;
    }
}

void parties_step(void)
{
    struct pollfd fds[PARTIES_MAX];

    for (size_t i = 0; i < party_count; i++)
        fds[i] = (struct pollfd){parties[i].endpoint ? oob_fd(parties[i].endpoint) : -1, POLLIN, 0};
    poll(fds, party_count, PAUSE_MS);

    for (size_t i = 0; i < party_count; i++) {
        oob_event *event;

        if (!fds[i].revents)
            continue;
        REQUIRE(oob_process(parties[i].endpoint) == OOB_OK);
        while ((event = oob_next_event(parties[i].endpoint))) {
            take(&parties[i], event);
            oob_event_free(event);
        }
    }
}
