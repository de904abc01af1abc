#include "testing.h"

#include <stdbool.h>

#include "util/quantity.h"
#include "util/suspension.h"

/* Whether a wait of that many punctual slices, and as many that end 2 s late, is a suspension. */
static bool counts_as_suspension(unsigned punctual, unsigned late)
{
    struct sliced_wait wait = {0};
    uint64_t before = suspension_count();

    for (unsigned i = 0; i < punctual + late; i++)
        suspension_note_slice(&wait, SUSPENSION_SLICE_NS + (i < late ? 2 * NS_PER_S : 0));
    suspension_note_wait(&wait);
    return suspension_count() != before;
}

TEST(a_freeze_counts_only_if_it_is_a_share_of_the_wait)
{
    assert_false(counts_as_suspension(10, 0));
    assert_true(counts_as_suspension(10, 1));
    assert_false(counts_as_suspension(1000, 1));
    assert_true(counts_as_suspension(1000, 3));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_freeze_counts_only_if_it_is_a_share_of_the_wait),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
