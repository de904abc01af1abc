#include "testing.h"

#include "driver/config_check.h"
#include "plan/config_edit.h"
#include "plan/oci_schema.h"
#include "suite/lifecycle/sweep.h"
#include "util/text.h"

#define BEFORE "{'process': {'env': ['A=1'], 'cwd': '/'}, 'mounts': [{'destination': '/a'}]}"

static void expect_after(json_object *edits, const char *path, const char *expected)
{
    AUTO_JSON json_object *config = json_tokener_parse(BEFORE);
    struct error err;

    assert_int_equal(config_edits_apply(edits, config, &err), 0);
    assert_string_equal(json_compact(config_at(config, path)), expected);
}

static void expect(const char *text, const char *path, const char *expected)
{
    AUTO_JSON json_object *edits = json_object_new_array();
    struct error err;

    assert_int_equal(config_edits_parse(edits, text, &err), 0);
    expect_after(edits, path, expected);
}

TEST(every_form_of_set)
{
    expect("process.env=[\"B=2\"]", "process.env", "[\"B=2\"]");
    expect("process.env+=[\"B=2\"]", "process.env", "[\"A=1\",\"B=2\"]");
    expect("process.env[0]=B=2", "process.env", "[\"B=2\"]");
    expect("process.env[0]=null", "process.env", "[]");
    expect("process.env=null", "process", "{\"cwd\":\"/\"}");
    expect("process.cwd=/tmp", "process.cwd", "\"/tmp\"");
    expect("linux.seccomp=null", "linux", "null");
    expect("linux.resources.pids.limit=-1", "linux.resources", "{\"pids\":{\"limit\":-1}}");
    expect("annotations.io.k8s[1]=x", "annotations", "{\"io.k8s[1]\":\"x\"}");
    expect("mounts[0].options+=[\"ro\"]", "mounts",
           "[{\"destination\":\"/a\",\"options\":[\"ro\"]}]");
}

TEST(a_patch_merges_objects_and_replaces_arrays)
{
    AUTO_JSON json_object *edits = json_object_new_array();
    AUTO_JSON json_object *patch =
        json_tokener_parse("{'process': {'env': ['B=2'], 'cwd': null, 'user': {'uid': 7}}}");
    struct error err;

    assert_int_equal(config_edits_add_patch(edits, patch, &err), 0);
    expect_after(edits, "process", "{\"env\":[\"B=2\"],\"user\":{\"uid\":7}}");
    expect_after(edits, "mounts", "[{\"destination\":\"/a\"}]");
}

TEST(refusals_name_the_cause)
{
    static const char *const rows[][2] = {
        {"proces.cwd=/", "did you mean \"process\""},
        {"linux.maskPaths=[]", "did you mean \"linux.maskedPaths\""},
        {"env=[]", "did you mean \"process.env\""},
        {"mounts+=[{\"destinaton\":\"/a\"}]", "did you mean \"mounts[0].destination\""},
        {"process.user.uid=-1", "from 0 to 4294967295"},
        {"process.user.uid=1.5", "whole number"},
        {"process.env=\"A=1\"", "must be an array"},
        {"process.env=[A=1]", "not one JSON value"},
        {"process.env=[\"A\"]", "NAME=VALUE"},
        {"process.cwd+=[]", "not an array"},
        {"process.cwd", "not PATH=JSON"},
        {"mounts.type=x", "mounts[0]"},
        {"mounts[99].type=x", "has only"},
        {"linux.namespaces=[{\"type\":\"netwrk\"}]", "did you mean \"network\""},
        {"root={\"readonly\":true}", "as a whole"},
        {"root.path=/", "--bundle"},
        {"linux.cgroupsPath=/a", "clean up"},
        {"linux.resources={\"cpu\":{\"cpus\":\"0\"}}", "--cpus"},
        {"linux.resources.unified.cgroup.freeze=\"1\"", "clean-up"},
        {"process.args=[\"sh\"]", "--image-command"},
        {"process.terminal=true", "pipe"},
        {"process.cwd=null", "cannot be removed"},
        {"linux.namespaces=[]", "mount namespace"},
        {"linux.namespaces[0].path=/run/ns", "mount namespace"},
        {"linux.namespaces=[{\"type\":\"mount\"}]", "rename the host"},
        {"linux.sysctl.vm.swappiness=\"1\"", "would change the host"},
        {"linux.rootfsPropagation=rshared", "outlive"},
        {"mounts=[]", "/proc and /dev"},
        {"mounts+=[{\"destination\":\"/tmp/..//rtprobe/\"}]", "would hide"},
        {"linux.maskedPaths+=[\"/rtprobe/payload\"]", "would hide"},
        {"linux.seccomp={\"defaultAction\":\"SCMP_ACT_KILL\"}", "must allow execve"},
    };

    for (size_t i = 0; i < ARRAY_SIZE(rows); i++) {
        AUTO_JSON json_object *edits = json_object_new_array();
        struct error err = {0};

        if (config_edits_parse(edits, rows[i][0], &err) == 0 &&
            config_check_edits(&(struct container_spec){.edits = edits}, &err) == 0)
            fail_msg("%s was accepted", rows[i][0]);
        assert_contains(err.message, rows[i][1]);
    }
}

TEST(whatever_set_accepts_gives_a_valid_configuration)
{
    static const char *const seeds[] = {
        "process.env+=[\"A=1\",\"B=2\"]", "mounts[0].options=[\"ro\"]",
        "linux.sysctl.net.core.somaxconn=\"5\"", "process.user={\"uid\":1,\"gid\":2}",
        "linux.resources.rdma.a.hcaHandles=3"};
    AUTO_JSON json_object *schema = oci_schema();
    struct random random = {1};
    int accepted = 0;

    for (int i = 0; i < 3000; i++) {
        AUTO_FREE char *text = random_mutation(&random, seeds[i % ARRAY_SIZE(seeds)]);
        AUTO_JSON json_object *edits = json_object_new_array();
        AUTO_JSON json_object *config = json_tokener_parse(BEFORE);
        struct error err = {0};

        if (config_edits_parse(edits, text, &err) < 0 ||
            config_edits_apply(edits, config, &err) < 0) {
            assert_true(err.message[0]);
            continue;
        }
        accepted++;
        assert_int_equal(oci_schema_check(schema, "", config, &err), 0);
    }
    assert_true(accepted > 20);
}

TEST(whatever_a_sweep_accepts_has_an_edit_for_each_value)
{
    static const char *const seeds[] = {"env=0,10,5", "hostname=\"a,b\",c,null",
                                        "process.oomScoreAdj=0,100"};
    struct random random = {2};
    int accepted = 0;

    for (int i = 0; i < 2000; i++) {
        AUTO_FREE char *text = random_mutation(&random, seeds[i % ARRAY_SIZE(seeds)]);
        AUTO_JSON json_object *edits = json_object_new_array();
        AUTO_SWEEP struct sweep sweep = {0};
        struct error err = {0};

        if (!is_sweep(text) || sweep_parse(text, &sweep, &err) < 0)
            continue;
        accepted++;
        for (size_t j = 0; j < json_length(sweep.values); j++)
            sweep_add_edits(&sweep, j, edits);
        assert_true(json_length(edits) >= 2);
        assert_int_equal(json_length(edits), json_length(sweep.values));
    }
    assert_true(accepted > 20);
}

TEST(a_list_keeps_quoted_commas)
{
    AUTO_STRINGS struct strings items = {0};

    text_split_list(" a=\"x, \\\"y\",,b c,\"open", &items);
    AUTO_FREE char *joined = strings_join(&items, "|");
    assert_string_equal(joined, "a=\"x, \\\"y\"|b|c|\"open");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_form_of_set),
        cmocka_unit_test(a_patch_merges_objects_and_replaces_arrays),
        cmocka_unit_test(refusals_name_the_cause),
        cmocka_unit_test(whatever_set_accepts_gives_a_valid_configuration),
        cmocka_unit_test(whatever_a_sweep_accepts_has_an_edit_for_each_value),
        cmocka_unit_test(a_list_keeps_quoted_commas),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
