/* The error rates of the sequential test, simulated with a look after every few rounds. */
#include "testing.h"

#include <math.h>

#include "stats/sequential.h"

#define SIZE 0.03
#define MAX_ROUNDS 600
#define MAX_TESTS 6

typedef double noise(struct random *random, size_t round);

static double uniform(struct random *random)
{
    return ((double)(random_next(random) >> 11) + 0.5) / 0x1p53;
}

static double normal(struct random *random, __attribute__((unused)) size_t round)
{
    double radius = sqrt(-2 * log(uniform(random)));

    return 0.04 * radius * cos(2 * M_PI * uniform(random));
}

/* It has neither a mean nor a variance. */
static double cauchy(struct random *random, __attribute__((unused)) size_t round)
{
    return 0.02 * tan(M_PI * (uniform(random) - 0.5));
}

/* One sample in five waits for the kernel, and takes twice as long. */
static double stalls(struct random *random, size_t round)
{
    return normal(random, round) / 2 + (uniform(random) < 0.2 ? M_LN2 : 0);
}

/* Memory, which the kernel charges in steps that are larger than the size to detect. */
static double steps(struct random *random, __attribute__((unused)) size_t round)
{
    return uniform(random) < 0.3 ? 0.12 : 0;
}

/* A neighbour starts just as the test has learnt that the machine is quiet. */
static double gets_busy(struct random *random, size_t round)
{
    return normal(random, round) * (round < 5 ? 0.01 : 1.5);
}

static noise *const noises[] = {normal, cauchy, stalls, steps, gets_busy};

struct outcome {
    unsigned verdicts[3];
    unsigned covered; /* runs in which the first test's final interval holds the true difference */
    size_t rounds;    /* of all runs together */
};

/* In each run, the first of `tests` metrics is worse by `shift`, and the others are equal. */
static struct outcome simulate(noise *draw, double shift, size_t tests, size_t max_rounds,
                               unsigned runs)
{
    static double differences[MAX_TESTS][MAX_ROUNDS];
    struct random random = {18};
    struct outcome outcome = {0};

    for (unsigned run = 0; run < runs; run++) {
        enum sequential_verdict worst = SEQUENTIAL_UNDECIDED;
        size_t count = 0;

        while (worst == SEQUENTIAL_UNDECIDED && count < max_rounds) {
            for (size_t end = count + 1 + count / 8; count < end && count < max_rounds; count++)
                for (size_t i = 0; i < tests; i++) {
                    double old = draw(&random, count);

                    differences[i][count] = draw(&random, count) - old + (i ? 0 : shift);
                }
            worst = SEQUENTIAL_PASS;
            for (size_t i = 0; i < tests; i++) {
                enum sequential_verdict verdict = sequential_decide(
                    &(struct sequential_test){differences[i], count, SIZE, tests});

                worst = verdict > worst ? verdict : worst;
            }
        }
        struct sequential_estimate estimate =
            sequential_estimate(&(struct sequential_test){differences[0], count, SIZE, tests});
        outcome.verdicts[worst]++;
        outcome.covered += estimate.low <= shift && shift <= estimate.high;
        outcome.rounds += count;
    }
    return outcome;
}

/* The promised rates are 5 in 200. A count of up to 8 is within chance of that. */
TEST(equal_targets_pass_and_are_seldom_called_a_regression)
{
    for (size_t i = 0; i < ARRAY_SIZE(noises); i++) {
        struct outcome outcome = simulate(noises[i], 0, 1, MAX_ROUNDS, 200);

        assert_in_range(outcome.verdicts[SEQUENTIAL_REGRESSION], 0, 8);
        assert_in_range(outcome.verdicts[SEQUENTIAL_PASS], 190, 200);
        assert_in_range(outcome.covered, 190, 200);
    }
}

TEST(a_regression_of_the_size_is_found_and_seldom_passes)
{
    for (size_t i = 0; i < ARRAY_SIZE(noises); i++) {
        struct outcome outcome = simulate(noises[i], SIZE, 1, MAX_ROUNDS, 200);

        assert_in_range(outcome.verdicts[SEQUENTIAL_PASS], 0, 8);
        assert_in_range(outcome.verdicts[SEQUENTIAL_REGRESSION], 190, 200);
        assert_in_range(outcome.covered, 190, 200);
    }
}

TEST(more_metrics_bring_no_more_false_alarms)
{
    assert_in_range(simulate(cauchy, 0, MAX_TESTS, MAX_ROUNDS, 150).verdicts[SEQUENTIAL_REGRESSION],
                    0, 7);
    assert_in_range(simulate(normal, SIZE, MAX_TESTS, MAX_ROUNDS, 100).verdicts[SEQUENTIAL_PASS], 0,
                    5);
}

/* Wald's test, which is told the noise and may assume that it is normal, needs 26 on average. */
TEST(it_needs_at_most_twice_the_rounds_of_the_best_test)
{
    assert_in_range(simulate(normal, 0, 1, MAX_ROUNDS, 200).rounds / 200, 26, 52);
    assert_in_range(simulate(normal, 1, 1, MAX_ROUNDS, 200).rounds / 200, 6, 12);
}

TEST(too_few_rounds_decide_nothing)
{
    assert_int_equal(simulate(normal, 1, 1, 6, 20).verdicts[SEQUENTIAL_UNDECIDED], 20);

    const struct sequential_test one = {(double[]){0.5}, 1, SIZE, 1};
    struct sequential_estimate estimate = sequential_estimate(&one);
    assert_true(isinf(estimate.low) && isinf(estimate.high) && isinf(estimate.detectable));
    assert_true(estimate.centre == 0.5 && estimate.p_value == 1);
}

static enum sequential_verdict decide_constant(double difference)
{
    double differences[40];

    for (size_t i = 0; i < ARRAY_SIZE(differences); i++)
        differences[i] = difference;

    const struct sequential_test test = {differences, ARRAY_SIZE(differences), SIZE, 1};
    struct sequential_estimate estimate = sequential_estimate(&test);
    enum sequential_verdict verdict = sequential_decide(&test);
    assert_int_equal(verdict == SEQUENTIAL_PASS, estimate.high <= SIZE);
    assert_true(verdict != SEQUENTIAL_REGRESSION || (estimate.low > 0 && estimate.p_value <= 0.05));
    return verdict;
}

TEST(a_small_but_certain_difference_passes)
{
    assert_int_equal(decide_constant(0), SEQUENTIAL_PASS);
    assert_int_equal(decide_constant(SIZE / 3), SEQUENTIAL_PASS);
    assert_int_equal(decide_constant(SIZE), SEQUENTIAL_REGRESSION);
    assert_int_equal(decide_constant(INFINITY), SEQUENTIAL_REGRESSION);
    assert_int_equal(decide_constant(-INFINITY), SEQUENTIAL_PASS);
}

TEST(a_step_in_fewer_than_half_of_the_rounds_is_found)
{
    double differences[100];

    for (size_t i = 0; i < ARRAY_SIZE(differences); i++)
        differences[i] = i % 5 < 2 ? 0.12 : 0;

    const struct sequential_test test = {differences, ARRAY_SIZE(differences), SIZE, 1};
    assert_int_equal(sequential_decide(&test), SEQUENTIAL_REGRESSION);
    assert_true(sequential_estimate(&test).centre >= SIZE / 2);
}

TEST(a_large_regression_in_one_round_of_five_or_ten_never_passes)
{
    for (size_t period = 5; period <= 10; period += 5) {
        double differences[200];
        struct sequential_test test = {differences, 0, SIZE, 1};

        for (size_t i = 0; i < ARRAY_SIZE(differences); i++)
            differences[i] = i % period == 4 ? log(3) : 0;
        for (test.count = 1; test.count < ARRAY_SIZE(differences); test.count++)
            assert_int_not_equal(sequential_decide(&test), SEQUENTIAL_PASS);
        assert_int_equal(sequential_decide(&test), SEQUENTIAL_REGRESSION);
    }
}

/* Takes what 100 rounds call detectable when asked for too small a size, and then asks for that. */
TEST(the_detectable_size_is_detected)
{
    struct random random = {3};
    double differences[100];
    unsigned found = 0;

    for (int run = 0; run < 200; run++) {
        struct sequential_test test = {differences, ARRAY_SIZE(differences), SIZE / 10, 1};

        for (size_t i = 0; i < test.count; i++)
            differences[i] = normal(&random, i);
        test.size = sequential_estimate(&test).detectable;
        for (size_t i = 0; i < test.count; i++)
            differences[i] = normal(&random, i) + test.size;
        for (test.count = 10; test.count <= ARRAY_SIZE(differences); test.count += 2)
            if (sequential_decide(&test) == SEQUENTIAL_REGRESSION) {
                found++;
                break;
            }
    }
    assert_in_range(found, 170, 196);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(equal_targets_pass_and_are_seldom_called_a_regression),
        cmocka_unit_test(a_regression_of_the_size_is_found_and_seldom_passes),
        cmocka_unit_test(more_metrics_bring_no_more_false_alarms),
        cmocka_unit_test(it_needs_at_most_twice_the_rounds_of_the_best_test),
        cmocka_unit_test(too_few_rounds_decide_nothing),
        cmocka_unit_test(a_small_but_certain_difference_passes),
        cmocka_unit_test(a_step_in_fewer_than_half_of_the_rounds_is_found),
        cmocka_unit_test(a_large_regression_in_one_round_of_five_or_ten_never_passes),
        cmocka_unit_test(the_detectable_size_is_detected),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
