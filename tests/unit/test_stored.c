/* Stored plans and results, whole and damaged. */
#include "testing.h"

#include <math.h>

#include "common/file.h"
#include "plan/setting.h"
#include "report/change.h"
#include "result/load.h"
#include "result/merge.h"
#include "run/plan_file.h"
#include "run/plan_outline.h"
#include "stats/unpaired.h"

static char *read_stored(const char *path)
{
    struct error err;
    char *text = NULL;

    assert_int_equal(file_read(path, 1 << 20, &text, NULL, &err), 0);
    return text;
}

/* The number of cells, or a negative errno. */
static int read_plan(const char *text, struct error *err)
{
    struct plan plan;
    struct plan_file file = {&plan};

    plan_init(&plan);
    int r = plan_file_read_text(&file, "p.yaml", text, strlen(text), err);
    if (r == 0) {
        json_object_put(plan_outline(&file));
        r = (int)plan.cell_count;
    }
    plan_file_clear(&file);
    plan_clear(&plan);
    return r;
}

TEST(a_damaged_plan_is_read_or_the_error_says_where)
{
    AUTO_FREE char *whole = read_stored("stored/plan-v1.yaml");
    struct random random = {1};
    struct error err;

    assert_int_equal(read_plan(whole, &err), 2);
    for (int i = 0; i < 2000; i++) {
        AUTO_FREE char *text = random_mutation(&random, whole);
        int cells = read_plan(text, &err);

        assert_int_not_equal(cells, 0);
        if (cells < 0)
            assert_contains(err.message, "p.yaml:");
    }
}

static void merge_and_compare(struct result *result)
{
    const struct change_rules rules = {.threshold = 0.1};
    AUTO_MERGER struct merger merger = {0};
    AUTO_CHANGES struct changes changes = {0};
    struct error err;

    assert_int_equal(merger_add(&merger, result, "r.json", &err), 0);
    AUTO_RESULT struct result *merged = merger_finish(&merger);
    assert_int_equal(merged->series_count, result->series_count);
    result_analyse(result);
    assert_int_equal(changes_find(result, result, &rules, &changes, &err), 0);
    assert_int_equal(changes.regressions, 0);
}

TEST(a_damaged_result_is_refused_or_can_be_used)
{
    AUTO_FREE char *whole = read_stored("stored/result-v1.json");
    struct random random = {2};
    size_t usable = 0;

    for (int i = 0; i < 600; i++) {
        AUTO_FREE char *text = random_mutation(&random, whole);
        AUTO_JSON json_object *json = NULL;
        AUTO_RESULT struct result *result = NULL;
        struct error err;

        if (json_parse(text, strlen(text), &json, &err) < 0 ||
            result_from_json(json, &result, &err) < 0)
            continue;
        merge_and_compare(result);
        usable++;
    }
    assert_true(usable > 20);
}

struct amounts {
    uint64_t size, unset, fixed;
    struct counts counts;
};

TEST(scaling_keeps_amounts_usable)
{
    static const struct option_def defs[] = {
        {"size", OPTION_SIZE, offsetof(struct amounts, size), .fallback = "1G", .scales = true},
        {"unset", OPTION_COUNT, offsetof(struct amounts, unset), .min = 5, .scales = true},
        {"fixed", OPTION_COUNT, offsetof(struct amounts, fixed), .fallback = "50"},
        {"counts", OPTION_COUNTS, offsetof(struct amounts, counts), .min = 2, .scales = true},
        {0},
    };
    struct amounts amounts = {0};
    struct error err;

    options_init(defs, &amounts);
    assert_int_equal(option_set(&defs[3], &amounts, "2,100,400", &err), 0);
    settings_scale(defs, &amounts, 0.01, false);
    assert_int_equal(amounts.size, 10 << 20);
    assert_int_equal(amounts.unset, 0);
    assert_int_equal(amounts.fixed, 50);
    assert_int_equal(amounts.counts.count, 2);
    assert_int_equal(amounts.counts.items[0], 2);
    assert_int_equal(amounts.counts.items[1], 4);
    options_clear(defs, &amounts);
}

TEST(intervals_widen_with_the_table_and_with_drift)
{
    const struct log_median old = {log(100), 0, 0}, new = {log(150), 0, 0};
    struct unpaired_ratio ratio = unpaired_ratio(&old, &new, 1, 0.2);

    assert_float_equal(unpaired_widening(1), 1, 1e-4);
    assert_float_equal(unpaired_widening(50), 3.2905 / 1.96, 1e-3);
    assert_float_equal(ratio.low, 1.5 / 1.2, 1e-6);
    assert_float_equal(ratio.high, 1.5 * 1.2, 1e-6);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_damaged_plan_is_read_or_the_error_says_where),
        cmocka_unit_test(a_damaged_result_is_refused_or_can_be_used),
        cmocka_unit_test(scaling_keeps_amounts_usable),
        cmocka_unit_test(intervals_widen_with_the_table_and_with_drift),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
