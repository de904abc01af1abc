#include "testing.h"

#include "util/cpus.h"

TEST(any_set_reads_back_from_its_list)
{
    struct random random = {1};

    for (int i = 0; i < 2000; i++) {
        cpu_set_t set, again;
        struct error err;

        CPU_ZERO(&set);
        for (uint64_t count = 1 + random_below(&random, 12); count; count--) {
            size_t cpu = random_below(&random, i % 2 ? 16 : CPU_SETSIZE);
            CPU_SET(cpu, &set);
        }
        AUTO_FREE char *list = cpus_format(&set);
        assert_int_equal(cpus_parse(list, &again, &err), 0);
        assert_true(CPU_EQUAL(&set, &again));
    }
}

TEST(refuses_text_that_is_not_a_list)
{
    static const char *const bad[] = {"",   "a",  "1,",  "3-1",
                                      "1-", "-1", "1 2", "0-99999999999999999999"};
    struct error err;
    cpu_set_t set;

    for (size_t i = 0; i < ARRAY_SIZE(bad); i++)
        assert_true(cpus_parse(bad[i], &set, &err) < 0);
    assert_int_equal(cpus_parse("0, 2 - 3\n", &set, &err), 0);
    assert_int_equal(CPU_COUNT(&set), 3);
}

TEST(any_text_gives_cpus_or_a_message)
{
    struct random random = {2};

    for (int i = 0; i < 20000; i++) {
        AUTO_FREE char *text = random_text(&random, "0129,- ", 10);
        struct error err = {0};
        cpu_set_t set;

        assert_true(cpus_parse(text, &set, &err) == 0 ? CPU_COUNT(&set) > 0
                                                      : err.message[0] != '\0');
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(any_set_reads_back_from_its_list),
        cmocka_unit_test(refuses_text_that_is_not_a_list),
        cmocka_unit_test(any_text_gives_cpus_or_a_message),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
