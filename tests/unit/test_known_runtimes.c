#include "testing.h"

#include "driver/known_runtimes.h"
#include "util/text.h"

TEST(every_row_is_found_by_each_of_its_names)
{
    for (const struct known_runtime *row = known_runtimes; row->name; row++) {
        AUTO_FREE char *path = xasprintf("/opt/bin/%s", row->name);

        assert_ptr_equal(known_runtime_named(path), row);
        assert_ptr_equal(known_runtime_of_product(row->product ? row->product : row->name, path),
                         row);
        if (row->alias)
            assert_ptr_equal(known_runtime_named(row->alias), row);
        if (row->shim)
            assert_ptr_equal(known_runtime_named(row->shim), row);
    }
}

TEST(rows_are_consistent)
{
    for (const struct known_runtime *row = known_runtimes; row->name; row++) {
        assert_true(!row->no_network_flag == !row->host_network_flag);
        assert_true(!row->no_network_flag || strchr(row->no_network_flag, '='));
        assert_true(!row->needs_shim_why || (row->shim && strstr(row->needs_shim_why, row->shim)));
        assert_false(row->shim && shim_is_generic(row->shim));
    }
}

TEST(default_targets_keep_their_order)
{
    AUTO_STRINGS struct strings names = {0};

    for (const struct known_runtime *row = known_runtimes; row->name; row++)
        if (row->is_default)
            strings_add(&names, row->name);
    AUTO_FREE char *joined = strings_join(&names, " ");
    assert_true(text_starts_with(joined, "runc crun youki runsc quark"));
}

TEST(engines_spell_names_in_many_ways)
{
    static const char *const own_kernel[] = {
        "runsc-debug", "gvisor", "io.containerd.kata-qemu.v2", "kata-runc", "/bin/quark_d", "krun"};
    static const char *const host_kernel[] = {"runc",       "rtprobe-crun", "/opt/kata/runc",
                                              GENERIC_SHIM, "unheard-of",   ""};

    for (size_t i = 0; i < ARRAY_SIZE(own_kernel); i++)
        assert_true(known_runtime_named(own_kernel[i])->own_kernel);
    for (size_t i = 0; i < ARRAY_SIZE(host_kernel); i++)
        assert_false(known_runtime_named(host_kernel[i])->own_kernel);
    assert_null(known_runtime_named("unheard-of")->name);
    assert_true(shim_is_generic("io.containerd.runc.v1"));
    assert_true(shim_is_generic("/usr/bin/containerd-shim-runc-v2"));
}

TEST(a_bare_runtime_is_what_its_version_says)
{
    assert_string_equal(known_runtime_of_product("runsc", "/opt/new")->name, "runsc");
    assert_string_equal(known_runtime_of_product("runc", "/opt/runsc")->name, "runc");
    assert_string_equal(known_runtime_of_product("crun", "/usr/bin/krun")->name, "krun");
    assert_string_equal(known_runtime_of_product("kata-runtime", "/opt/new")->name, "kata");
    assert_null(known_runtime_of_product("rtmini", "/opt/krun")->name);
}

static void expect_network(const char *line, bool mentioned, bool disabled)
{
    AUTO_STRINGS struct strings flags = {0};
    struct error err;

    assert_int_equal(text_split_words(line, &flags, &err), 0);
    assert_int_equal(flags_mention(&flags, "--network=none"), mentioned);
    assert_int_equal(flags_disable_network(&flags), disabled);
    assert_false(flags_mention(&flags, NULL) || flags_select(&flags, NULL));
}

TEST(the_last_value_of_a_flag_counts)
{
    expect_network("", false, false);
    expect_network("--network=none", true, true);
    expect_network("--debug -network none", true, true);
    expect_network("--network=none --network=host", true, false);
    expect_network("--network", true, false);
    expect_network("--network-x=none --log=/my-network=none --net", false, false);
}

TEST(an_appended_flag_overrides_any_words)
{
    struct random random = {7};

    for (int i = 0; i < 2000; i++) {
        AUTO_STRINGS struct strings flags = {0};

        for (uint64_t count = random_below(&random, 4); count; count--) {
            AUTO_FREE char *word = random_mutation(&random, "--network=none");
            strings_add(&flags, word);
        }
        assert_true(!flags_disable_network(&flags) || flags_mention(&flags, "--network"));
        strings_add(&flags, "--network=host");
        assert_true(flags_select(&flags, "--network=host"));
        assert_false(flags_disable_network(&flags));
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_row_is_found_by_each_of_its_names),
        cmocka_unit_test(rows_are_consistent),
        cmocka_unit_test(default_targets_keep_their_order),
        cmocka_unit_test(engines_spell_names_in_many_ways),
        cmocka_unit_test(a_bare_runtime_is_what_its_version_says),
        cmocka_unit_test(the_last_value_of_a_flag_counts),
        cmocka_unit_test(an_appended_flag_overrides_any_words),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
