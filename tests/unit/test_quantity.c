#include "testing.h"

#include "util/quantity.h"

static uint64_t parsed(int (*parse)(const char *, uint64_t *, struct error *), const char *text)
{
    struct error err;
    uint64_t value = 0;

    assert_int_equal(parse(text, &value, &err), 0);
    return value;
}

TEST(reads_what_people_type)
{
    assert_int_equal(parsed(parse_size, "4G"), UINT64_C(4) << 30);
    assert_int_equal(parsed(parse_size, " 4 gib "), UINT64_C(4) << 30);
    assert_int_equal(parsed(parse_size, "1.5K"), 1536);
    assert_int_equal(parsed(parse_duration, "500ms"), 500 * NS_PER_MS);
    assert_int_equal(parsed(parse_duration, "0.25"), 250 * NS_PER_MS);
    assert_int_equal(parsed(parse_count, "2e7"), 20000000);
    assert_int_equal(parsed(parse_count, "10_000"), 10000);
}

TEST(refuses_text_that_is_not_a_number)
{
    static const char *const bad[] = {"", "-1", "1.5", "0x10", "nan", "inf", "1 2", "1,5", "1e99"};
    struct error err;
    uint64_t value;

    for (size_t i = 0; i < ARRAY_SIZE(bad); i++) {
        assert_true(parse_count(bad[i], &value, &err) < 0);
        assert_contains(err.message, bad[i]);
    }
}

TEST(formats_in_a_readable_unit)
{
    assert_string_equal(format_quantity(13400000, "ns").text, "13.4 ms");
    assert_string_equal(format_quantity(999999, "ns").text, "1.00 ms");
    assert_string_equal(format_quantity(2 << 20, "B").text, "2.00 MiB");
    assert_string_equal(format_quantity(1500, "1/s").text, "1.50 k/s");
    assert_string_equal(format_quantity(0.5, "").text, "0.500");
}

TEST(any_duration_reads_back_from_its_text)
{
    struct random random = {1};

    for (int i = 0; i < 5000; i++) {
        uint64_t ns = 1000 + random_below(&random, UINT64_C(1) << random_below(&random, 45));
        uint64_t again = parsed(parse_duration, format_quantity((double)ns, "ns").text);

        assert_in_range(again, ns - ns / 150, ns + ns / 150);
    }
}

TEST(any_text_gives_a_value_or_a_message)
{
    struct random random = {2};

    for (int i = 0; i < 20000; i++) {
        AUTO_FREE char *text = random_text(&random, "0123456789.e+-_ GiBmsx%", i % 2 ? 6 : 90);
        struct error err = {0};
        uint64_t bytes = UINT64_MAX;

        if (parse_size(text, &bytes, &err) == 0)
            assert_true(bytes <= INT64_MAX);
        else
            assert_true(bytes == UINT64_MAX && err.message[0]);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(reads_what_people_type),
        cmocka_unit_test(refuses_text_that_is_not_a_number),
        cmocka_unit_test(formats_in_a_readable_unit),
        cmocka_unit_test(any_duration_reads_back_from_its_text),
        cmocka_unit_test(any_text_gives_a_value_or_a_message),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
