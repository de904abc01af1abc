#include "testing.h"

#include <stdbool.h>

#include "util/cause.h"

TEST(a_panic_gives_its_first_error)
{
    static const char *const cases[][2] = {
        {"", ""},
        {"first\nlast \r\n\n", "last"},
        {"a.c:1: no\nfatal error: no input\ncompilation ended\n", "compilation ended"},
        {"starting\npanic: no root [recovered]\n\tpanic: again\n\ngoroutine 1 [running]:\n"
         "main.main()\n\t/src/main.go:5 +0x18\n",
         "panic: no root [recovered]"},
        {"runtime/cgo: pthread_create failed: Operation not permitted\nSIGABRT: abort\n"
         "PC=0x7f m=0 sigcode=1\n\ngoroutine 0 [idle]:\nruntime: unknown pc\nfs 0x0\ngs 0x0\n",
         "runtime/cgo: pthread_create failed: Operation not permitted"},
        {"SIGSEGV: segmentation violation\nPC=0x1\n\ngoroutine 0 gp=0x5 m=0 mp=0x6 [idle]:\ngs 0x0",
         "SIGSEGV: segmentation violation"},
        {"fatal error: out of memory\n\nruntime stack:\nruntime.throw()\n",
         "fatal error: out of memory"},
        {"thread 'main' panicked at 'no root', src/main.rs:2:5\nnote: run with "
         "`RUST_BACKTRACE=1`\n",
         "thread 'main' panicked at 'no root', src/main.rs:2:5"},
        {"\nthread 'main' (77) panicked at src/main.rs:2:5:\nno root\nnote: run with\n"
         "thread 'main' panicked at core.rs:1:1:\npanic in a destructor\n",
         "thread 'main' (77) panicked at src/main.rs:2:5: no root"},
        {"thread 'main' has overflowed its stack\nfatal runtime error: stack overflow\n",
         "thread 'main' has overflowed its stack"},
    };

    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        AUTO_FREE char *cause = cause_in_output(cases[i][0]);
        assert_string_equal(cause, cases[i][1]);
    }
}

static bool have_same_cause(const char *one, const char *other)
{
    AUTO_FREE char *key = cause_key(cause_in_message(one));
    AUTO_FREE char *other_key = cause_key(cause_in_message(other));

    return strcmp(key, other_key) == 0;
}

TEST(only_what_changes_with_each_try_is_ignored)
{
    assert_true(have_same_cause(
        "the cpu test: create failed after 630 us: time=\"2026-01-01T10:00:09Z\" no rtprobe-0a1-9",
        "create failed after 4.83 ms: time=\"2026-01-01T10:00:10Z\" no rtprobe-0a1-a"));
    assert_true(have_same_cause("thread 'main' (13) panicked at a.rs:1:1: no /proc/13/ns",
                                "thread 'main' (300) panicked at a.rs:1:1: no /proc/300/ns"));
    assert_false(have_same_cause("create failed after 1 ms: it exited with 1",
                                 "create failed after 1 ms: it exited with 2"));
    assert_false(have_same_cause("create failed after 1 ms: no", "start failed after 1 ms: no"));
}

TEST(any_output_gives_one_short_line)
{
    struct random random = {1};

    for (int i = 0; i < 2000; i++) {
        AUTO_FREE char *text = random_text(&random, i % 2 ? NULL : "a1: \n", 900);
        AUTO_FREE char *cause = cause_in_output(text);
        AUTO_FREE char *key = cause_key(text);

        assert_true(strlen(cause) <= 400 && strstr(text, cause) && !strchr(cause, '\n'));
        assert_true(strlen(key) <= strlen(text));
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_panic_gives_its_first_error),
        cmocka_unit_test(only_what_changes_with_each_try_is_ignored),
        cmocka_unit_test(any_output_gives_one_short_line),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
