/* The gate's verdict on a result, and the words for it. */
#include "testing.h"

#include <math.h>

#include "report/gate.h"
#include "result/gate.h"

#define ROUNDS 40

static void add(struct result *result, const char *metric, enum better better, double old,
                double new)
{
    for (uint32_t round = 0; round < ROUNDS; round++) {
        series_add(result_series(result, &(struct series_key){metric, "old", "node"}, "", better),
                   round, old);
        series_add(result_series(result, &(struct series_key){metric, "new", "node"}, "", better),
                   round, new);
    }
}

static struct result *two_targets(void)
{
    struct result *result = result_new();

    json_set_text(json_push(result_list(result, "targets"), json_object_new_object()), "label",
                  "old");
    json_set_text(json_push(result_list(result, "targets"), json_object_new_object()), "label",
                  "new");
    return result;
}

static enum gate_verdict conclude(struct result *result)
{
    gate_record(result, &(struct gate){0.03, 1});
    enum gate_verdict verdict = gate_conclude(result, 0.03, 1, true);

    result_analyse(result);
    return verdict;
}

static enum gate_verdict verdict_on(enum better better, double old, double new)
{
    AUTO_RESULT struct result *result = two_targets();

    add(result, "x.metric", better, old, new);
    return conclude(result);
}

TEST(worse_means_lower_where_higher_is_better)
{
    assert_int_equal(verdict_on(BETTER_HIGHER, 100, 90), GATE_REGRESSION);
    assert_int_equal(verdict_on(BETTER_HIGHER, 100, 110), GATE_PASS);
    assert_int_equal(verdict_on(BETTER_LOWER, 100, 90), GATE_PASS);
    assert_int_equal(verdict_on(BETTER_LOWER, 100, 110), GATE_REGRESSION);
}

TEST(zero_is_gated_and_a_negative_value_is_not)
{
    assert_int_equal(verdict_on(BETTER_LOWER, 0, 0), GATE_PASS);
    assert_int_equal(verdict_on(BETTER_LOWER, 0, 1), GATE_REGRESSION);
    assert_int_equal(verdict_on(BETTER_HIGHER, 1, 0), GATE_REGRESSION);
    assert_int_equal(verdict_on(BETTER_LOWER, -1, 1), GATE_UNDECIDED);
}

/* Without a gate, a difference within 5% is called "same". */
TEST(a_small_regression_is_worse_in_the_table_and_first_in_the_words)
{
    AUTO_RESULT struct result *result = two_targets();
    AUTO_STRINGS struct strings sentences = {0};

    add(result, "x.faster", BETTER_LOWER, 100, 50);
    add(result, "x.slower", BETTER_LOWER, 100, 104);
    assert_int_equal(conclude(result), GATE_REGRESSION);
    assert_int_equal(result->comparisons[1].verdict, VERDICT_WORSE);
    assert_true(fabs(result->comparisons[1].ratio - 1.04) < 1e-6);
    assert_int_equal(result->comparisons[0].verdict, VERDICT_BETTER);
    assert_int_equal(result->comparisons[0].gate, GATE_PASS);

    gate_describe(result, &sentences);
    assert_string_equal(sentences.items[0], "Gate: regression, found after 40 rounds.");
    assert_contains(sentences.items[1], "x.slower of new against old: +4.0% (");
    assert_contains(sentences.items[2], "x.faster of new against old: -50.0% (");
}

TEST(a_target_that_was_compared_with_none_prevents_a_pass)
{
    AUTO_RESULT struct result *result = two_targets();
    AUTO_STRINGS struct strings sentences = {0};

    json_set_text(json_push(result_list(result, "targets"), json_object_new_object()), "label",
                  "skipped");
    add(result, "x.metric", BETTER_LOWER, 100, 100);
    assert_int_equal(conclude(result), GATE_UNDECIDED);
    gate_describe(result, &sentences);
    assert_contains(sentences.items[0], "nothing to compare skipped with");
}

/* A stored result may have been edited. */
TEST(a_damaged_gate_is_described_without_a_crash)
{
    struct random random = {18};
    AUTO_RESULT struct result *result = two_targets();
    unsigned parsed = 0;

    add(result, "x.metric", BETTER_LOWER, 100, 104);
    conclude(result);
    AUTO_FREE char *whole =
        xstrdup(json_compact(json_object_object_get(result->document, GATE_KEY)));
    for (int i = 0; i < 3000; i++) {
        AUTO_FREE char *text = random_mutation(&random, whole);
        AUTO_STRINGS struct strings sentences = {0};
        json_object *gate;
        struct error err;

        if (json_parse(text, strlen(text), &gate, &err) < 0)
            continue;
        parsed++;
        json_set(result->document, GATE_KEY, gate);
        result_analyse(result);
        gate_describe(result, &sentences);

        const struct comparison *comparison = result->comparisons;
        assert_true(comparison->ci_low <= comparison->ratio &&
                    comparison->ratio <= comparison->ci_high);
        assert_int_equal(sentences.count > 0, result_has_gate(result));
    }
    assert_true(parsed > 100);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(worse_means_lower_where_higher_is_better),
        cmocka_unit_test(zero_is_gated_and_a_negative_value_is_not),
        cmocka_unit_test(a_small_regression_is_worse_in_the_table_and_first_in_the_words),
        cmocka_unit_test(a_target_that_was_compared_with_none_prevents_a_pass),
        cmocka_unit_test(a_damaged_gate_is_described_without_a_crash),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
