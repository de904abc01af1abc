/* The parser of --ready. */
#include "testing.h"

#include <string.h>

#include "suite/ready_check.h"
#include "util/random.h"

static void reads_each_form(void **state)
{
    struct ready_check check;
    struct error err;

    (void)state;
    assert_int_equal(ready_check_parse("log:tcp:80 is up", &check, &err), 0);
    assert_true(check.kind == READY_LOG && strcmp(check.text, "tcp:80 is up") == 0);
    assert_int_equal(ready_check_parse("tcp:65535", &check, &err), 0);
    assert_true(check.kind == READY_TCP && check.port == 65535);
    assert_int_equal(ready_check_parse("http:80", &check, &err), 0);
    assert_true(check.kind == READY_HTTP && check.port == 80 && strcmp(check.text, "/") == 0);
    assert_int_equal(ready_check_parse("http:8080/a?b=c", &check, &err), 0);
    assert_string_equal(check.text, "/a?b=c");
    assert_int_equal(ready_check_parse("tcp:80/", &check, &err), -EINVAL);
}

/* Whatever is accepted has a real port, and a path that cannot change the request around it. */
static void accepts_only_what_is_safe_to_send(void **state)
{
    static const char *const pieces[] = {"0", "8", "65", "/", "a", " ", "\r\n", "\xc3", "-", ":"};
    struct random random = {19};
    size_t accepted = 0;

    (void)state;
    for (int i = 0; i < 20000; i++) {
        AUTO_STRINGS struct strings parts = {0};
        struct ready_check check;
        struct error err;

        strings_add(&parts, i % 2 ? "http:" : "tcp:");
        for (uint64_t left = random_below(&random, 7); left > 0; left--)
            strings_add(&parts, pieces[random_below(&random, ARRAY_SIZE(pieces))]);
        AUTO_FREE char *text = strings_join(&parts, "");
        if (ready_check_parse(text, &check, &err) < 0)
            continue;
        accepted++;
        assert_true(check.port > 0 && check.port == strtoul(strchr(text, ':') + 1, NULL, 10));
        assert_true(check.text[0] == '/' && !strpbrk(check.text, " \r\n\xc3"));
    }
    assert_true(accepted > 100);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(reads_each_form),
        cmocka_unit_test(accepts_only_what_is_safe_to_send),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
