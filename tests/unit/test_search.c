/* The search for the smallest limit, against thresholds that are known. */
#include "testing.h"

#include "suite/limits/search.h"
#include "util/random.h"

/* Always works from `reliable` up. From `lucky` up to there, it fails every third attempt. */
struct threshold {
    uint64_t lucky, reliable, attempts;
};

static int attempt(uint64_t limit, void *context)
{
    struct threshold *threshold = context;

    threshold->attempts++;
    return limit >= threshold->reliable || (limit >= threshold->lucky && threshold->attempts % 3);
}

static void finds_the_reliable_limit_within_a_step(void **state)
{
    struct random random = {19};

    (void)state;
    for (int i = 0; i < 2000; i++) {
        uint64_t unit = i % 2 ? 1 : 65536, ceiling = unit * (1 + random_below(&random, 4096));
        uint64_t reliable = 1 + random_below(&random, ceiling), least;
        struct threshold threshold = {1 + random_below(&random, reliable), reliable};
        const struct search search = {unit, ceiling, 3, attempt, &threshold};

        assert_int_equal(search_least_limit(&search, &least), 0);
        assert_in_range(least, reliable, reliable + reliable / 32 + unit - 1);
        assert_true(least <= ceiling && least % unit == 0);
    }
}

static void finds_nothing_if_the_ceiling_is_unreliable(void **state)
{
    struct threshold threshold = {10, 65};
    uint64_t least = 1;

    (void)state;
    assert_int_equal(search_least_limit(&(struct search){1, 64, 3, attempt, &threshold}, &least),
                     0);
    assert_int_equal(least, 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(finds_the_reliable_limit_within_a_step),
        cmocka_unit_test(finds_nothing_if_the_ceiling_is_unreliable),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
