#include "testing.h"

#include <math.h>

#include "driver/usage.h"
#include "suite/limits/limits.h"
#include "suite/workload/group.h"
#include "util/quantity.h"

#define MIB (1 << 20)

static const char sysbench_report[] = "10.00 MiB transferred (3215.14 MiB/sec)\n"
                                      "    events per second:     0.03\n"
                                      "    read, MiB/s:                  556.24\n"
                                      "    total time:                          80.0000s\n"
                                      "    total number of events:              2\n"
                                      "         min:                                    0.00\n"
                                      "         max:                                    0.03\n"
                                      "         sum:                                    0.81\n";

static const char bonnie_report[] =
    "Writing intelligently...done\n"
    "1.98,2.00a,vm,1,1798178893,16M,,8192,5,,,1000,9,2000,9,,,+++++,+++,400,9,1,,,,,"
    "501,9,502,9,503,9,504,9,505,9,506,9,,61us,43us,,37us,6458us,100us,57us,226us,87us,6us,933us\n";

static int read_from(const struct workload *workload, const struct job *job, const char *name,
                     const char *report, double *value)
{
    AUTO_STRINGS struct strings lines = {0};
    AUTO_FREE char *copy = xstrdup(report);
    struct error err;

    for (char *rest = copy, *line; (line = strtok_r(rest, "\n", &rest));)
        strings_add(&lines, line);
    return workload->read(job, name, &lines, value, &err);
}

static void assert_reads(const struct workload *workload, const struct job *job, const char *name,
                         const char *report, double expected)
{
    double value = NAN;

    assert_int_equal(read_from(workload, job, name, report, &value), 0);
    assert_true(fabs(value - expected) <= 1e-9 * expected);
}

TEST(sysbench_figures_come_in_base_units)
{
    const struct workload *workload = &sysbench_memory_workload;
    double value;

    assert_reads(workload, NULL, "bandwidth", sysbench_report, 3215.14 * MIB);
    assert_reads(workload, NULL, "read", sysbench_report, 556.24 * MIB);
    assert_reads(workload, NULL, "latency_mean", sysbench_report, 405000);
    assert_reads(workload, NULL, "rate", sysbench_report, 0.025);
    assert_reads(workload, NULL, READING_TIMED, sysbench_report, 80e9);
    assert_int_equal(read_from(workload, NULL, "latency_min", sysbench_report, &value), -ERANGE);
    assert_int_equal(read_from(workload, NULL, "write", sysbench_report, &value), -EINVAL);
}

TEST(bonnie_columns_are_found)
{
    double value;

    assert_reads(&bonnie_workload, NULL, "write", bonnie_report, 1024000);
    assert_reads(&bonnie_workload, NULL, "rewrite", bonnie_report, 2048000);
    assert_reads(&bonnie_workload, NULL, "seek", bonnie_report, 400);
    assert_reads(&bonnie_workload, NULL, "create", bonnie_report, 501);
    assert_reads(&bonnie_workload, NULL, "random_delete", bonnie_report, 506);
    assert_int_equal(read_from(&bonnie_workload, NULL, "read", bonnie_report, &value), -ERANGE);
}

TEST(damaged_reports_give_a_positive_number_or_an_error)
{
    struct random random = {1};

    for (int i = 0; i < 200; i++) {
        AUTO_FREE char *sysbench = random_mutation(&random, sysbench_report);
        AUTO_FREE char *bonnie = random_mutation(&random, bonnie_report);
        double value;

        if (read_from(&sysbench_cpu_workload, NULL, "latency_mean", sysbench, &value) == 0)
            assert_true(value > 0 && isfinite(value));
        if (read_from(&bonnie_workload, NULL, "random_stat", bonnie, &value) == 0)
            assert_true(value > 0 && isfinite(value));
    }
}

TEST(a_patterns_match_must_be_only_a_number)
{
    struct workload_options options = {0};
    const struct job job = {.name = "own", .options = &options};
    double value;

    strings_add(&options.metrics, "took:ms=took ([\\d.]+) ms");
    strings_add(&options.metrics, "score=score=(\\S+)");
    strings_add(&options.metrics, "bare=\\d+$");
    assert_reads(&custom_workload, &job, "took", "x\ntook 1.5 ms\ntook 9 ms", 1.5e6);
    assert_reads(&custom_workload, &job, "score", "score=2e3", 2000);
    assert_reads(&custom_workload, &job, "bare", "a1 b42", 42);
    assert_int_equal(read_from(&custom_workload, &job, "score", "score=1,234", &value), -EINVAL);
    assert_int_equal(read_from(&custom_workload, &job, "score", "score=inf", &value), -EINVAL);
    assert_int_equal(read_from(&custom_workload, &job, "score", "", &value), -EINVAL);
    strings_clear(&options.metrics);
}

TEST(a_damaged_metric_pattern_is_read_or_refused)
{
    struct random random = {2};

    for (int i = 0; i < 500; i++) {
        AUTO_FREE char *rule = random_mutation(&random, "a:ms:lower=x[\\d[:space:]]*(\\d+)\\.");
        struct workload_options options = {0};
        double value;

        strings_add(&options.metrics, rule);
        if (read_from(&custom_workload, &(struct job){.options = &options}, "a", "x 12.", &value) ==
            0)
            assert_true(value >= 0 && value <= 12e9);
        strings_clear(&options.metrics);
    }
}

TEST(a_wrong_clock_is_caught_and_a_delay_is_not)
{
    const struct clock_reading first = {0, 500 * NS_PER_S, NS_PER_MS};
    struct error err;

    assert_int_equal(
        clock_check(&first, &(struct clock_reading){NS_PER_S, 505 * NS_PER_S, 9 * NS_PER_S}, &err),
        0);
    assert_int_equal(
        clock_check(&first, &(struct clock_reading){2 * NS_PER_S, 501 * NS_PER_S, 2 * NS_PER_S},
                    &err),
        -ERANGE);
    assert_contains(err.message, "slow");
    assert_int_equal(
        clock_check(&first, &(struct clock_reading){NS_PER_S, 502 * NS_PER_S, NS_PER_S}, &err),
        -ERANGE);
    assert_contains(err.message, "fast");
}

TEST(jains_index_ranges_from_one_over_n_to_one)
{
    assert_true(jain_index((double[]){3, 3, 3}, 3) == 1);
    assert_true(jain_index((double[]){8, 0, 0, 0}, 4) == 0.25);
}

TEST(cgroup_labels_match_whole_words)
{
    struct random random = {4};
    uint64_t sum;

    assert_true(counter_parse("8:0 rbytes=5 wbytes=1\n8:16 rbytes=7\n", "rbytes=", &sum));
    assert_int_equal(sum, 12);
    assert_true(counter_parse("total_pgfault 9\npgfault 2\n", "pgfault ", &sum));
    assert_int_equal(sum, 2);
    assert_true(counter_parse("12 34\n", "", &sum));
    assert_int_equal(sum, 12);
    assert_false(counter_parse("oom_kill_disable 1\n", "oom_kill ", &sum));
    for (int i = 0; i < 1000; i++) {
        AUTO_FREE char *text = random_text(&random, "ab1 \n", 12);
        if (counter_parse(text, "a ", &sum))
            assert_true(sum > 0 && strstr(text, "a "));
    }
}

TEST(the_time_of_a_rise_in_cpu_use_is_found)
{
    struct cpu_sample samples[200];

    for (uint64_t i = 0; i < ARRAY_SIZE(samples); i++)
        samples[i] = (struct cpu_sample){1000 * i, i < 120 ? 500 * i : 1000 * i - 60000};
    assert_int_equal(cpu_samples_crossing_ns(samples, ARRAY_SIZE(samples), 40000, 0.75), 120000);
    assert_int_equal(cpu_samples_crossing_ns(samples, 120, 40000, 0.75), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(sysbench_figures_come_in_base_units),
        cmocka_unit_test(bonnie_columns_are_found),
        cmocka_unit_test(damaged_reports_give_a_positive_number_or_an_error),
        cmocka_unit_test(a_patterns_match_must_be_only_a_number),
        cmocka_unit_test(a_damaged_metric_pattern_is_read_or_refused),
        cmocka_unit_test(a_wrong_clock_is_caught_and_a_delay_is_not),
        cmocka_unit_test(jains_index_ranges_from_one_over_n_to_one),
        cmocka_unit_test(cgroup_labels_match_whole_words),
        cmocka_unit_test(the_time_of_a_rise_in_cpu_use_is_found),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
