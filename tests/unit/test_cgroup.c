/* Reading cgroups, on fixture trees in the layouts of v1 and v2. */
#include "testing.h"

#include <stdio.h>

#include "common/cgroup_process.h"
#include "common/file.h"
#include "host/cgroup_bill.h"

static char root[] = "/tmp/test_cgroup.XXXXXX";
static const struct cgroup_layout v1 = {CGROUP_V1, root}, v2 = {CGROUP_V2, root};

static void put(const struct cgroup_layout *layout, const char *controller, const char *cgroup,
                const char *file, const char *text)
{
    AUTO_FREE char *dir = cgroup_file_path(layout, controller, cgroup, "");
    AUTO_FREE char *path = cgroup_file_path(layout, controller, cgroup, file);
    struct error err;

    assert_int_equal(directory_make(dir, 0700, &err), 0);
    assert_int_equal(file_write(path, text, &err), 0);
}

static void expect_own(const struct cgroup_layout *layout, const char *text, const char *expected)
{
    AUTO_PROCESS_CGROUPS struct process_cgroups cgroups = process_cgroups_parse(xstrdup(text));
    AUTO_FREE char *own = process_cgroups_find_own(&cgroups, layout, "ID");

    assert_string_equal(own ? own : "none", expected);
}

TEST(a_containers_cgroup_has_its_id_and_counts_both_cpu_and_memory)
{
    put(&v2, "", "/a.slice:crun:ID", "cpu.stat", "");
    put(&v2, "", "/shared", "cpu.stat", "");
    put(&v1, "cpuacct", "/ID", "tasks", "");
    put(&v1, "memory", "/ID", "tasks", "");

    expect_own(&v2, "0::/a.slice:crun:ID\n", "/a.slice:crun:ID");
    expect_own(&v2, "0::/mounted/subtree/a.slice:crun:ID\n", "/a.slice:crun:ID");
    expect_own(&v2, "0::/../a.slice:crun:ID\n", "none");
    expect_own(&v2, "0::/shared\n", "none");
    expect_own(&v1, "2:cpu,cpuacct:/ID\n1:memory:/ID\n0::/\n", "/ID");
    expect_own(&v1, "2:cpu,cpuacct:/ID\n1:memory:/\n", "none");
}

TEST(a_cgroup_is_not_inside_one_whose_name_it_only_starts_with)
{
    AUTO_PROCESS_CGROUPS struct process_cgroups cgroups =
        process_cgroups_parse(xstrdup("2:cpuacct:/run/10/a\n1:memory:/run/2\n"));

    assert_true(process_cgroups_any_in(&cgroups, "/run/10"));
    assert_false(process_cgroups_any_in(&cgroups, "/run/1"));
    assert_true(process_cgroups_counted_in(&cgroups, &v1, "/run"));
    assert_false(process_cgroups_counted_in(&cgroups, &v1, "/run/10"));
}

TEST(any_text_gives_only_absolute_paths)
{
    struct random random = {1};

    for (int i = 0; i < 5000; i++) {
        AUTO_PROCESS_CGROUPS struct process_cgroups cgroups =
            process_cgroups_parse(random_text(&random, "0::/a,\n", 30));

        for (size_t n = 0; n < cgroups.count; n++)
            assert_true(cgroups.lines[n].path[0] == '/' && !strchr(cgroups.lines[n].path, '\n') &&
                        !strchr(cgroups.lines[n].controllers, ':'));
    }
}

TEST(counters_and_limits_read_the_same_on_v1_and_v2)
{
    put(&v1, "cpuacct", "/c", "cpuacct.usage", "7000\n");
    put(&v1, "cpu", "/c", "cpu.cfs_quota_us", "50000\n");
    put(&v1, "memory", "/c", "memory.limit_in_bytes", "9223372036854771712\n");
    put(&v2, "", "/c", "cpu.stat", "usage_usec 7\n");
    put(&v2, "", "/c", "cpu.max", "50000 100000\n");
    put(&v2, "", "/c", "memory.max", "max\n");

    for (int i = 0; i < 2; i++) {
        const struct cgroup_layout *layout = i ? &v2 : &v1;

        assert_int_equal(cgroup_counter(layout, "/c", COUNTER_CPU), 7000);
        assert_int_equal(cgroup_counter(layout, "/c", COUNTER_MEMORY_PEAK), COUNTER_UNKNOWN);
        assert_true(cgroup_has_limit(layout, "/c", CGROUP_LIMIT_CPU, 50000));
        assert_true(cgroup_has_limit(layout, "/c", CGROUP_LIMIT_MEMORY, -1));
        assert_false(cgroup_has_limit(layout, "/c", CGROUP_LIMIT_PIDS, -1));
    }
}

TEST(a_bill_adds_cpu_time_but_not_peaks)
{
    struct cgroup_bill bill = {(char[]){"/ours"}, (char[]){"/outside"}};
    AUTO_FREE char *outside = cgroup_file_path(&v2, "", bill.outside, "cpu.stat");
    struct error err;
    uint64_t sum;

    put(&v2, "", bill.ours, "cpu.stat", "usage_usec 1\n");
    put(&v2, "", bill.ours, "memory.peak", "4096\n");
    put(&v2, "", bill.outside, "cpu.stat", "usage_usec 2\n");
    assert_int_equal(cgroup_bill_read(&bill, &v2, COUNTER_MEMORY_PEAK, &sum, &err), -EOPNOTSUPP);

    cgroup_bill_save_cpu(&bill, &v2);
    assert_int_equal(remove(outside), 0);
    assert_int_equal(cgroup_bill_read(&bill, &v2, COUNTER_CPU, &sum, &err), 0);
    assert_int_equal(sum, 3000);

    bill.final_cpu_ns = 0;
    assert_int_equal(cgroup_bill_read(&bill, &v2, COUNTER_CPU, &sum, &err), -EOPNOTSUPP);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_containers_cgroup_has_its_id_and_counts_both_cpu_and_memory),
        cmocka_unit_test(a_cgroup_is_not_inside_one_whose_name_it_only_starts_with),
        cmocka_unit_test(any_text_gives_only_absolute_paths),
        cmocka_unit_test(counters_and_limits_read_the_same_on_v1_and_v2),
        cmocka_unit_test(a_bill_adds_cpu_time_but_not_peaks),
    };
    struct error ignored;

    if (!mkdtemp(root))
        return 1;
    int failed = cmocka_run_group_tests(tests, NULL, NULL);
    tree_remove(root, &ignored);
    return failed;
}
