/* The machine's load from its counters, and which conditions earn a warning. */
#include "testing.h"

#include <math.h>

#include "common/counter.h"
#include "driver/container.h"
#include "suite/surroundings.h"
#include "util/cpus.h"
#include "util/quantity.h"

static const char stat_text[] = "cpu  900 900 900 900 900 900 900 900 0 0\n"
                                "cpu0 1 2 4 1000 1000 1000 1000 8 0 0\n"
                                "cpu1 10 20 40 1000 1000 1000 1000 80 0 0\n"
                                "cpu10 100 200 400 1000 1000 1000 1000 800 0 0\n"
                                "intr 5 5\n";

static struct cpu_times times_of(const char *text, const char *list)
{
    struct error err;
    cpu_set_t cpus;

    assert_int_equal(cpus_parse(list, &cpus, &err), 0);
    return cpu_times_parse(text, &cpus);
}

TEST(only_the_chosen_cpus_are_added_up)
{
    assert_int_equal(times_of(stat_text, "1").work_ns, 700 * NS_PER_MS);
    assert_int_equal(times_of(stat_text, "0,10").work_ns, 7070 * NS_PER_MS);
    assert_int_equal(times_of(stat_text, "0-1").steal_ns, 880 * NS_PER_MS);
    assert_int_equal(times_of("cpu0 1 2 3\n4 5 6 7 8\ncpu99999 1 1 1 1 1 1 1 1", "0").work_ns, 0);
}

TEST(a_damaged_stat_file_still_gives_whole_ticks_and_nothing_for_an_absent_cpu)
{
    struct random random = {1};

    for (int i = 0; i < 2000; i++) {
        AUTO_FREE char *text = random_mutation(&random, stat_text);

        assert_int_equal(times_of(text, "0-10").steal_ns % (10 * NS_PER_MS), 0);
        assert_int_equal(times_of(text, "777").work_ns, 0);
    }
}

TEST(the_runs_own_work_is_not_other_work)
{
    const struct load_counters before = {.stalled_us[PRESSURE_IO] = COUNTER_UNKNOWN};
    struct load_counters after = {
        .at_ns = 10 * NS_PER_S,
        .cpus = {15 * NS_PER_S, 5 * NS_PER_S},
        .own_ns = NS_PER_S,
        .children_ns = 4 * NS_PER_S,
        .cgroup_ns = 9 * NS_PER_S,
        .stalled_us = {5000000, 0, COUNTER_UNKNOWN},
        .quota_throttles = 7,
    };
    struct load load = load_between(&before, &after, 2);

    assert_float_equal(load.other_work, 0.25, 1e-6);
    assert_float_equal(load.steal, 0.25, 1e-6);
    assert_float_equal(load.pressure[PRESSURE_CPU], 0.5, 1e-6);
    assert_float_equal(load.quota_throttles, 7, 1e-6);
    assert_true(isnan(load.pressure[PRESSURE_IO]));

    after.cgroup_ns = COUNTER_UNKNOWN;
    assert_float_equal(load_between(&before, &after, 2).other_work, 0.5, 1e-6);
    after.children_ns = 16 * NS_PER_S;
    assert_true(load_between(&before, &after, 2).other_work == 0);
    after.cpus.work_ns = COUNTER_UNKNOWN;
    assert_true(isnan(load_between(&before, &after, 2).other_work));
}

/* The caller frees it. */
static char *list_warnings(const struct result *result, const char *key)
{
    AUTO_STRINGS struct strings texts = {0};

    json_array_foreach (result_list(result, RESULT_WARNINGS), warning)
        strings_add(&texts, json_get_text(warning, key));
    return strings_join(&texts, " ");
}

TEST(each_condition_has_its_threshold)
{
    static const struct {
        struct load load;
        int cpus;
        const char *codes;
    } cases[] = {
        {{30, 0.1, 0.05, {0.9, 0.01, 0.9}}, 2, ""},
        {{30, NAN, NAN, {NAN, NAN, NAN}, NAN, NAN}, 2, ""},
        {{30, 0.5}, 2, "busy"},
        {{0.1, 1}, 2, ""},
        {{30, 0.3}, 1, ""},
        {{30, 0.05}, 64, ""},
        {{30, 0.9, 0.3}, 4, "busy steal"},
        {{30, .pressure[PRESSURE_MEMORY] = 0.2}, 2, "memory-pressure"},
        {{30, .quota_throttles = 2}, 2, ""},
        {{30, .quota_throttles = 4, .thermal_throttles = 1}, 2, "throttled overheated"},
    };

    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        AUTO_RESULT struct result *result = result_new();

        warn_of_load(&(struct recorder){result, "node"}, &cases[i].load, cases[i].cpus);
        AUTO_FREE char *codes = list_warnings(result, "code");
        assert_string_equal(codes, cases[i].codes);
    }
}

TEST(only_targets_whose_cpus_are_known_can_be_unequal)
{
    AUTO_RESULT struct result *result = result_new();
    AUTO_JSON json_object *targets = json_object_new_object();
    struct recorder recorder = {result, "node"};

    json_ensure_object(targets, "unknown");
    json_set_text(json_ensure_object(targets, "a"), TARGET_CONTAINER_CPUS, "0-3");
    json_set_text(json_ensure_object(targets, "b"), TARGET_CONTAINER_CPUS, "0-3");
    warn_of_unequal_cpus(&recorder, targets);
    assert_null(result_list(result, RESULT_WARNINGS));

    json_set_text(json_ensure_object(targets, "c"), TARGET_CONTAINER_CPUS, "1");
    warn_of_unequal_cpus(&recorder, targets);
    AUTO_FREE char *text = list_warnings(result, "message");
    assert_contains(text, "(a: 0-3; b: 0-3; c: 1)");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(only_the_chosen_cpus_are_added_up),
        cmocka_unit_test(a_damaged_stat_file_still_gives_whole_ticks_and_nothing_for_an_absent_cpu),
        cmocka_unit_test(the_runs_own_work_is_not_other_work),
        cmocka_unit_test(each_condition_has_its_threshold),
        cmocka_unit_test(only_targets_whose_cpus_are_known_can_be_unequal),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
