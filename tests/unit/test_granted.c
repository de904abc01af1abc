/* The comparison of asked against granted, on made-up processes and a fixture of cgroup files. */
#include <stdio.h>
#include <unistd.h>

#include "check/granted/grant.h"
#include "common/file.h"
#include "conform/example.h"
#include "conform/known.h"
#include "plan/config_edit.h"
#include "testing.h"

#define MOUNTS                                                                                     \
    "1 0 8:1 / / rw - ext4 disk rw\n"                                                              \
    "2 1 0:2 / /data rw,nosuid - tmpfs tmpfs rw,size=2097152\n"                                    \
    "3 1 0:3 / /sys/fs/cgroup rw - tmpfs tmpfs rw\n"                                               \
    "4 3 0:4 / /sys/fs/cgroup/pids ro - cgroup cgroup rw,pids\n"

static char scratch[] = "/tmp/granted-XXXXXX";
static const uint64_t no_namespaces[2][NSI_KIND_SLOTS];
static const struct example_host host = {(char[]){"/a \"dir\""}, (char[]){"1"}, (char[]){"8"},
                                         (char[]){"0"}};

static char *cgroup_dir(const void *context, const char *controller)
{
    (void)context;
    (void)controller;
    return xstrdup(scratch);
}

static void put(const char *name, const char *text)
{
    AUTO_FREE char *path = xasprintf("%s/%s", scratch, name);
    struct error err;

    assert_int_equal(file_write(path, text, &err), 0);
}

static enum grant_verdict compare(const struct oci_setting *setting, json_object *config,
                                  const struct nsi_task *task, bool runs_own_program)
{
    const struct asked asked = asked_from(config);
    struct nsi_mounts *mounts;

    assert_int_equal(nsi_mounts_parse(MOUNTS, &mounts), 0);
    const struct observed seen = {task,
                                  mounts,
                                  -1,
                                  -1,
                                  .runs_own_program = runs_own_program,
                                  .host_namespaces = no_namespaces,
                                  .in_cgroups = task,
                                  .cgroup_dir = cgroup_dir};
    AUTO_GRANT struct grant grant = setting_compare(setting, &asked, &seen);
    nsi_mounts_free(mounts);
    return grant.verdict;
}

static const char *verdict(const char *name, const char *config_text, const struct nsi_task *task)
{
    AUTO_JSON json_object *config = json_tokener_parse(config_text);
    const struct oci_setting *setting = oci_settings;

    assert_non_null(config);
    while (strcmp(setting->name, name) != 0)
        setting++;
    return grant_verdict_name(compare(setting, config, task ?: &(struct nsi_task){0}, false));
}

TEST(every_example_sets_its_setting)
{
    for (const struct oci_setting *setting = oci_settings; setting->name; setting++) {
        AUTO_JSON json_object *edits = json_object_new_array();

        example_add_edits(&host, setting, edits);
        example_add_update(&host, setting, edits);
        AUTO_JSON json_object *config = example_config(edits);
        assert_true(!setting->example[0] || config_at(config, setting_path(setting)));
        assert_true(setting->shows && (setting->show || setting->file.controller));
        assert_int_equal(!setting->update[0], !setting->shows_updated);
    }
}

#define RESOURCES(json) "{'linux': {'resources': " json "}}"

TEST(cgroup_v2_files)
{
    const char *cpu = RESOURCES("{'cpu': {'quota': 5000, 'period': 20000, 'shares': 1024}}");
    const char *swap = RESOURCES("{'memory': {'limit': 4096, 'swap': 12288}}");
    const char *disk = RESOURCES("{'blockIO': {'throttleWriteBpsDevice': "
                                 "[{'major': 8, 'minor': 1, 'rate': 70}]}}");

    assert_string_equal(verdict("linux.resources.cpu.quota", cpu, NULL), "weaker");
    put("cpu.max", "max 20000\n");
    assert_string_equal(verdict("linux.resources.cpu.quota", cpu, NULL), "weaker");
    assert_string_equal(verdict("linux.resources.cpu.period", cpu, NULL), "honoured");
    put("cpu.max", "4000 100000\n");
    assert_string_equal(verdict("linux.resources.cpu.quota", cpu, NULL), "different");
    put("cpu.weight", "39\n");
    assert_string_equal(verdict("linux.resources.cpu.shares", cpu, NULL), "honoured");
    put("cpu.weight", "100\n");
    assert_string_equal(verdict("linux.resources.cpu.shares", cpu, NULL), "honoured");
    put("cpu.weight", "1024\n");
    assert_string_equal(verdict("linux.resources.cpu.shares", cpu, NULL), "weaker");
    put("memory.swap.max", "8192\n");
    assert_string_equal(verdict("linux.resources.memory.swap", swap, NULL), "honoured");
    put("memory.swap.max", "12288\n");
    assert_string_equal(verdict("linux.resources.memory.swap", swap, NULL), "weaker");
    put("io.max", "8:16 rbps=max wbps=70\n8:1 rbps=70 wbps=max\n");
    assert_string_equal(verdict("linux.resources.blockIO.throttleWriteBpsDevice", disk, NULL),
                        "weaker");
    put("io.max", "8:1 rbps=max wbps=70 riops=max wiops=max\n");
    assert_string_equal(verdict("linux.resources.blockIO.throttleWriteBpsDevice", disk, NULL),
                        "honoured");
}

TEST(cgroup_paths)
{
    static const char *const rows[][3] = {
        {"/a/b", "/a/b/init.scope", "honoured"},
        {"a//b/", "/session/a/b", "honoured"},
        {"system.slice:docker:f0", "/system.slice/docker-f0.scope", "honoured"},
        {"machine.slice:libpod:f0", "/machine.slice/libpod-f0.scope/container", "honoured"},
        {"a.slice:cri:f0", "/system.slice/containerd.service/a.slice:cri:f0", "honoured"},
        {"a.slice:cri:a-b.slice", "/a.slice/a-b.slice", "honoured"},
        {"machine.slice:libpod:f0", "/machine.slice/libpod-conmon-f0.scope", "weaker"},
        {"/a/b", "/a/other/b", "weaker"},
        {"/a/b", "/a/bc", "weaker"},
        {"", "/", "not asked"},
    };

    for (size_t i = 0; i < ARRAY_SIZE(rows); i++) {
        AUTO_FREE char *config = xasprintf("{'linux': {'cgroupsPath': '%s'}}", rows[i][0]);
        const struct nsi_task task = {.cgroups = &(struct nsi_cgroup){"", rows[i][1]},
                                      .cgroup_count = 1};

        assert_string_equal(verdict("linux.cgroupsPath", config, &task), rows[i][2]);
    }
}

TEST(mount_options)
{
    static const char *const rows[][2] = {
        {"{'destination': '/data', 'options': ['ro']}", "weaker"},
        {"{'destination': '/data', 'options': ['ro', 'rw']}", "not asked"},
        {"{'destination': '/data', 'options': ['ro']}, {'destination': '/data'}", "not asked"},
        {"{'destination': '/sys/fs/cgroup', 'type': 'cgroup', 'options': ['ro']}", "honoured"},
        {"{'destination': '/dropped', 'type': 'cgroup', 'options': ['ro']}", "different"},
    };

    for (size_t i = 0; i < ARRAY_SIZE(rows); i++) {
        AUTO_FREE char *config = xasprintf("{'mounts': [%s]}", rows[i][0]);

        assert_string_equal(verdict("mounts.options.ro", config, NULL), rows[i][1]);
    }
}

TEST(a_size_may_have_any_unit)
{
#define SIZED(size) "{'mounts': [{'destination': '/data', 'options': ['size=" size "']}]}"
    assert_string_equal(verdict("mounts.options.size", SIZED("2048k"), NULL), "honoured");
    assert_string_equal(verdict("mounts.options.size", SIZED("1m"), NULL), "weaker");
}

TEST(execve_gives_root_its_bounding_set)
{
#define SETS "'capabilities': {'bounding': ['CAP_CHOWN', 'CAP_KILL'], 'permitted': ['CAP_CHOWN']}"
    const struct nsi_task task = {.cap_permitted = 0x21};
    const char *name = "process.capabilities.permitted";

    assert_string_equal(verdict(name, "{'process': {" SETS "}}", &task), "honoured");
    assert_string_equal(verdict(name, "{'process': {'noNewPrivileges': true, " SETS "}}", &task),
                        "weaker");
}

TEST(a_set_that_is_left_out_is_empty)
{
    const struct nsi_task task = {.cap_bounding = 0x21, .cap_inheritable = 0x1};
    const char *none = "{'process': {'capabilities': {}}}";

    assert_string_equal(verdict("process.capabilities.bounding", none, &task), "weaker");
    assert_string_equal(verdict("process.capabilities.inheritable", none, &task), "weaker");
    assert_string_equal(verdict("process.capabilities.ambient", none, &task), "honoured");
    assert_string_equal(verdict("process.capabilities.bounding", "{'process': {}}", &task),
                        "not asked");
}

/* Replaces about one value in six with one of another type. */
static json_object *damaged(struct random *random, json_object *value)
{
    static const char *const others[] = {"null",        "-1",   "''", "[null]",
                                         "{'a': null}", "true", "'/'"};

    if (random_below(random, 6) == 0)
        return json_tokener_parse(others[random_below(random, ARRAY_SIZE(others))]);
    if (json_object_is_type(value, json_type_array)) {
        json_object *list = json_object_new_array();
        json_array_foreach (value, item)
            json_push(list, damaged(random, item));
        return list;
    }
    if (!json_object_is_type(value, json_type_object))
        return json_object_get(value);
    json_object *object = json_object_new_object();
    json_member_foreach (value, member)
        json_set(object, member.key, damaged(random, member.val));
    return object;
}

/* Any user may have written the config.json that an audit reads. */
TEST(a_damaged_config_gives_some_verdict)
{
    struct random random = {21};

    for (const struct oci_setting *setting = oci_settings; setting->name; setting++) {
        AUTO_JSON json_object *edits = json_object_new_array();

        example_add_edits(&host, setting, edits);
        AUTO_JSON json_object *example = example_config(edits);
        for (int i = 0; setting->rule && i < 200; i++) {
            AUTO_JSON json_object *config = damaged(&random, example);

            assert_in_range(compare(setting, config, &(struct nsi_task){0}, true), GRANT_NOT_ASKED,
                            GRANT_WEAKER);
        }
    }
}

TEST(a_damaged_file_of_known_differences_is_read_or_refused)
{
    AUTO_FREE char *path = xasprintf("%s/known.yml", scratch);
    struct random random = {21};

    for (int i = 0; i < 500; i++) {
        AUTO_FREE char *text = random_mutation(
            &random, "known:\n- setting: [hostname, 'p*']\n  verdict: weaker\n  reason: Old\n");
        AUTO_JSON json_object *entries = NULL;
        struct error err;

        put("known.yml", text);
        if (known_read(path, &entries, &err) < 0) {
            assert_contains(err.message, "known.yml");
            continue;
        }
        json_array_foreach (entries, entry)
            assert_true(json_length(json_get(entry, "setting", json_type_array)) > 0);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_example_sets_its_setting),
        cmocka_unit_test(cgroup_v2_files),
        cmocka_unit_test(cgroup_paths),
        cmocka_unit_test(mount_options),
        cmocka_unit_test(a_size_may_have_any_unit),
        cmocka_unit_test(execve_gives_root_its_bounding_set),
        cmocka_unit_test(a_set_that_is_left_out_is_empty),
        cmocka_unit_test(a_damaged_config_gives_some_verdict),
        cmocka_unit_test(a_damaged_file_of_known_differences_is_read_or_refused),
    };
    struct error ignored;

    if (!mkdtemp(scratch))
        return 1;
    int failed = cmocka_run_group_tests(tests, NULL, NULL);
    tree_remove(scratch, &ignored);
    return failed;
}
