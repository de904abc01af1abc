/* The order and number of rounds, with a clock that only the trials advance. */
#include "testing.h"

#include <errno.h>

#include "rounds/rounds.h"

#define TRIAL_NS 10
#define AUTOMATIC WARMUP_AUTOMATIC

static const char *const labels[] = {"a", "b", "c"};
static const struct metric metric = {"x.time", "ns", BETTER_LOWER};
static uint64_t clock_ns, suspensions;

/* The inputs of a run of three arms, and what the run did. */
struct run {
    uint64_t seed, runs, warmup;
    struct rounds defaults;
    /*
     * How each turn of arm b ends: f fails, t times out, c is cancelled, s is suspended and
     * succeeds, z is suspended and times out. Any other succeeds.
     */
    const char *faults;

    char order[256]; /* the label of each trial's arm */
    size_t turns[ARRAY_SIZE(labels)], samples[ARRAY_SIZE(labels)], notes, warnings, records,
        failures, discards;
    bool incomplete;
    int status;
};

static uint64_t read_clock(void)
{
    return clock_ns;
}

static uint64_t read_suspensions(void)
{
    return suspensions;
}

static void discard(struct arm *arm, __attribute__((unused)) uint32_t round)
{
    ((struct run *)arm->data)->discards++;
}

static int measure(struct trial *trial, void *context, struct error *err)
{
    struct run *run = context;
    size_t arm = trial->arm->target->index, turn = run->turns[arm]++;
    int fault = arm == 1 && run->faults && turn < strlen(run->faults) ? run->faults[turn] : '.';

    assert_true(strlen(run->order) + 1 < sizeof(run->order));
    run->order[strlen(run->order)] = *labels[arm];
    clock_ns += fault == 't' ? 1000 * TRIAL_NS : TRIAL_NS;
    json_object *records = json_ensure_array(trial->recorder->result->document, "records");
    json_set_int(json_push(records, json_object_new_object()), RECORD_ROUND, trial->round);
    suspensions += fault == 's' || fault == 'z';
    if (fault == 'z') {
        trial_count_failure(trial, &metric);
        return error_set(err, ETIMEDOUT, "fault");
    }
    if (fault != '.' && fault != 's')
        return error_set(err, fault == 't' ? ETIMEDOUT : fault == 'c' ? ECANCELED : EIO, "fault");
    trial_record(trial, &metric, trial->round);
    return 0;
}

static struct run perform(struct run run)
{
    AUTO_RESULT struct result *result = result_new();
    struct recorder recorder = {result, "node", &(struct strings){0}};
    struct schedule schedule = {run.runs, run.warmup, {run.seed}, read_clock, read_suspensions};
    struct target targets[ARRAY_SIZE(labels)];
    struct rounds rounds = run.defaults;
    struct error err;

    rounds.title = "test";
    rounds.measure = measure;
    rounds.context = &run;
    rounds.discard = discard;
    for (size_t i = 0; i < ARRAY_SIZE(labels); i++) {
        targets[i] = (struct target){.spec.label = (char *)labels[i], .index = i, .named = true};
        rounds_add_arm(&rounds, &targets[i], NULL, &run);
    }
    run.status = rounds_run(&rounds, &schedule, &recorder, &err);
    run.incomplete = recorder.incomplete;
    run.notes = json_length(json_get(result->document, "notes", json_type_array));
    run.warnings = json_length(result_list(result, RESULT_WARNINGS));
    run.records = json_length(result_list(result, "records"));
    for (size_t i = 0; i < result->series_count; i++) {
        const struct series *series = result->series[i];

        run.samples[*series->key.target - 'a'] = series->count;
        run.failures += series->failures;
        /* Pairing needs each sample to be stored under the round that it was taken in. */
        for (size_t j = 0; j < series->count; j++)
            assert_int_equal(series->rounds[j], series->samples[j]);
    }
    return run;
}

TEST(each_round_runs_every_arm_once_and_every_order_occurs)
{
    static const char *const orders[] = {"abc", "acb", "bac", "bca", "cab", "cba"};
    struct run run = perform((struct run){.seed = 1, .runs = 60});
    size_t total = 0;

    for (size_t i = 0; i < ARRAY_SIZE(orders); i++) {
        size_t count = 0;

        for (const char *round = run.order; *round; round += 3)
            count += strncmp(round, orders[i], 3) == 0;
        assert_true(count > 0);
        total += count;
    }
    assert_int_equal(total, 60);
}

TEST(the_seed_decides_the_order)
{
    struct run first = perform((struct run){.seed = 7, .runs = 10});
    struct run again = perform((struct run){.seed = 7, .runs = 10});
    struct run other = perform((struct run){.seed = 8, .runs = 10});

    assert_string_equal(first.order, again.order);
    assert_string_not_equal(first.order, other.order);
}

TEST(options_and_the_budget_decide_the_number_of_rounds)
{
    /* A round takes 30 ns. */
    static const struct {
        struct run run;
        size_t warmups, samples;
    } cases[] = {
        {{.runs = 4, .warmup = AUTOMATIC, .defaults.warmup = 2}, 2, 4},
        {{.runs = 4, .warmup = 1, .defaults.warmup = 2}, 1, 4},
        {{.runs = 4, .warmup = 0, .defaults.warmup = 2}, 0, 4},
        {{.runs = 4, .defaults = {.budget_ns = 320, .min_runs = 6}}, 0, 4},
        {{.warmup = 1, .defaults.budget_ns = 320}, 1, 10},
        {{.warmup = 0, .defaults.budget_ns = 320}, 0, 10},
        {{.warmup = 1, .defaults = {.budget_ns = 320, .max_runs = 7}}, 1, 7},
        {{.warmup = 1, .defaults = {.budget_ns = 320, .min_runs = 12}}, 1, 12},
        {{.warmup = 1, .defaults.budget_ns = 1}, 1, 1},
    };

    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        struct run run = perform(cases[i].run);

        for (size_t arm = 0; arm < ARRAY_SIZE(labels); arm++) {
            assert_int_equal(run.turns[arm], cases[i].warmups + cases[i].samples);
            assert_int_equal(run.samples[arm], cases[i].samples);
        }
    }
}

TEST(a_timeout_or_three_failures_in_a_row_drop_only_that_arm)
{
    static const struct {
        const char *faults;
        size_t turns, samples, notes;
    } cases[] = {{"f", 8, 7, 0}, {"ff.ff", 8, 4, 0}, {".fff", 4, 1, 1}, {"..t", 3, 2, 1}};

    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        struct run run = perform((struct run){.runs = 8, .faults = cases[i].faults});

        assert_int_equal(run.status, 0);
        assert_true(run.incomplete);
        assert_int_equal(run.turns[1], cases[i].turns);
        assert_int_equal(run.samples[1], cases[i].samples);
        assert_int_equal(run.notes, cases[i].notes);
        assert_int_equal(run.samples[0] + run.samples[2], 16);
    }
}

TEST(a_timeout_in_the_warmup_does_not_use_up_the_budget)
{
    struct run run = perform((struct run){.warmup = 1, .defaults.budget_ns = 215, .faults = "t"});

    assert_int_equal(run.samples[0], 10);
}

TEST(cancelling_stops_at_once_and_keeps_the_samples)
{
    struct run run = perform((struct run){.runs = 8, .faults = "..c"});

    assert_int_equal(run.status, -ECANCELED);
    assert_int_equal(run.order[strlen(run.order) - 1], 'b');
    assert_int_equal(run.turns[1], 3);
    assert_int_equal(run.samples[1], 2);
    assert_false(run.incomplete);
}

TEST(a_suspended_round_leaves_no_sample_and_no_failure_and_is_run_again)
{
    static const struct {
        const char *faults;
        size_t repeats, warnings;
    } cases[] = {{"", 0, 0}, {"s", 1, 1}, {"..z", 1, 1}, {".zs.z", 3, 2}};

    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        struct run run = perform((struct run){.runs = 8, .faults = cases[i].faults});

        assert_int_equal(run.status, 0);
        assert_false(run.incomplete);
        assert_int_equal(run.turns[1], 8 + cases[i].repeats);
        for (size_t arm = 0; arm < ARRAY_SIZE(labels); arm++)
            assert_int_equal(run.samples[arm], 8);
        assert_int_equal(run.records, 24);
        assert_int_equal(run.failures, 0);
        assert_int_equal(run.discards, 3 * cases[i].repeats);
        assert_int_equal(run.warnings, cases[i].warnings);
    }
}

TEST(a_run_that_is_suspended_in_every_round_gives_up)
{
    struct run run = perform((struct run){.runs = 8, .faults = "..ssssssssssssssssssssssssssssss"});

    assert_true(run.incomplete);
    assert_int_equal(run.turns[1], 22);
    assert_int_equal(run.samples[0], 2);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_round_runs_every_arm_once_and_every_order_occurs),
        cmocka_unit_test(the_seed_decides_the_order),
        cmocka_unit_test(options_and_the_budget_decide_the_number_of_rounds),
        cmocka_unit_test(a_timeout_or_three_failures_in_a_row_drop_only_that_arm),
        cmocka_unit_test(a_timeout_in_the_warmup_does_not_use_up_the_budget),
        cmocka_unit_test(cancelling_stops_at_once_and_keeps_the_samples),
        cmocka_unit_test(a_suspended_round_leaves_no_sample_and_no_failure_and_is_run_again),
        cmocka_unit_test(a_run_that_is_suspended_in_every_round_gives_up),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
