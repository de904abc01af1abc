#include "testing.h"

#include <math.h>

#include "result/result.h"

static double uniform(struct random *random)
{
    return (double)(random_next(random) >> 11) * 0x1p-53;
}

/* Two modes and a long tail, as real start times have. */
static double noisy(struct random *random, double centre)
{
    double value = centre * (0.85 + 0.3 * uniform(random));

    value *= uniform(random) < 0.3 ? 1.5 : 1;
    return value * (uniform(random) < 0.03 ? 8 : 1);
}

static struct result *new_result(const char *labels)
{
    struct result *result = result_new();

    for (; *labels; labels++)
        json_set_text(
            json_push(json_ensure_array(result->document, "targets"), json_object_new_object()),
            "label", (char[]){*labels, '\0'});
    return result;
}

static struct series *series_of(struct result *result, int metric, char label)
{
    AUTO_FREE char *name = xasprintf("m.%d", metric);

    return result_series(result, &(struct series_key){name, (char[]){label, '\0'}, "h"}, "ns",
                         BETTER_LOWER);
}

TEST(the_interval_is_the_textbook_one)
{
    static const size_t cases[][3] = {{1, 1, 1},  {6, 1, 6},    {9, 2, 8},
                                      {10, 2, 9}, {30, 10, 21}, {100, 40, 61}};
    double ranks[100], low, high;

    for (size_t i = 0; i < ARRAY_SIZE(ranks); i++)
        ranks[i] = (double)i + 1;
    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        stats_median_ci95(ranks, cases[i][0], &low, &high);
        assert_int_equal(low, cases[i][1]);
        assert_int_equal(high, cases[i][2]);
    }
}

TEST(pairs_survive_a_missing_round_and_cancel_drift)
{
    AUTO_RESULT struct result *result = new_result("ab");

    for (uint32_t round = 0; round < 12; round++) {
        series_add(series_of(result, 0, 'a'), round, 1000 << round);
        if (round != 3)
            series_add(series_of(result, 0, 'b'), round, 500 << round);
    }
    result_analyse(result);
    assert_int_equal(result->comparison_count, 1);
    assert_int_equal(result->comparisons[0].pairs, 11);
    assert_true(result->comparisons[0].ratio == 0.5);
    assert_int_equal(result->comparisons[0].verdict, VERDICT_BETTER);

    series_of(result, 0, 'b')->better = BETTER_HIGHER;
    result_analyse(result);
    assert_int_equal(result->comparisons[0].verdict, VERDICT_WORSE);
}

static enum verdict verdict_for(double factor, uint32_t rounds)
{
    AUTO_RESULT struct result *result = new_result("ab");

    for (uint32_t round = 0; round < rounds; round++) {
        series_add(series_of(result, 0, 'a'), round, 1000);
        series_add(series_of(result, 0, 'b'), round, 1000 * factor + round % 3);
    }
    result_analyse(result);
    return result->comparisons[0].verdict;
}

TEST(a_small_difference_is_same_and_few_rounds_decide_nothing)
{
    assert_int_equal(verdict_for(1.03, 30), VERDICT_SAME);
    assert_int_equal(verdict_for(1.10, 30), VERDICT_WORSE);
    assert_int_equal(verdict_for(1.10, 300), VERDICT_WORSE);
    assert_int_equal(verdict_for(5, 5), VERDICT_UNRESOLVED);
    assert_int_equal(verdict_for(1, 5), VERDICT_UNRESOLVED);
}

/* Counts the tables, of 12 metrics and 3 targets, in which `metric` (-1: any) seems to differ. */
static int tables_with_a_verdict(int tables, uint32_t rounds, double factor, int metric)
{
    struct random random = {rounds};
    int found = 0;

    for (int table = 0; table < tables; table++) {
        AUTO_RESULT struct result *result = new_result("abc");
        bool any = false;

        for (int m = 0; m < 12; m++) {
            for (const char *label = "abc"; *label; label++) {
                struct series *series = series_of(result, m, *label);
                for (uint32_t round = 0; round < rounds; round++)
                    series_add(series, round,
                               noisy(&random, m == metric && *label == 'b' ? factor : 1));
            }
        }
        result_analyse(result);
        for (size_t i = 0; i < result->comparison_count; i++)
            any |= result->comparisons[i].verdict >= VERDICT_BETTER &&
                   (metric < 0 || result->comparisons[i].series == series_of(result, metric, 'b'));
        found += any;
    }
    return found;
}

TEST(equal_targets_give_a_false_verdict_in_at_most_one_table_in_twenty)
{
    assert_in_range(tables_with_a_verdict(300, 10, 1, -1), 0, 22);
    assert_in_range(tables_with_a_verdict(300, 30, 1, -1), 0, 22);
    assert_in_range(tables_with_a_verdict(150, 80, 1, -1), 0, 13);
}

TEST(a_real_difference_is_found_in_a_noisy_table)
{
    assert_in_range(tables_with_a_verdict(50, 40, 1.5, 4), 45, 50);
    assert_in_range(tables_with_a_verdict(50, 10, 10, 4), 35, 50);
}

TEST(the_baseline_is_the_first_target_with_the_same_kind_of_samples)
{
    AUTO_RESULT struct result *result = new_result("abcd");

    series_of(result, 0, 'a')->failures = 1;
    series_of(result, 0, 'd')->engine = xstrdup("docker");
    for (const char *label = "bcd"; *label; label++)
        series_add(series_of(result, 0, *label), 0, 5);
    result_analyse(result);
    assert_int_equal(result->comparison_count, 1);
    assert_string_equal(result->comparisons[0].baseline->key.target, "b");

    AUTO_JSON json_object *json = result_to_json(result);
    assert_contains(json_compact(json), "\"samples\":[],\"rounds\":[],\"median\":null");
}

TEST(a_baseline_of_zero_gives_no_ratio)
{
    AUTO_RESULT struct result *result = new_result("ab");

    series_add(series_of(result, 0, 'a'), 0, 0);
    series_add(series_of(result, 0, 'b'), 0, 5);
    result_analyse(result);
    assert_int_equal(result->comparison_count, 0);
}

TEST(samples_of_one_round_do_not_narrow_the_interval)
{
    AUTO_RESULT struct result *result = new_result("a");
    struct series *series = series_of(result, 0, 'a');

    for (uint32_t i = 0; i < 600; i++)
        series_add(series, i / 100, 10 + floor(i / 100.0));
    struct summary summary = series_summarise(series);
    assert_true(summary.ci_low == 10 && summary.median == 12.5 && summary.ci_high == 15);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_interval_is_the_textbook_one),
        cmocka_unit_test(pairs_survive_a_missing_round_and_cancel_drift),
        cmocka_unit_test(a_small_difference_is_same_and_few_rounds_decide_nothing),
        cmocka_unit_test(equal_targets_give_a_false_verdict_in_at_most_one_table_in_twenty),
        cmocka_unit_test(a_real_difference_is_found_in_a_noisy_table),
        cmocka_unit_test(the_baseline_is_the_first_target_with_the_same_kind_of_samples),
        cmocka_unit_test(a_baseline_of_zero_gives_no_ratio),
        cmocka_unit_test(samples_of_one_round_do_not_narrow_the_interval),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
