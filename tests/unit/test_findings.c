/* The findings, word for word, on results whose figures can be worked out by hand. */
#include "testing.h"

#include "report/report.h"

#define MAX_TARGETS 3

/* A target's samples alternate between `value` + `swing` and `value` - `swing`. */
struct fixture {
    const char *label; /* also serves as its driver and its runtime */
    double value, swing;
    size_t failures;
};

static void add_target(struct result *result, const struct metric *metric, uint32_t rounds,
                       const struct fixture *target)
{
    json_object *entry =
        json_push(json_ensure_array(result->document, "targets"), json_object_new_object());
    struct series *series =
        result_series(result, &(struct series_key){metric->name, target->label, "node"},
                      metric->unit, metric->better);

    json_set_text(entry, "label", target->label);
    json_set_text(entry, "driver", target->label);
    json_set_text(entry, "runtime", target->label);
    series->failures = target->failures;
    for (uint32_t round = 0; round < rounds; round++)
        series_add(series, round, target->value + (round % 2 ? -target->swing : target->swing));
}

static void assert_findings(struct result *result, const char *expected)
{
    AUTO_STRINGS struct strings sentences = {0};

    result_analyse(result);
    AUTO_VIEW struct view view = view_of(result);
    findings_collect(&view, true, &sentences);
    AUTO_FREE char *text = strings_join(&sentences, "\n");
    assert_string_equal(text, expected);
}

static const struct metric duration = {"x.time", "ns", BETTER_LOWER};
static const struct metric rate = {"x.rate", "Hz", BETTER_HIGHER};
static const struct metric footprint = {"x.size", "B", BETTER_LOWER};
static const struct metric capacity = {"x.capacity", "B", BETTER_HIGHER};
static const struct metric tally = {"x.count", "", BETTER_LOWER};

TEST(a_finding_claims_only_what_the_samples_show)
{
    /* clang-format off */
    static const struct {
        const struct metric *metric;
        uint32_t rounds;
        struct fixture targets[MAX_TARGETS];
        const char *expected;
    } cases[] = {
        {&duration, 10, {{"a", 200}},
         "x.time: the median for a is 200 ns."},
        /* The direction of the metric decides who wins, and the unit how it is said. */
        {&duration, 10, {{"a", 400}, {"b", 200}},
         "x.time: b is the fastest, at 200 ns. Against a, over 10 rounds, "
         "b is 2.00 times faster (95% interval 2.00 to 2.00)."},
        {&rate, 10, {{"a", 400}, {"b", 200}},
         "x.rate: a is the fastest, at 400 Hz. Against a, over 10 rounds, "
         "b is 2.00 times slower (95% interval 2.00 to 2.00)."},
        {&footprint, 10, {{"a", 200}, {"b", 400}},
         "x.size: a is the best, at 200 B. Against a, over 10 rounds, "
         "b is 2.00 times as high (95% interval 2.00 to 2.00)."},
        {&capacity, 10, {{"a", 200}, {"b", 400}}, ""},
        {&tally, 10, {{"a", 200}, {"b", 400}}, ""},
        /* Inverting a ratio swaps the ends of its interval. */
        {&duration, 10, {{"a", 600}, {"b", 250, 50}},
         "x.time: b is the fastest, at 250 ns. Against a, over 10 rounds, "
         "b is 2.40 times faster (95% interval 2.00 to 3.00)."},
        /* Six rounds are the fewest that give a verdict. */
        {&duration, 5, {{"a", 400}, {"b", 200}},
         "x.time: no verdict from 5 rounds; it takes at least 6. "
         "So far b has the best median, 200 ns."},
        {&duration, 6, {{"a", 200}, {"b", 400}},
         "x.time: a is the fastest, at 200 ns. Against a, over 6 rounds, "
         "b is 2.00 times slower (95% interval 2.00 to 2.00)."},
        /* A third target raises that to seven. */
        {&duration, 6, {{"a", 200}, {"b", 400}, {"c", 600}},
         "x.time: no clear winner. a has the best median, 200 ns, but is not clearly ahead of b, c. "
         "Against a, over 6 rounds, b looks 2.00 times slower, but that is not proven; "
         "c looks 3.00 times slower, but that is not proven."},
        {&duration, 10, {{"a", 200}, {"b", 204}},
         "x.time: no clear winner. a has the best median, 200 ns, but is not clearly ahead of b. "
         "Against a, over 10 rounds, b is slightly worse, by less than 5%."},
        {&duration, 10, {{"a", 200}, {"b", 201, 4}},
         "x.time: no clear winner. a has the best median, 200 ns, but is not clearly ahead of b. "
         "Against a, over 10 rounds, b is the same within 5%."},
        {&duration, 10, {{"a", 200}, {"b", 220, 80}},
         "x.time: no clear winner. a has the best median, 200 ns, but is not clearly ahead of b. "
         "Against a, over 10 rounds, b is undecided (ratio 0.70 to 1.50)."},
        /* Both beat the baseline, but their own intervals overlap. */
        {&duration, 10, {{"a", 600}, {"b", 250, 50}, {"c", 300}},
         "x.time: no clear winner. b has the best median, 250 ns, but is not clearly ahead of c. "
         "Against a, over 10 rounds, b is 2.40 times faster (95% interval 2.00 to 3.00); "
         "c is 2.00 times faster (95% interval 2.00 to 2.00)."},
        /* The control cannot win. */
        {&duration, 10, {{"a", 400}, {"host", 200}},
         "x.time: the median for a is 400 ns. Against a, over 10 rounds, "
         "host is 2.00 times faster (95% interval 2.00 to 2.00). "
         "With no container the median is 200 ns."},
        {&duration, 10, {{"builtin", 200}, {"a", 400}, {"b", 600}},
         "x.time: builtin is the fastest, at 200 ns. Of the other runtimes, a is the fastest, at "
         "400 ns. Against builtin, over 10 rounds, a is 2.00 times slower (95% interval 2.00 to "
         "2.00); b is 3.00 times slower (95% interval 3.00 to 3.00)."},
        {&duration, 10, {{"a", 200, .failures = 2}},
         "x.time: the median for a is 200 ns. a failed 2 times in 12."},
        {&duration, 0, {{"a", .failures = 3}}, "Nothing was measured."},
    };
    /* clang-format on */

    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        AUTO_RESULT struct result *result = result_new();

        for (size_t j = 0; j < MAX_TARGETS && cases[i].targets[j].label; j++)
            add_target(result, cases[i].metric, cases[i].rounds, &cases[i].targets[j]);
        assert_findings(result, cases[i].expected);
    }
}

TEST(with_only_the_control_the_three_longest_times_are_named)
{
    static const char *const names[] = {"x.a", "x.b", "x.c", "x.d"};
    static const double medians[] = {300, 100, 400, 200};
    AUTO_RESULT struct result *result = result_new();

    add_target(result, &footprint, 6, &(struct fixture){"host", 900});
    for (size_t i = 0; i < ARRAY_SIZE(names); i++)
        add_target(result, &(struct metric){names[i], "ns"}, 6,
                   &(struct fixture){"host", medians[i]});
    assert_findings(result, "x: the longest medians are x.c, 400 ns; x.a, 300 ns; x.d, 200 ns.");
}

TEST(an_interrupted_or_scaled_down_run_says_so_first)
{
    AUTO_RESULT struct result *result = result_new();

    add_target(result, &duration, 6, &(struct fixture){"a", 200});
    json_set_bool(result->document, "interrupted", true);
    json_set_number(json_ensure_object(result->document, "plan"), "scale", 0.25);
    assert_findings(result,
                    "The run was interrupted: only the samples taken before that are shown.\n"
                    "The plan ran at scale 0.25: these figures do not represent its full size.\n"
                    "x.time: the median for a is 200 ns.");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_finding_claims_only_what_the_samples_show),
        cmocka_unit_test(with_only_the_control_the_three_longest_times_are_named),
        cmocka_unit_test(an_interrupted_or_scaled_down_run_says_so_first),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
