/* oob-ping as a parallel job: every rank measures its partners, and rank 0 shows the whole.
 *
 * Addresses and results travel through PMI, so they arrive even where the links under test fail. */
#include <ctype.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

#include "help/help.h"
#include "oob/pmi/client.h"
#include "oob/tools/command.h"
#include "oob/tools/document.h"
#include "oob/tools/payload.h"
#include "oob/tools/ping/key.h"
#include "oob/tools/ping/matrix.h"
#include "oob/tools/ping/modes.h"
#include "oob/tools/ping/summary.h"

#define STREAM_MESSAGE_BYTES ((size_t)64 << 10)
#define STREAM_MESSAGES 32

#define NAME_FORMAT "oob-ping-%s-%zu" /* what a rank publishes, and the rank */

/* A pair as it is published: reached, over_ud, rtt_us, bytes_per_second, packets, retransmits. */
#define PAIR_FORMAT "[b, b, f, f, I, I]"

struct fabric {
    const struct ping_options *options;
    struct pmi_client pmi;
    struct session session; /* without an endpoint if this host has no link to test */
    struct survey survey;   /* its members and pairs only on rank 0 */

    /* This rank's, by round. */
    struct probe *probes;
    struct pair *pairs;

    bool has_failed; /* it has shown a report, so the job must end with COMMAND_FAILED */
};

static void check(const struct fabric *fabric, bool succeeded)
{
    if (!succeeded)
        command_fail("ping-pmi-failed",
                     HELP_ARGS("step", fabric->pmi.step, "cause", fabric->pmi.cause));
}

static void publish(struct fabric *fabric, const char *what, const char *word)
{
    char name[PMI_NAME_BYTES];

    snprintf(name, sizeof name, NAME_FORMAT, what, fabric->pmi.rank);
    check(fabric, pmi_client_publish(&fabric->pmi, name, word));
}

/* What a rank published, for free(). */
static char *fetch(struct fabric *fabric, const char *what, size_t rank)
{
    char name[PMI_NAME_BYTES];

    snprintf(name, sizeof name, NAME_FORMAT, what, rank);
    char *word = pmi_client_fetch(&fabric->pmi, name);
    if (!word)
        command_fail("ping-pmi-failed",
                     HELP_ARGS("step", name, "cause",
                               "the launcher does not have it; every rank must run oob-ping"));
    return word;
}

static void barrier(struct fabric *fabric)
{
    check(fabric, pmi_client_enter_barrier(&fabric->pmi));
    if (fabric->session.endpoint && !session_await_input(&fabric->session, fabric->pmi.descriptor))
        exit(COMMAND_FAILED);
    check(fabric, pmi_client_leave_barrier(&fabric->pmi));
}

static void set_key(struct fabric *fabric)
{
    const struct ping_options *options = fabric->options;
    char *key = options->key_file ? NULL : pmi_client_get(&fabric->pmi, "oob-key");

    if (key) {
        oob_error *error;

        if (oob_config_set_key(options->config, key, strlen(key), &error) != OOB_OK)
            command_fail_with(error);
        free(key);
    } else {
        /* Other launchers supply no key. */
        struct key_origin origin;

        key_load(options, &origin);
    }
}

static void introduce(struct fabric *fabric)
{
    const oob_endpoint *endpoint = fabric->session.endpoint;
    char host[HOST_NAME_MAX + 1] = "";
    const char *given = getenv("OOB_HOST");

    if (given)
        snprintf(host, sizeof host, "%s", given);
    else
        gethostname(host, sizeof host);
    for (char *letter = host; *letter; letter++)
        if (!isgraph((unsigned char)*letter))
            *letter = '?';

    publish(fabric, "host", host);
    publish(fabric, "address", endpoint ? oob_address(endpoint) : "");
    barrier(fabric);
}

/* False if there is no way even to try, as when the two have no link in common. */
static bool greet(struct fabric *fabric, size_t round)
{
    oob_endpoint *endpoint = fabric->session.endpoint;
    struct probe *probe = &fabric->probes[round];
    size_t partner = survey_partner(&fabric->survey, fabric->pmi.rank, round);
    char *address = fetch(fabric, "address", partner);
    bool sent = oob_connect(endpoint, address, &probe->peer, NULL) == OOB_OK &&
                oob_send(endpoint, probe->peer, TAG_TALLY, NULL, 0, 0) == OOB_OK;

    free(address);
    return sent;
}

/* All at once, so that any number of dead partners costs one time-out. */
static void find_reachable(struct fabric *fabric)
{
    oob_endpoint *endpoint = fabric->session.endpoint;
    size_t awaited = 0;
    oob_event *event;

    for (size_t round = 0; endpoint && round < fabric->survey.rounds; round++)
        awaited += greet(fabric, round);

    double deadline = session_now() + fabric->options->timeout_seconds;
    while (awaited > 0 && (event = session_next(&fabric->session, deadline))) {
        for (size_t round = 0; round < fabric->survey.rounds; round++) {
            if (oob_event_tag(event) == TAG_TALLY_REPLY &&
                oob_event_peer(event) == fabric->probes[round].peer) {
                fabric->pairs[round].reached = true;
                awaited--;
            }
        }
        oob_event_free(event);
    }

    /* Retries to the silent ones would count as losses towards the others. */
    barrier(fabric);
    for (size_t round = 0; endpoint && round < fabric->survey.rounds; round++)
        if (!fabric->pairs[round].reached)
            oob_disconnect(endpoint, fabric->probes[round].peer);
}

static void note_damage(struct fabric *fabric, const struct probe *probe,
                        const struct outcome *outcome)
{
    if (outcome->damaged == 0)
        return;

    size_t round = (size_t)(probe - fabric->probes);
    char *partner = fetch(fabric, "host", survey_partner(&fabric->survey, fabric->pmi.rank, round));

    help_show("ping-damaged", HELP_ARGS("count", HELP_NUMBER(outcome->damaged), "target", partner));
    free(partner);
    fabric->has_failed = true;
}

static void measure_latency(struct fabric *fabric, struct probe *probe, struct pair *pair)
{
    const struct workload workload = {
        .size = fabric->options->size, .count = fabric->options->count, .seconds = INFINITY};
    struct outcome outcome = {0};

    probe_echo(probe, &workload, &outcome);
    pair->rtt_us = latency_percentile(&outcome.latency, 50) * 1e6;
    pair->reached = outcome.received + outcome.damaged == workload.count;
    note_damage(fabric, probe, &outcome);
}

static void measure_stream(struct fabric *fabric, struct probe *probe, struct pair *pair)
{
    const struct workload workload = {.size = STREAM_MESSAGE_BYTES,
                                      .count = STREAM_MESSAGES,
                                      .seconds = INFINITY,
                                      .interval_seconds = INFINITY};
    struct outcome outcome = {0};
    uint64_t packets = session_counter(&fabric->session, "packets_sent");
    uint64_t retransmits = session_counter(&fabric->session, "retransmits");

    probe_stream(probe, &workload, &outcome);
    pair->bytes_per_second = outcome_rate(&outcome, outcome.bytes);
    pair->packets = session_counter(&fabric->session, "packets_sent") - packets;
    pair->retransmits = session_counter(&fabric->session, "retransmits") - retransmits;
    pair->reached = outcome.received + outcome.damaged == workload.count;
    note_damage(fabric, probe, &outcome);

    json_t *route = summary_active_route(probe);
    pair->over_ud = pair->reached && strcmp(document_text(route, "link"), "ud") == 0;
    json_decref(route);
}

/* The counters cover the whole endpoint. Barriers keep each round's traffic apart, so that a rank
 * sends data to one partner at a time and its retransmissions are that pair's. */
static void run_rounds(struct fabric *fabric,
                       void (*measure)(struct fabric *, struct probe *, struct pair *))
{
    for (size_t round = 0; round < fabric->survey.rounds; round++) {
        struct probe *probe = &fabric->probes[round];

        if (fabric->pairs[round].reached) {
            probe_watch(probe);
            measure(fabric, probe, &fabric->pairs[round]);
            oob_watch(fabric->session.endpoint, probe->peer, OOB_WATCH_OFF);
        }
        barrier(fabric);
    }
}

static void publish_pairs(struct fabric *fabric)
{
    json_t *list = json_array();

    for (size_t round = 0; round < fabric->survey.rounds; round++) {
        const struct pair *pair = &fabric->pairs[round];

        document_append(list, json_pack(PAIR_FORMAT, pair->reached, pair->over_ud, pair->rtt_us,
                                        pair->bytes_per_second, (json_int_t)pair->packets,
                                        (json_int_t)pair->retransmits));
    }

    char *word = command_need(json_dumps(list, JSON_COMPACT | JSON_REAL_PRECISION(5)));
    publish(fabric, "pairs", word);
    publish(fabric, "failed", fabric->has_failed ? "yes" : "no");
    free(word);
    json_decref(list);
    barrier(fabric);
}

static void fetch_pairs(struct fabric *fabric, size_t rank)
{
    char *word = fetch(fabric, "pairs", rank);
    json_t *list = json_loads(word, 0, NULL);

    for (size_t round = 0; round < fabric->survey.rounds; round++) {
        struct pair *pair = survey_pair(&fabric->survey, rank, round);
        int reached;
        int over_ud;
        json_int_t packets;
        json_int_t retransmits;

        if (json_unpack(json_array_get(list, round), PAIR_FORMAT, &reached, &over_ud, &pair->rtt_us,
                        &pair->bytes_per_second, &packets, &retransmits) != 0)
            command_fail("ping-pmi-failed", HELP_ARGS("step", "reading the results", "cause",
                                                      "a rank runs another version of oob-ping"));
        pair->reached = reached;
        pair->over_ud = over_ud;
        pair->packets = (uint64_t)packets;
        pair->retransmits = (uint64_t)retransmits;
    }
    json_decref(list);
    free(word);
}

static bool has_any_failed(struct fabric *fabric)
{
    bool failed = false;

    for (size_t rank = 0; rank < fabric->survey.ranks && !failed; rank++) {
        char *word = fetch(fabric, "failed", rank);

        failed = strcmp(word, "yes") == 0;
        free(word);
    }
    return failed;
}

/* Gives the status of the whole job. */
static int show_survey(struct fabric *fabric)
{
    struct survey *survey = &fabric->survey;
    int status = COMMAND_SUCCEEDED;

    survey->members = command_need(calloc(survey->ranks, sizeof *survey->members));
    survey->pairs = command_need(calloc(survey->ranks * survey->rounds, sizeof *survey->pairs));
    for (size_t rank = 0; rank < survey->ranks; rank++) {
        survey->members[rank].host = fetch(fabric, "host", rank);
        fetch_pairs(fabric, rank);
    }
    survey_judge(survey);

    if (fabric->options->json) {
        matrix_print_json(survey);
    } else {
        if (!fabric->options->quiet)
            matrix_print(survey);
        matrix_print_findings(survey);
    }
    command_flush();

    for (size_t index = 0; index < survey->ranks * survey->rounds; index++)
        if (!survey->pairs[index].reached)
            status = COMMAND_UNANSWERED;
    for (size_t rank = 0; rank < survey->ranks; rank++)
        free(survey->members[rank].host);
    free(survey->members);
    free(survey->pairs);
    return has_any_failed(fabric) ? COMMAND_FAILED : status;
}

static int survey_job(struct fabric *fabric)
{
    introduce(fabric);
    find_reachable(fabric);
    run_rounds(fabric, measure_latency);
    run_rounds(fabric, measure_stream);
    publish_pairs(fabric);
    int status = fabric->pmi.rank == 0 ? show_survey(fabric) : COMMAND_SUCCEEDED;

    /* A rank that failed early would end the job before rank 0 has printed. */
    barrier(fabric);
    return status;
}

int fabric_main(const struct ping_options *options)
{
    struct fabric fabric = {.options = options};

    check(&fabric, pmi_client_open(&fabric.pmi));
    if (fabric.pmi.size < 2) {
        check(&fabric, pmi_client_finish(&fabric.pmi));
        command_fail("ping-no-target", NULL);
    }
    set_key(&fabric);

    /* A host whose port is down says so and stays in the job, so that the others are tested. */
    fabric.has_failed = !command_try_endpoint(options->config);
    if (!fabric.has_failed)
        session_open(&fabric.session, options);

    size_t rounds = MIN(fabric.pmi.size - 1, options->sample);
    unsigned char *source =
        command_need(payload_source_new(MAX(options->size, STREAM_MESSAGE_BYTES)));
    fabric.survey = (struct survey){.ranks = fabric.pmi.size, .rounds = rounds};
    fabric.probes = command_need(calloc(rounds, sizeof *fabric.probes));
    fabric.pairs = command_need(calloc(rounds, sizeof *fabric.pairs));
    for (size_t round = 0; round < rounds; round++)
        fabric.probes[round] = (struct probe){.session = &fabric.session, .source = source};

    int status = survey_job(&fabric);

    for (size_t round = 0; round < rounds; round++)
        probe_clear(&fabric.probes[round]);
    if (fabric.session.endpoint)
        session_close(&fabric.session);
    check(&fabric, pmi_client_finish(&fabric.pmi));
    free(fabric.pairs);
    free(fabric.probes);
    free(source);
    return status;
}
