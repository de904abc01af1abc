#include "rounds/rounds.h"

#include <stdarg.h>
#include <stdio.h>

#include "util/message.h"
#include "util/stop.h"

#define FAILURES_BEFORE_DROP 3

void rounds_add_arm(struct rounds *rounds, struct target *target, json_object *params, void *data)
{
    *ARRAY_APPEND(rounds->arms, rounds->arm_count) = (struct arm){target, params, data};
}

static struct series_key key_of(const struct trial *trial, const struct metric *metric)
{
    return (struct series_key){metric ? metric->name : NULL, trial->arm->target->spec.label,
                               trial->recorder->host, trial->arm->params};
}

static void add_params(json_object *to, json_object *from)
{
    json_member_foreach (from, member)
        json_set(to, member.key, json_object_get(member.val));
}

static struct series *series_of(struct trial *trial, const struct metric *metric,
                                json_object *params)
{
    const char *engine = trial->arm->target->spec.engine;
    struct series_key key = key_of(trial, metric);

    if (trial->warmup || !recorder_wants(trial->recorder, metric->name))
        return NULL;
    AUTO_JSON json_object *all = key.params = json_object_new_object();
    add_params(all, trial->arm->params);
    add_params(all, params);

    struct series *series =
        result_series(trial->recorder->result, &key, metric->unit, metric->better);
    if (metric->per_engine && engine && !series->engine)
        series->engine = xstrdup(engine);
    return series;
}

struct series *trial_record_with(struct trial *trial, const struct metric *metric,
                                 json_object *params, double value)
{
    struct series *series = series_of(trial, metric, params);

    if (series)
        series_add(series, trial->round, value);
    return series;
}

void trial_record(struct trial *trial, const struct metric *metric, double value)
{
    trial_record_with(trial, metric, NULL, value);
}

void trial_count_failure(struct trial *trial, const struct metric *metric)
{
    struct series *series = series_of(trial, metric, NULL);

    if (series)
        series->failures++;
}

void trial_skip(struct trial *trial, const struct metric *metric, const char *reason)
{
    const struct series_key key = key_of(trial, metric);

    if (recorder_wants(trial->recorder, metric->name))
        result_skip(trial->recorder->result, &key, reason);
}

void trial_note(struct trial *trial, const char *format, ...)
{
    const struct series_key key = key_of(trial, NULL);
    char text[1024];
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(text, sizeof(text), format, arguments);
    va_end(arguments);
    result_note(trial->recorder->result, &key, text);
}

void trial_report(struct trial *trial, const struct error *err)
{
    recorder_report(trial->recorder, trial->arm->target, trial->arm->params, err);
}

static void handle_failure(struct trial *trial, const struct error *err)
{
    struct arm *arm = trial->arm;

    trial_report(trial, err);
    arm->dropped = err->code == ETIMEDOUT || ++arm->failures_in_a_row == FAILURES_BEFORE_DROP;
    if (arm->dropped)
        trial_note(trial, "measured no further after %s",
                   err->code == ETIMEDOUT ? "a timeout" : "three failures in a row");
}

/*
 * Runs one round. Returns the number of arms that have not been dropped, or -ECANCELED. Sets
 * `*elapsed_ns` to the time that those arms took.
 */
static int run_round(struct rounds *rounds, struct schedule *schedule, struct recorder *recorder,
                     uint32_t round, bool warmup, uint64_t *elapsed_ns)
{
    AUTO_FREE size_t *order = xcalloc(rounds->arm_count, sizeof(size_t));
    int remaining = 0;

    *elapsed_ns = 0;
    random_order(&schedule->random, order, rounds->arm_count);
    for (size_t i = 0; i < rounds->arm_count; i++) {
        struct trial trial = {recorder, &rounds->arms[order[i]], round, warmup};
        uint64_t begin_ns = schedule->now_ns();
        struct error err;

        if (trial.arm->dropped)
            continue;
        int r = rounds->measure(&trial, rounds->context, &err);
        if (r == -ECANCELED || stop_requested())
            return -ECANCELED;
        if (r < 0)
            handle_failure(&trial, &err);
        else
            trial.arm->failures_in_a_row = 0;
        if (!trial.arm->dropped) {
            *elapsed_ns += schedule->now_ns() - begin_ns;
            remaining++;
        }
    }
    return remaining;
}

static uint64_t runs_that_fit(const struct rounds *rounds, uint64_t round_ns)
{
    uint64_t runs = rounds->budget_ns / (round_ns + 1);

    runs = rounds->max_runs && runs > rounds->max_runs ? rounds->max_runs : runs;
    runs = runs < rounds->min_runs ? rounds->min_runs : runs;
    return runs ? runs : 1;
}

int rounds_run(struct rounds *rounds, struct schedule *schedule, struct recorder *recorder,
               struct error *err)
{
    uint64_t runs = schedule->runs;
    uint64_t warmup = schedule->warmup == WARMUP_AUTOMATIC ? rounds->warmup : schedule->warmup;
    AUTO_FREE char *warming = xasprintf("%s: warm-up", rounds->title);
    uint64_t round_ns = 0;
    int remaining = (int)rounds->arm_count;

    for (uint32_t round = 0; round < warmup && remaining > 0; round++) {
        progress_show(warming, round, warmup);
        remaining = run_round(rounds, schedule, recorder, round, true, &round_ns);
    }
    /*
     * Choose the number of rounds only from how long a round takes. Deciding when to stop from the
     * sample values would bias the result.
     */
    for (uint32_t round = 0; remaining > 0; round++) {
        if (!runs && round_ns)
            runs = runs_that_fit(rounds, round_ns);
        if (runs && round >= runs)
            break;
        progress_show(rounds->title, round, runs ? runs : rounds->min_runs);
        remaining = run_round(rounds, schedule, recorder, round, false, &round_ns);
    }
    progress_clear();

    for (size_t i = 0; i < rounds->arm_count; i++)
        json_object_put(rounds->arms[i].params);
    free(rounds->arms);
    rounds->arms = NULL;
    rounds->arm_count = 0;
    return remaining < 0 ? error_set(err, ECANCELED, "interrupted") : 0;
}
