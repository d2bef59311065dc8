#include "runtime/client/timing.h"

#include "runtime/util/clock.h"
#include "runtime/util/memory.h"

#define SIGNIFICANT_DIGITS 6

static const struct {
    const char *name;
    const char *meaning;
} phases[PHASES] = {
    [PHASE_PLAN] = {"plan", "ranks placed"},
    [PHASE_DAEMONS] = {"daemons", "every daemon joined"},
    [PHASE_SPAWN] = {"spawn", "every rank started"},
    [PHASE_WIREUP] = {"wireup", "first fence complete"},
    [PHASE_RUN] = {"run", "every rank ended"},
    [PHASE_SHUTDOWN] = {"shutdown", "every daemon exited"},
};

void timing_begin(struct timing *timing)
{
    *timing = (struct timing){.began_s = clock_now_s()};
}

void timing_reach(struct timing *timing, enum job_phase phase)
{
    if (timing->reached_s[phase] == 0)
        timing->reached_s[phase] = clock_now_s();
}

/* Each phase is charged the time by which it outlasted those before it, so that they add up. */
static json_t *describe(const struct timing *timing, json_t *counters)
{
    json_t *seconds = memory_check(json_object());
    double latest_s = timing->began_s;

    for (enum job_phase phase = 0; phase < PHASES; phase++) {
        double reached_s = timing->reached_s[phase];
        double took_s = reached_s > latest_s ? reached_s - latest_s : 0;

        if (reached_s > 0 && json_object_set_new(seconds, phases[phase].name, json_real(took_s)))
            memory_exhausted();
        latest_s += took_s;
    }
    return memory_check(json_pack("{so sf sO*}", "phases_s", seconds, "total_s",
                                  latest_s - timing->began_s, "counters", counters));
}

static long long counter(json_t *description, const char *name)
{
    return json_integer_value(json_object_get(json_object_get(description, "counters"), name));
}

static void print_table(json_t *description, FILE *stream)
{
    json_t *seconds = json_object_get(description, "phases_s");

    (void)fprintf(stream, "%-10s %9s  %s\n", "phase", "seconds", "until");
    for (enum job_phase phase = 0; phase < PHASES; phase++) {
        json_t *took = json_object_get(seconds, phases[phase].name);

        if (took)
            (void)fprintf(stream, "%-10s %9.4f  %s\n", phases[phase].name, json_real_value(took),
                          phases[phase].meaning);
    }
    (void)fprintf(stream, "%-10s %9.4f\n", "total",
                  json_real_value(json_object_get(description, "total_s")));
    if (!json_object_get(description, "counters"))
        return;

    (void)fprintf(
        stream,
        "oobrun sent %lld bytes, %lld without a copy, in %lld packets, with %lld retransmits\n",
        counter(description, "bytes_sent"), counter(description, "zero_copy_bytes"),
        counter(description, "packets_sent"), counter(description, "retransmits"));
}

void timing_print(const struct timing *timing, json_t *counters, bool as_json, FILE *stream)
{
    json_t *description = describe(timing, counters);

    if (as_json) {
        json_dumpf(description, stream, JSON_REAL_PRECISION(SIGNIFICANT_DIGITS));
        (void)fputc('\n', stream);
    } else {
        print_table(description, stream);
    }
    json_decref(description);
}
