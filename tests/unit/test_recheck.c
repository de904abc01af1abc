/*
 * When nsi_check_run() scans again, and for how long. The processes are directories in a fixture
 * procfs. The test defines clock_gettime() and nanosleep(), so time passes only while the library
 * sleeps, and every wait has an exact length.
 */
#include "testing.h"

#include <nsinspect.h>
#include <stdio.h>
#include <time.h>
#include <unistd.h>

#include "common/file.h"
#include "util/quantity.h"

#define UPTIME_MS 100000 /* when a check starts */
#define PF_FORKNOEXEC 0x40

/* Above the kernel's highest PID, so that none is the test's own. */
enum {
    INIT = 5000001,
    RUNTIME,
    SUSPECT,
    OTHER,
};

/* The pauses are 4, 8, 16, 24, 24... ms. These are their sums, for a suspect that is 9 s old. */
enum {
    ONE_RECHECK_MS = 4,
    THREE_RECHECKS_MS = 28,
    UNTIL_TEN_SECONDS_OLD_MS = 1012,
};

struct process {
    pid_t pid, parent;
    char state;
    unsigned age_ms, cpu_ms; /* when the check starts */
    bool forked_only;
    bool inside; /* in the container's PID namespace */
    const char *cgroup;
};

static const struct process init = {INIT, 1, 'S', 60000, 0, false, true, "/container"};
/* As a runtime's helper is during an exec: in the PID namespace, but not yet in the cgroup. */
static const struct process helper = {SUSPECT, RUNTIME, 'S', 9000, 0, true, true, "/engine"};

static char root[64];
static struct error err;
static uint64_t slept_ns;
static void (*after_sleep)(uint64_t slept_ms); /* changes the fixture between scans */
static struct nsi_check_options options;
static struct nsi_check *check;

int clock_gettime(__attribute__((unused)) clockid_t clock_id, struct timespec *tp)
{
    uint64_t now_ns = UPTIME_MS * NS_PER_MS + slept_ns;

    *tp = (struct timespec){(time_t)(now_ns / NS_PER_S), (long)(now_ns % NS_PER_S)};
    return 0;
}

int nanosleep(const struct timespec *requested_time,
              __attribute__((unused)) struct timespec *remaining)
{
    slept_ns += (uint64_t)requested_time->tv_sec * NS_PER_S + (uint64_t)requested_time->tv_nsec;
    assert_true(slept_ns < 20 * NS_PER_S);
    if (after_sleep)
        after_sleep(slept_ns / NS_PER_MS);
    return 0;
}

/* Takes over `text`. */
static void put(const char *dir, const char *name, char *text)
{
    AUTO_FREE char *path = xasprintf("%s/%s", dir, name);

    assert_int_equal(file_write(path, text, &err), 0);
    free(text);
}

static void put_link(const char *dir, const char *name, const char *target)
{
    AUTO_FREE char *path = xasprintf("%s/%s", dir, name);

    unlink(path);
    assert_int_equal(symlink(target, path), 0);
}

static long to_ticks(unsigned ms)
{
    return ms * sysconf(_SC_CLK_TCK) / 1000;
}

/* Adds the process to the fixture, or replaces it. */
static void put_process(struct process process)
{
    AUTO_FREE char *dir = xasprintf("%s/%d", root, process.pid);
    AUTO_FREE char *ns = xasprintf("%s/ns", dir);

    assert_int_equal(directory_make(ns, 0755, &err), 0);
    put(dir, "stat",
        xasprintf("%d (name) %c %d 0 0 0 -1 %d 0 0 0 0 %ld 0 0 0 20 0 1 0 %ld 0\n", process.pid,
                  process.state, process.parent, process.forked_only ? PF_FORKNOEXEC : 0,
                  to_ticks(process.cpu_ms), to_ticks(UPTIME_MS - process.age_ms)));
    put(dir, "status",
        xasprintf("Name:\tname\nUid:\t0 0 0 0\nGid:\t0 0 0 0\nNSpid:\t%d%s\n", process.pid,
                  process.inside ? " 7" : ""));
    put(dir, "cgroup", xasprintf("0::%s\n", process.cgroup));
    put_link(ns, "pid", process.inside ? "pid:[4026532001]" : "pid:[4026531836]");
    put_link(ns, "mnt", process.pid == 1 ? "mnt:[4026531841]" : "mnt:[4026532002]");
    put_link(dir, "root", root);
    put_link(dir, "cwd", root);
}

static void remove_process(pid_t pid)
{
    AUTO_FREE char *dir = xasprintf("%s/%d", root, pid);

    assert_int_equal(tree_remove(dir, &err), 0);
}

static int set_up(__attribute__((unused)) void **state)
{
    snprintf(root, sizeof(root), "/tmp/rtprobe-recheck-XXXXXX");
    assert_non_null(mkdtemp(root));
    put_process((struct process){1, 0, 'S', UPTIME_MS, .cgroup = "/"});
    put_process(init);
    options = (struct nsi_check_options)NSI_CHECK_OPTIONS_INIT;
    options.proc_root = root;
    after_sleep = NULL;
    check = NULL;
    return 0;
}

static int tear_down(__attribute__((unused)) void **state)
{
    nsi_check_free(check);
    return tree_remove(root, &err);
}

/* Checks the container, and returns how many milliseconds the library slept. */
static uint64_t run_check(void)
{
    static const struct nsi_cgroup cgroup = {"", "/container"};
    struct nsi_container container = NSI_CONTAINER_INIT;
    const struct nsi_container *list = &container;

    container.init_pid = INIT;
    container.cgroups = &cgroup;
    container.cgroup_count = 1;
    container.rootfs = root;
    nsi_check_free(check);
    check = NULL;
    slept_ns = 0;
    assert_int_equal(nsi_check_run(&list, 1, &options, &check), 0);
    return slept_ns / NS_PER_MS;
}

static void assert_only_violation(enum nsi_rule rule, pid_t pid)
{
    const struct nsi_finding *finding = nsi_check_finding(check, 0);

    assert_int_equal(nsi_check_verdict(check, 0), NSI_VIOLATION);
    assert_int_equal(finding->rule, rule);
    assert_int_equal(finding->task->pid, pid);
    assert_null(nsi_check_finding(check, 1));
}

TEST(a_clean_container_needs_no_wait)
{
    assert_int_equal(run_check(), 0);
    assert_int_equal(nsi_check_verdict(check, 0), NSI_CLEAN);
}

TEST(the_wait_depends_on_the_suspect)
{
    static const struct {
        const char *name;
        char state;
        unsigned age_ms, cpu_ms;
        bool forked_only;
        uint64_t wait_ms;
    } cases[] = {
        {"new and asleep: the settle time", 'S', 0, 0, true, 52},
        {"turns one second old while waiting", 'S', 990, 0, true, THREE_RECHECKS_MS},
        {"asleep", 'S', 9000, 0, true, THREE_RECHECKS_MS},
        {"stopped", 'T', 9000, 0, true, THREE_RECHECKS_MS},
        {"running", 'R', 9000, 0, true, UNTIL_TEN_SECONDS_OLD_MS},
        {"in disk wait", 'D', 9000, 0, true, UNTIL_TEN_SECONDS_OLD_MS},
        {"running, but too old", 'R', 10000, 0, true, ONE_RECHECK_MS},
        {"running, at the CPU limit", 'R', 9000, 120, true, UNTIL_TEN_SECONDS_OLD_MS},
        {"running, over the CPU limit", 'R', 9000, 130, true, THREE_RECHECKS_MS},
        {"running, after its exec", 'R', 9000, 0, false, THREE_RECHECKS_MS},
    };

    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        put_process((struct process){SUSPECT, RUNTIME, cases[i].state, cases[i].age_ms,
                                     cases[i].cpu_ms, cases[i].forked_only, true, "/engine"});
        uint64_t wait_ms = run_check();

        if (wait_ms != cases[i].wait_ms)
            fail_msg("%s: waited %d ms", cases[i].name, (int)wait_ms);
        assert_only_violation(NSI_RULE_PID_INTRUDER, SUSPECT);
    }
}

TEST(only_a_running_runtime_prolongs_the_wait)
{
    static const struct {
        const char *name;
        struct process process;
        bool prolongs;
    } cases[] = {
        {"parent", {RUNTIME, 1, 'R', 9000, 0, .cgroup = "/"}, true},
        {"parent, asleep", {RUNTIME, 1, 'S', 9000, 0, .cgroup = "/"}, false},
        {"parent, too old", {RUNTIME, 1, 'R', 10000, 0, .cgroup = "/"}, false},
        {"parent at the CPU limit", {RUNTIME, 1, 'R', 9000, 500, .cgroup = "/"}, true},
        {"parent over the CPU limit", {RUNTIME, 1, 'R', 9000, 510, .cgroup = "/"}, false},
        {"forked sibling", {OTHER, RUNTIME, 'R', 9000, 0, true, .cgroup = "/"}, true},
        {"sibling after its exec", {OTHER, RUNTIME, 'R', 9000, 0, .cgroup = "/"}, false},
        {"forked child", {OTHER, SUSPECT, 'R', 9000, 0, true, .cgroup = "/"}, true},
        {"in the suspect's cgroup", {OTHER, 1, 'R', 9000, 0, .cgroup = "/engine"}, true},
        {"unrelated", {OTHER, 1, 'R', 9000, 0, true, .cgroup = "/"}, false},
    };

    put_process(helper);
    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        put_process(cases[i].process);
        uint64_t wait_ms = run_check();

        if (wait_ms != (cases[i].prolongs ? UNTIL_TEN_SECONDS_OLD_MS : THREE_RECHECKS_MS))
            fail_msg("%s: waited %d ms", cases[i].name, (int)wait_ms);
        assert_only_violation(NSI_RULE_PID_INTRUDER, SUSPECT);
        remove_process(cases[i].process.pid);
    }
}

TEST(the_caller_is_not_taken_for_a_runtime)
{
    AUTO_FREE char *pid = xasprintf("%d", OTHER);

    put_process(helper);
    put_process((struct process){OTHER, 1, 'R', 9000, .cgroup = "/engine"});
    put_link(root, "self", pid);
    assert_int_equal(run_check(), THREE_RECHECKS_MS);
}

TEST(a_helper_may_exec_before_it_enters_the_pid_namespace)
{
    put_process((struct process){SUSPECT, RUNTIME, 'R', 9000, .cgroup = "/container"});
    assert_int_equal(run_check(), UNTIL_TEN_SECONDS_OLD_MS);
    assert_only_violation(NSI_RULE_PID_OUTSIDE, SUSPECT);
}

TEST(an_init_in_the_hosts_pid_namespace_is_not_waited_for)
{
    put_process((struct process){INIT, 1, 'R', 0, 0, true, false, "/container"});
    assert_int_equal(run_check(), ONE_RECHECK_MS);
    assert_only_violation(NSI_RULE_PID_HOST_NAMESPACE, INIT);
}

TEST(the_options_set_the_limits)
{
    struct process suspect = helper;

    suspect.age_ms = 0;
    put_process(suspect);
    options.settle_ns = 220 * NS_PER_MS;
    assert_int_equal(run_check(), 220);

    suspect.state = 'R';
    put_process(suspect);
    options.patience_ns = 340 * NS_PER_MS;
    assert_int_equal(run_check(), 340);

    options.settle_ns = options.patience_ns = 0;
    assert_int_equal(run_check(), 0);
    assert_only_violation(NSI_RULE_PID_INTRUDER, SUSPECT);
}

static void runtime_runs_at_the_third_recheck(uint64_t slept_ms)
{
    put_process((struct process){RUNTIME, 1, slept_ms == THREE_RECHECKS_MS ? 'R' : 'S', 9000,
                                 .cgroup = "/"});
}

TEST(the_idle_scans_must_be_consecutive)
{
    put_process(helper);
    after_sleep = runtime_runs_at_the_third_recheck;
    assert_int_equal(run_check(), THREE_RECHECKS_MS + 3 * 24);
}

static void helper_joins_the_cgroup(uint64_t slept_ms)
{
    struct process member = helper;

    member.cgroup = "/container";
    if (slept_ms >= 100)
        put_process(member);
}

TEST(a_helper_that_finishes_is_not_reported)
{
    struct process suspect = helper;

    suspect.state = 'R';
    put_process(suspect);
    after_sleep = helper_joins_the_cgroup;
    assert_int_equal(run_check(), 100);
    assert_int_equal(nsi_check_verdict(check, 0), NSI_CLEAN);
    assert_false(nsi_check_is_unsettled(check));
}

static void another_helper_starts(__attribute__((unused)) uint64_t slept_ms)
{
    put_process((struct process){OTHER, 1, 'R', 0, 0, true, true, "/engine"});
}

TEST(a_finding_that_appears_later_is_left_for_the_next_check)
{
    struct process suspect = helper;

    suspect.age_ms = 10000;
    put_process(suspect);
    after_sleep = another_helper_starts;
    assert_int_equal(run_check(), ONE_RECHECK_MS);
    assert_only_violation(NSI_RULE_PID_INTRUDER, SUSPECT);
    assert_true(nsi_check_is_unsettled(check));
}

static void container_stops(__attribute__((unused)) uint64_t slept_ms)
{
    remove_process(INIT);
    remove_process(SUSPECT);
}

TEST(a_container_that_stops_during_the_wait_is_not_clean)
{
    put_process(helper);
    after_sleep = container_stops;
    assert_int_equal(run_check(), ONE_RECHECK_MS);
    assert_int_equal(nsi_check_verdict(check, 0), NSI_UNKNOWN);
    assert_int_equal(nsi_check_finding(check, 0)->rule, NSI_RULE_UNKNOWN_STOPPED);
}

TEST(a_task_of_another_snapshot_has_no_owner)
{
    struct nsi_query query = NSI_QUERY_INIT;
    struct nsi_snapshot *later;

    run_check();
    put_process(helper);
    query.proc_root = root;
    assert_int_equal(nsi_snapshot_take(&query, &later), 0);
    const struct nsi_task *own = nsi_snapshot_find_process(nsi_check_snapshot(check), INIT);

    assert_int_equal(nsi_check_owner(check, own), 0);
    assert_int_equal(nsi_check_owner(check, nsi_snapshot_find_process(later, INIT)), -1);
    assert_int_equal(nsi_check_owner(check, nsi_snapshot_find_process(later, SUSPECT)), -1);
    assert_int_equal(nsi_check_owner(check, &(struct nsi_task){.index = SIZE_MAX / 16}), -1);
    nsi_snapshot_free(later);
}

#define ON_FIXTURE(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        ON_FIXTURE(a_clean_container_needs_no_wait),
        ON_FIXTURE(the_wait_depends_on_the_suspect),
        ON_FIXTURE(only_a_running_runtime_prolongs_the_wait),
        ON_FIXTURE(the_caller_is_not_taken_for_a_runtime),
        ON_FIXTURE(a_helper_may_exec_before_it_enters_the_pid_namespace),
        ON_FIXTURE(an_init_in_the_hosts_pid_namespace_is_not_waited_for),
        ON_FIXTURE(the_options_set_the_limits),
        ON_FIXTURE(the_idle_scans_must_be_consecutive),
        ON_FIXTURE(a_helper_that_finishes_is_not_reported),
        ON_FIXTURE(a_finding_that_appears_later_is_left_for_the_next_check),
        ON_FIXTURE(a_container_that_stops_during_the_wait_is_not_clean),
        ON_FIXTURE(a_task_of_another_snapshot_has_no_owner),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
