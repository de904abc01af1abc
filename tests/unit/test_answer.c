/* The summary, word for word, and its estimate of the rounds that would decide a comparison. */
#include "testing.h"

#include <math.h>

#include "report/answer.h"
#include "stats/power.h"

#define ROUNDS 20

static struct result *result_of(const char *const *labels)
{
    struct result *result = result_new();

    for (; *labels; labels++) {
        json_object *entry = json_push(result_list(result, "targets"), json_object_new_object());

        json_set_text(entry, "label", *labels);
        json_set_text(entry, "runtime", *labels);
    }
    return result;
}

/* The samples alternate between `value` + `swing` and `value` - `swing`. */
static struct series *add(struct result *result, const char *metric, const char *target,
                          double value, double swing)
{
    struct series *series = result_series(result, &(struct series_key){metric, target, "node"},
                                          strstr(metric, ".memory") ? "B" : "ns", BETTER_LOWER);

    for (uint32_t round = 0; round < ROUNDS; round++)
        series_add(series, round, value + (round % 2 ? -swing : swing));
    return series;
}

static void assert_answer(struct result *result, size_t level, const char *expected)
{
    AUTO_FREE char *text = NULL;
    size_t length;
    FILE *out = open_memstream(&text, &length);

    result_analyse(result);
    AUTO_VIEW struct view view = view_of(result);
    AUTO_ANSWER struct answer answer = answer_of(&view);
    answer_write(&answer, level, &(struct document){&document_terminal, out});
    fclose(out);
    assert_string_equal(text, expected);
}

TEST(failures_and_differences_lead_and_doubts_follow)
{
    static const struct {
        const char *metric;
        double value, swing;
    } metrics[] = {
        {"lifecycle.total", 1000, 200},   {"lifecycle.total.cpu", 1100},
        {"lifecycle.total.memory", 2600}, {"lifecycle.create", 1020},
        {"lifecycle.create.cpu", 1300},   {"lifecycle.kill", 1000, 10},
        {"lifecycle.kill.cpu", 500},
    };
    AUTO_RESULT struct result *result = result_of((const char *const[]){"old", "new", NULL});
    json_object *warning =
        json_push(json_ensure_array(result->document, RESULT_WARNINGS), json_object_new_object());

    json_set_text(warning, "code", "busy");
    json_set_text(warning, "message", "it was busy");
    for (size_t i = 0; i < ARRAY_SIZE(metrics); i++) {
        add(result, metrics[i].metric, "old", 1000, 0);
        add(result, metrics[i].metric, "new", metrics[i].value, metrics[i].swing)->failures =
            i < 3 ? 3 : 0;
    }
    assert_answer(
        result, ANSWER_IN_FULL,
        "Failures, then proven differences, largest first (95% intervals in brackets):\n"
        "- new failed 3 of 23 attempts at total.\n"
        "- new uses more memory than old: total 2.60x (2.60-2.60).\n"
        "- new uses less CPU time than old: kill 0.50x (0.50-0.50).\n"
        "- new uses more CPU time than old: create 1.30x (1.30-1.30), total 1.10x (1.10-1.10).\n"
        "- new takes slightly more time than old: create 1.02x (1.02-1.02).\n"
        "\nWarning: it was busy.\n"
        "\nThe same within 5%:\n"
        "- new against old: kill time.\n"
        "\nUndecided:\n"
        "- new against old: total time 1.00x (0.80-1.20) needs about 710 rounds.\n");
}

TEST(real_runtimes_are_compared_with_each_other_and_come_first)
{
    AUTO_RESULT struct result *result = result_of((const char *const[]){"builtin", "a", "b", NULL});

    add(result, "lifecycle.total", "builtin", 100, 0);
    add(result, "lifecycle.total", "a", 800, 0);
    add(result, "lifecycle.total", "b", 400, 0);
    assert_answer(result, ANSWER_IN_FULL,
                  "Proven differences, largest first (95% intervals in brackets):\n"
                  "- b takes less time than a: total 0.50x (0.50-0.50).\n"
                  "- a takes more time than builtin: total 8.00x (8.00-8.00).\n"
                  "- b takes more time than builtin: total 4.00x (4.00-4.00).\n");
    assert_int_equal(result->comparison_count, 2);
    assert_answer(result, ANSWER_LEVEL_COUNT - 1,
                  "Proven differences, largest first (95% intervals in brackets):\n"
                  "- b against a: total time 0.50x (0.50-0.50).\n"
                  "- And 2 more between other pairs of targets.\n");
}

TEST(a_real_baseline_needs_no_further_pairs)
{
    AUTO_RESULT struct result *result = result_of((const char *const[]){"a", "b", "c", NULL});

    add(result, "x.time", "a", 100, 0);
    add(result, "x.time", "b", 200, 0);
    add(result, "x.time", "c", 300, 0);
    result_analyse(result);
    assert_int_equal(result->peer_comparison_count, 0);
}

/* Compares two targets whose times differ by `factor`, with about 10% of noise in each sample. */
static struct comparison simulate(struct random *random, double factor, uint32_t rounds)
{
    AUTO_RESULT struct result *result = result_of((const char *const[]){"a", "b", NULL});

    for (int target = 0; target < 2; target++) {
        struct series *series = result_series(
            result, &(struct series_key){"x.time", target ? "b" : "a", "node"}, "ns", BETTER_LOWER);

        for (uint32_t round = 0; round < rounds; round++) {
            double noise = -1.5;

            for (int i = 0; i < 3; i++)
                noise += (double)random_below(random, 1000) / 1000;
            series_add(series, round, (target ? factor : 1) * exp(0.2 * noise));
        }
    }
    result_analyse(result);

    struct comparison comparison = result->comparisons[0];
    comparison.verdict = comparison_direction(&comparison);
    return comparison;
}

TEST(the_estimated_rounds_usually_decide_and_a_quarter_of_them_usually_do_not)
{
    /* 2.5% is the hardest case: halfway between no difference and the limit of "same". */
    static const struct {
        double factor;
        int least_decided;
    } cases[] = {{1, 42}, {1.025, 31}, {1.06, 42}};
    struct random random = {1};

    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        int tried = 0, decided = 0, decided_early = 0;

        while (tried < 60) {
            struct comparison first = simulate(&random, cases[i].factor, 15);

            if (first.verdict != VERDICT_UNRESOLVED)
                continue;
            uint32_t rounds = (uint32_t)rounds_to_decide(&(struct undecided_ratio){
                15, first.ratio, first.ci_low, first.ci_high, 1, SAME_WITHIN});
            tried++;
            decided += simulate(&random, cases[i].factor, rounds).verdict != VERDICT_UNRESOLVED;
            decided_early +=
                simulate(&random, cases[i].factor, rounds / 4).verdict != VERDICT_UNRESOLVED;
        }
        assert_in_range(decided, cases[i].least_decided, 60);
        assert_in_range(decided_early, 0, 40);
    }
}

TEST(no_number_of_rounds_decides_a_change_the_size_of_the_drift)
{
    struct undecided_ratio undecided = {20, 1.1, 1.0999, 1.1001, 1, 0.1, 0.1};

    assert_true(rounds_to_decide(&undecided) > 100);
    undecided.low = 0;
    assert_true(isinf(rounds_to_decide(&undecided)));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(failures_and_differences_lead_and_doubts_follow),
        cmocka_unit_test(real_runtimes_are_compared_with_each_other_and_come_first),
        cmocka_unit_test(a_real_baseline_needs_no_further_pairs),
        cmocka_unit_test(the_estimated_rounds_usually_decide_and_a_quarter_of_them_usually_do_not),
        cmocka_unit_test(no_number_of_rounds_decides_a_change_the_size_of_the_drift),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
