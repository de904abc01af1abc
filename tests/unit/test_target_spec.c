#include "testing.h"

#include "plan/target_spec.h"

static void expect(const char *text, const char *label, const char *engine, const char *runtime,
                   const char *flags)
{
    struct target_spec spec;
    struct error err;

    assert_int_equal(target_spec_parse(text, &spec, &err), 0);
    AUTO_FREE char *joined = strings_join(&spec.flags, "|");
    assert_string_equal(spec.label, label);
    assert_string_equal(spec.engine ? spec.engine : "", engine);
    assert_string_equal(spec.runtime, runtime);
    assert_string_equal(joined, flags);
    target_spec_clear(&spec);
}

TEST(reads_every_form)
{
    expect("youki", "youki", "", "youki", "");
    expect("old=/opt/runc-1.1", "old", "", "/opt/runc-1.1", "");
    expect("/opt/a:b/runc", "runc", "", "/opt/a:b/runc", "");
    expect("systrap=runsc --platform=systrap", "systrap", "", "runsc", "--platform=systrap");
    expect("runsc --platform=ptrace -x 'a b'", "runsc", "", "runsc", "--platform=ptrace|-x|a b");
    expect("docker:crun", "docker:crun", "docker", "crun", "");
    expect("k=containerd:io.containerd.kata.v2", "k", "containerd", "io.containerd.kata.v2", "");
    expect(" my build = '/a b/crun' ", "my build", "", "/a b/crun", "");
}

TEST(a_label_may_hold_anything)
{
    expect("=1+1=runc", "=1+1", "", "runc", "");
    expect("<b>\"`'=runc", "<b>\"`'", "", "runc", "");
}

TEST(refuses_text_without_a_runtime)
{
    static const char *const bad[] = {"", " ", "a=", "=runc", "docker:", "--debug", "runc 'x"};

    for (size_t i = 0; i < ARRAY_SIZE(bad); i++) {
        struct target_spec spec;
        struct error err;

        assert_int_equal(target_spec_parse(bad[i], &spec, &err), -EINVAL);
    }
}

TEST(random_text_gives_a_target_or_an_error)
{
    struct random random = {1};

    for (int i = 0; i < 20000; i++) {
        AUTO_FREE char *text = random_text(&random, i % 4 ? "ab=:/ -'\"\\" : NULL, 14);
        struct error err = {0};
        struct target_spec spec;

        if (target_spec_parse(text, &spec, &err) < 0) {
            assert_true(err.message[0]);
            continue;
        }
        assert_true(spec.label[0] && spec.runtime[0]);
        target_spec_clear(&spec);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(reads_every_form),
        cmocka_unit_test(a_label_may_hold_anything),
        cmocka_unit_test(refuses_text_without_a_runtime),
        cmocka_unit_test(random_text_gives_a_target_or_an_error),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
