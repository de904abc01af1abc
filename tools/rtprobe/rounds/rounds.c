#include "rounds/rounds.h"

#include <stdarg.h>
#include <stdio.h>

#include "result/rollback.h"
#include "util/message.h"
#include "util/quantity.h"
#include "util/stop.h"

#define FAILURES_BEFORE_DROP 3
/* A large regression is proven within a dozen rounds, too few to say what else has changed. */
#define ROUNDS_TO_DESCRIBE_REGRESSION 30
#define SUSPENSIONS_BEFORE_GIVING_UP 20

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

static uint64_t count_suspensions(const struct schedule *schedule)
{
    return schedule && schedule->suspensions ? schedule->suspensions() : 0;
}

bool trial_was_suspended(const struct trial *trial)
{
    return count_suspensions(trial->schedule) != trial->suspensions;
}

void trial_report(struct trial *trial, const struct error *err)
{
    if (!trial_was_suspended(trial))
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
 * Runs each arm once. Returns the number of arms that have not been dropped, -ECANCELED, or -EAGAIN
 * if the run was suspended. Sets `*elapsed_ns` to the time that those arms took.
 */
static int try_round(struct rounds *rounds, struct schedule *schedule, struct recorder *recorder,
                     uint32_t round, bool warmup, uint64_t *elapsed_ns)
{
    AUTO_FREE size_t *order = xcalloc(rounds->arm_count, sizeof(size_t));
    uint64_t suspensions = count_suspensions(schedule);
    int remaining = 0;

    *elapsed_ns = 0;
    random_order(&schedule->random, order, rounds->arm_count);
    for (size_t i = 0; i < rounds->arm_count; i++) {
        struct trial trial = {recorder,   &rounds->arms[order[i]], round, warmup, schedule,
                              suspensions};
        uint64_t begin_ns = schedule->now_ns();
        struct error err;

        if (trial.arm->dropped)
            continue;
        int r = rounds->measure(&trial, rounds->context, &err);
        if (trial_was_suspended(&trial))
            return -EAGAIN;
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

/*
 * Like try_round(), but discards and repeats a round in which the run was suspended. Returns 0 if
 * that keeps happening.
 */
static int run_round(struct rounds *rounds, struct schedule *schedule, struct recorder *recorder,
                     uint32_t round, bool warmup, uint64_t *elapsed_ns)
{
    AUTO_RESULT_MARK struct result_mark mark = result_mark(recorder->result);
    struct error err;

    if (!warmup && schedule->before_round)
        schedule->before_round(schedule->watcher);
    for (unsigned attempt = 0; attempt < SUSPENSIONS_BEFORE_GIVING_UP; attempt++) {
        int remaining = try_round(rounds, schedule, recorder, round, warmup, elapsed_ns);

        if (remaining != -EAGAIN)
            return remaining;
        result_roll_back(recorder->result, &mark);
        for (size_t i = 0; rounds->discard && !warmup && i < rounds->arm_count; i++)
            rounds->discard(&rounds->arms[i], round);
        if (stop_requested())
            return -ECANCELED;
        if (!warmup && attempt == 0)
            recorder_warn(recorder, "suspended",
                          "rtprobe was suspended during round %u of %s, so that round was "
                          "discarded and run again",
                          round + 1, rounds->title);
    }
    error_format(&err, EAGAIN, "rtprobe was suspended in %d rounds in a row, and gave up",
                 SUSPENSIONS_BEFORE_GIVING_UP);
    recorder_report(recorder, NULL, NULL, &err);
    return 0;
}

static uint64_t runs_that_fit(const struct rounds *rounds, uint64_t round_ns)
{
    uint64_t runs = rounds->budget_ns / (round_ns + 1);

    runs = rounds->max_runs && runs > rounds->max_runs ? rounds->max_runs : runs;
    runs = runs < rounds->min_runs ? rounds->min_runs : runs;
    return runs ? runs : 1;
}

/* The number of rounds follows from their duration, since stopping on the samples biases them. */
static int run_fixed(struct rounds *rounds, struct schedule *schedule, struct recorder *recorder,
                     int remaining, uint64_t round_ns)
{
    uint64_t runs = schedule->runs;

    for (uint32_t round = 0; remaining > 0; round++) {
        if (!runs && round_ns)
            runs = runs_that_fit(rounds, round_ns);
        if (runs && round >= runs)
            break;
        progress_show(rounds->title, round, runs ? runs : rounds->min_runs);
        remaining = run_round(rounds, schedule, recorder, round, false, &round_ns);
    }
    return remaining;
}

static int run_until_decided(struct rounds *rounds, struct schedule *schedule,
                             struct recorder *recorder, int remaining)
{
    AUTO_FREE char *title = xasprintf("%s: seconds of the budget", rounds->title);
    uint64_t begin_ns = schedule->now_ns(), deadline_ns = schedule->gate_deadline_ns, round_ns;
    uint64_t budget_s = deadline_ns > begin_ns ? (deadline_ns - begin_ns) / NS_PER_S : 0;

    for (uint32_t done = 0, next_look = 1; remaining > 1;) {
        progress_show(title, (schedule->now_ns() - begin_ns) / NS_PER_S, budget_s + 1);
        remaining = run_round(rounds, schedule, recorder, done++, false, &round_ns);
        if (done == schedule->runs || schedule->now_ns() + round_ns > deadline_ns)
            break;
        if (done < next_look)
            continue;

        /* A look goes over all rounds so far, so look less often as they grow. */
        enum gate_verdict verdict = gate_decide(recorder->result, &schedule->gate);
        if (verdict == GATE_PASS || (verdict == GATE_NONE && done >= FAILURES_BEFORE_DROP) ||
            (verdict == GATE_REGRESSION && done >= ROUNDS_TO_DESCRIBE_REGRESSION))
            break;
        next_look = done + 1 + done / 64;
    }
    gate_record(recorder->result, &schedule->gate);
    return remaining;
}

int rounds_run(struct rounds *rounds, struct schedule *schedule, struct recorder *recorder,
               struct error *err)
{
    uint64_t warmup = schedule->warmup == WARMUP_AUTOMATIC ? rounds->warmup : schedule->warmup;
    AUTO_FREE char *warming = xasprintf("%s: warm-up", rounds->title);
    uint64_t round_ns = 0;
    int remaining = (int)rounds->arm_count;

    schedule->gate.first_series = recorder->result->series_count;
    for (uint32_t round = 0; round < warmup && remaining > 0; round++) {
        if (schedule->gate.detect > 0 && schedule->now_ns() > schedule->gate_deadline_ns)
            break;
        progress_show(warming, round, warmup);
        remaining = run_round(rounds, schedule, recorder, round, true, &round_ns);
    }
    remaining = schedule->gate.detect > 0
                    ? run_until_decided(rounds, schedule, recorder, remaining)
                    : run_fixed(rounds, schedule, recorder, remaining, round_ns);
    progress_clear();

    for (size_t i = 0; i < rounds->arm_count; i++)
        json_object_put(rounds->arms[i].params);
    free(rounds->arms);
    rounds->arms = NULL;
    rounds->arm_count = 0;
    return remaining < 0 ? error_set(err, ECANCELED, "interrupted") : 0;
}
