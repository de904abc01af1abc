/* The library on a made-up procfs, and on this process. */
#include "testing.h"

#include <fcntl.h>
#include <linux/nsfs.h>
#include <nsinspect.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/file.h"

#define STAT_OF(name, start)                                                                       \
    "7 (" name ") S 1 7 7 0 -1 4194560 0 0 0 0 0 0 0 0 20 0 1 0 " start " 0\n"
#define STATUS_TAIL                                                                                \
    "Uid:\t4294967294\t2147483648\t0\t1\nGid:\t5\t6\t7\t8\nNSpid:\t7\t40\t3\t1\n"                  \
    "CapEff:\t000001ffffffffff\nNoNewPrivs:\t1\nSeccomp:\t2\nSeccomp_filters:\t9\n"
#define CGROUPS "3:cpu,cpuacct:/a.slice:cri-containerd:ab\n0::/x y\n"
#define MOUNTINFO                                                                                  \
    "21 1 8:1 / / rw,relatime shared:1 master:2 - ext4 /dev/sda1 ro,errors=continue\n"             \
    "22 21 0:5 /a\\134b /my\\040disk\\012- rw - tmpfs  rw\n"

static char root[64];
static struct error err;

static void put(const char *name, const char *text)
{
    AUTO_FREE char *path = xasprintf("%s/%s", root, name);
    AUTO_FREE char *dir = xstrndup(path, (size_t)(strrchr(path, '/') - path));

    assert_int_equal(directory_make(dir, 0755, &err), 0);
    assert_int_equal(file_write(path, text, &err), 0);
}

static int set_up(__attribute__((unused)) void **state)
{
    snprintf(root, sizeof(root), "/tmp/rtprobe-procfs-XXXXXX");
    assert_non_null(mkdtemp(root));
    put("7/stat", STAT_OF("a) R (b\n", "99"));
    put("7/status", "Name:\tUid:\\nUid: 1 1 1 1\n" STATUS_TAIL);
    put("7/cgroup", CGROUPS);
    return 0;
}

static int tear_down(__attribute__((unused)) void **state)
{
    return tree_remove(root, &err);
}

static int try_take(unsigned fields, struct nsi_snapshot **snapshot)
{
    struct nsi_query query = NSI_QUERY_INIT;

    query.proc_root = root;
    query.fields = fields;
    return nsi_snapshot_take(&query, snapshot);
}

static struct nsi_snapshot *take(unsigned fields)
{
    struct nsi_snapshot *snapshot = NULL;

    assert_int_equal(try_take(fields, &snapshot), 0);
    return snapshot;
}

TEST(reads_awkward_fields)
{
    struct nsi_snapshot *snapshot = take(NSI_READ_STAT | NSI_READ_STATUS | NSI_READ_CGROUPS);
    const struct nsi_task *task = nsi_snapshot_find_process(snapshot, 7);

    assert_string_equal(task->name, "a) R (b\n");
    assert_int_equal(task->state, 'S');
    assert_int_equal(task->parent_pid, 1);
    assert_int_equal(task->start_ticks, 99);
    assert_int_equal(task->uids[0], 4294967294U);
    assert_int_equal(task->uids[1], 2147483648U);
    assert_int_equal(task->ns_pid_count, 4);
    assert_int_equal(task->ns_pids[2], 3);
    assert_int_equal(task->cap_effective, UINT64_C(0x1ffffffffff));
    assert_int_equal(task->seccomp_mode, 2);
    assert_string_equal(task->cgroups[0].path, "/a.slice:cri-containerd:ab");
    assert_string_equal(task->cgroups[1].controllers, "");
    assert_true(nsi_snapshot_is_partial(snapshot)); /* it has no PID 1 */
    nsi_snapshot_free(snapshot);
}

TEST(reads_thousands_of_groups)
{
    AUTO_STRINGS struct strings groups = {0};

    for (unsigned i = 0; i < 65536; i++)
        strings_addf(&groups, "%u", 3000000000U + i);
    AUTO_FREE char *line = strings_join(&groups, " ");
    AUTO_FREE char *status = xasprintf("Name:\tx\nGroups:\t%s \n" STATUS_TAIL, line);
    put("7/status", status);

    struct nsi_snapshot *snapshot = take(NSI_READ_STATUS);
    const struct nsi_task *task = nsi_snapshot_task(snapshot, 0);
    assert_int_equal(task->group_count, 65536);
    assert_int_equal(task->groups[65535], 3000065535U);
    assert_int_equal(task->seccomp_mode, 2);
    nsi_snapshot_free(snapshot);
}

TEST(lists_each_of_many_processes_once_and_in_order)
{
    const pid_t twice[] = {1500, 7, 9, 1500};
    struct nsi_query query = {sizeof(query), root, 0, 0, twice, ARRAY_SIZE(twice)};
    struct nsi_snapshot *snapshot;

    for (int pid = 1000; pid < 3000; pid++) {
        AUTO_FREE char *dir = xasprintf("%s/%d", root, pid);
        assert_int_equal(directory_make(dir, 0755, &err), 0);
    }
    snapshot = take(0);
    assert_int_equal(nsi_snapshot_task_count(snapshot), 2001);
    for (size_t i = 1; i < 2001; i++)
        assert_int_equal(nsi_snapshot_task(snapshot, i)->pid, 999 + i);
    nsi_snapshot_free(snapshot);

    assert_int_equal(nsi_snapshot_take(&query, &snapshot), 0);
    assert_int_equal(nsi_snapshot_task_count(snapshot), 2);
    assert_int_equal(nsi_snapshot_task(snapshot, 1)->pid, 1500);
    nsi_snapshot_free(snapshot);
}

TEST(skips_a_process_that_is_gone)
{
    const pid_t pids[] = {getpid(), INT32_MAX};
    struct nsi_query query = {sizeof(query), NULL, NSI_READ_STAT, 0, pids, ARRAY_SIZE(pids)};
    struct nsi_snapshot *snapshot;

    assert_int_equal(nsi_snapshot_take(&query, &snapshot), 0);
    assert_int_equal(nsi_snapshot_task_count(snapshot), 1);
    nsi_snapshot_free(snapshot);
}

TEST(a_fixture_with_missing_files_gives_what_it_has)
{
    put("8/cgroup", CGROUPS);
    struct nsi_snapshot *all = take(~0U), *bare = take(0);
    const struct nsi_task *task = nsi_snapshot_find_process(all, 8);

    assert_int_equal(task->fields, NSI_READ_CGROUPS);
    assert_int_equal(task->cgroup_count, 2);
    task = nsi_snapshot_find_process(bare, 8);
    assert_int_equal(nsi_snapshot_load(bare, task, NSI_READ_CGROUPS | NSI_READ_STATUS, 0), 0);
    assert_int_equal(task->fields, NSI_READ_CGROUPS);
    AUTO_CLOSE int fd = nsi_task_open(bare, task);
    assert_true(fd >= 0);
    nsi_snapshot_free(all);
    nsi_snapshot_free(bare);
}

TEST(says_which_file_failed)
{
    struct nsi_failure failure;
    struct nsi_query query = {sizeof(query), root, ~0U, .failure = &failure};
    struct nsi_check_options options = {sizeof(options), root, .failure = &failure};
    struct nsi_snapshot *snapshot;
    struct nsi_check *check;

    put("7/task/7/cgroup", CGROUPS);
    put("7/task/9/cgroup", "nonsense\n");
    assert_int_equal(nsi_snapshot_take(&query, &snapshot), -EBADMSG);
    assert_string_equal(failure.path, "7/task/9/cgroup");
    put("7/status", "nonsense\n");
    assert_int_equal(nsi_snapshot_take(&query, &snapshot), -EBADMSG);
    assert_string_equal(failure.path, "7/status");
    assert_int_equal(nsi_check_run(NULL, 0, &options, &check), -EBADMSG);
    assert_string_equal(failure.path, "7/task/9/cgroup");
    query.proc_root = "/nonexistent";
    assert_int_equal(nsi_snapshot_take(&query, &snapshot), -ENOENT);
    assert_string_equal(failure.path, "");
}

static int open_fixture_task(void)
{
    AUTO_FREE char *dir = xasprintf("%s/7", root);

    return open(dir, O_PATH | O_CLOEXEC);
}

TEST(reads_any_command_line)
{
    AUTO_FREE char *path = xasprintf("%s/7/cmdline", root);
    AUTO_CLOSE int task_fd = open_fixture_task();
    struct random random = {9};

    for (size_t i = 0; i < 100; i++) {
        AUTO_FREE char *text = random_text(&random, "a \n||", i % 10 ? 8 : 9000);
        AUTO_FREE char *bytes = xstrdup(text);
        AUTO_CLOSE int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
        AUTO_FREE char **argv = NULL;
        size_t length = strlen(text), count = 0;

        for (char *bar = bytes; (bar = strchr(bar, '|'));)
            *bar++ = '\0';
        assert_int_equal(write(fd, bytes, length), length);
        assert_int_equal(nsi_task_read_command_line(task_fd, &argv), 0);
        for (char *rest = text; rest && *rest;)
            assert_string_equal(argv[count++], strsep(&rest, "|"));
        assert_null(argv[count]);
    }
}

TEST(reads_id_maps)
{
    const char *map = "         0       1000          1\n         1 4294901760      65535\n";
    AUTO_CLOSE int task_fd = open_fixture_task();
    AUTO_FREE struct nsi_id_range *users = NULL, *groups = NULL;
    struct random random = {10};
    size_t count;

    put("7/uid_map", map);
    put("7/gid_map", "");
    assert_int_equal(nsi_task_read_uid_map(task_fd, &users, &count), 0);
    assert_int_equal(count, 2);
    assert_memory_equal(&users[1], &((struct nsi_id_range){1, 4294901760U, 65535}), sizeof(*users));
    assert_int_equal(nsi_task_read_gid_map(task_fd, &groups, &count), 0);
    assert_int_equal(count, 0);
    for (size_t i = 0; i < 100; i++) {
        AUTO_FREE char *text = random_mutation(&random, map);
        AUTO_FREE struct nsi_id_range *ranges = NULL;

        put("7/uid_map", text);
        int r = nsi_task_read_uid_map(task_fd, &ranges, &count);
        assert_true(r == 0 ? count <= 2 : r == -EBADMSG && !ranges);
    }
}

TEST(opens_a_pidfd_and_namespaces)
{
    int gate[2];

    assert_int_equal(pipe2(gate, O_CLOEXEC), 0);
    pid_t child = fork();
    if (child == 0)
        _exit(close(gate[1]) || read(gate[0], gate, 1));
    struct nsi_query query = {sizeof(query), NULL, NSI_READ_STAT, NSI_ALL_KINDS, &child, 1};
    struct nsi_snapshot *snapshot;
    struct stat file;
    siginfo_t exited;

    assert_int_equal(nsi_snapshot_take(&query, &snapshot), 0);
    const struct nsi_task *task = nsi_snapshot_task(snapshot, 0);
    const struct nsi_namespace *ns =
        nsi_snapshot_find_namespace(snapshot, task->namespaces[NSI_UTS]);
    AUTO_CLOSE int pidfd = nsi_task_open_pidfd(snapshot, task);
    AUTO_CLOSE int fd = nsi_namespace_open(snapshot, ns);
    assert_int_equal(fstat(fd, &file), 0);
    assert_int_equal(file.st_ino, ns->inode);
    assert_int_equal(ioctl(fd, NS_GET_NSTYPE), nsi_kinds_to_clone_flags(NSI_KIND_BIT(NSI_UTS)));

    close(gate[0]);
    close(gate[1]);
    assert_int_equal(waitid(P_PIDFD, (id_t)pidfd, &exited, WEXITED), 0);
    assert_int_equal(exited.si_pid, child);
    assert_int_equal(nsi_task_open_pidfd(snapshot, task), -ESRCH);
    assert_int_equal(nsi_namespace_open(snapshot, ns), -ESRCH);
    nsi_snapshot_free(snapshot);
}

static bool cancel_at_zero(void *scans_left)
{
    return (*(int *)scans_left)-- == 0;
}

/* The container is not running, and that finding makes the check scan again. */
TEST(a_check_can_be_cancelled_before_each_scan)
{
    struct nsi_container container = NSI_CONTAINER_INIT;
    const struct nsi_container *list = &container;
    struct nsi_check_options options = NSI_CHECK_OPTIONS_INIT;

    options.proc_root = root;
    options.is_cancelled = cancel_at_zero;
    for (int scans = 0; scans < 3; scans++) {
        struct nsi_check *check = NULL;

        options.context = &(int){scans};
        assert_int_equal(nsi_check_run(&list, 1, &options, &check), scans < 2 ? -ECANCELED : 0);
        nsi_check_free(check);
    }
}

TEST(reads_only_what_is_asked_and_notices_pid_reuse)
{
    struct nsi_snapshot *known = take(NSI_READ_STAT), *bare = take(0);
    const struct nsi_task *task = nsi_snapshot_task(known, 0);

    assert_int_equal(task->cgroup_count, 0);
    assert_int_equal(nsi_snapshot_load(known, task, NSI_READ_CGROUPS, 0), 0);
    assert_int_equal(task->cgroup_count, 2);
    assert_int_equal(nsi_snapshot_load(bare, task, NSI_READ_CGROUPS, 0), -EINVAL);

    put("7/stat", STAT_OF("other", "99999999999999"));
    assert_int_equal(nsi_snapshot_load(known, task, NSI_READ_STATUS, 0), -ESRCH);
    assert_int_equal(nsi_task_open(bare, nsi_snapshot_task(bare, 0)), -ESRCH);
    nsi_snapshot_free(known);
    nsi_snapshot_free(bare);
}

TEST(reads_awkward_mounts)
{
    AUTO_FREE char *text = xasprintf(MOUNTINFO "23 21 0:6 / /o rw - overlay o rw,l=%09000d\n", 1);
    struct nsi_mounts *mounts = NULL;

    put("7/mountinfo", text);
    struct nsi_snapshot *snapshot = take(0);
    AUTO_CLOSE int fd = nsi_task_open(snapshot, nsi_snapshot_task(snapshot, 0));
    assert_int_equal(nsi_mounts_read(fd, &mounts), 0);
    assert_string_equal(nsi_mounts_get(mounts, 0)->propagation, "shared:1 master:2");
    assert_true(nsi_mounts_get(mounts, 0)->read_only);
    assert_string_equal(nsi_mounts_find(mounts, 22)->root, "/a\\b");
    assert_string_equal(nsi_mounts_find(mounts, 22)->path, "/my disk\n-");
    assert_string_equal(nsi_mounts_find(mounts, 22)->source, "");
    assert_int_equal(strlen(nsi_mounts_find(mounts, 23)->super_options), 9005);
    assert_null(nsi_mounts_get(mounts, 3));
    nsi_mounts_free(mounts);
    nsi_snapshot_free(snapshot);
}

TEST(damaged_files_are_read_or_refused)
{
    static const char *const files[][2] = {
        {"7/stat", STAT_OF("sh", "99")},
        {"7/status", "Name:\tsh\nGroups:\t1 2\n" STATUS_TAIL},
        {"7/cgroup", CGROUPS},
    };
    struct random random = {3};

    for (size_t i = 0; i < 300; i++) {
        AUTO_FREE char *text = random_mutation(&random, files[i % 3][1]);
        AUTO_FREE char *table = random_mutation(&random, MOUNTINFO);
        struct nsi_snapshot *snapshot = NULL;
        struct nsi_mounts *mounts = NULL;

        put(files[i % 3][0], text);
        int r = try_take(1U << i % 3, &snapshot);
        assert_true(r == 0 ? nsi_snapshot_task_count(snapshot) == 1 : r == -EBADMSG && !snapshot);
        r = nsi_mounts_parse(table, &mounts);
        assert_true(r == 0 ? mounts != NULL : r == -EBADMSG && !mounts);
        nsi_snapshot_free(snapshot);
        nsi_mounts_free(mounts);
    }
}

TEST(any_name_leaves_the_fields_in_place)
{
    struct random random = {4};

    for (size_t i = 0; i < 200; i++) {
        AUTO_FREE char *name = random_text(&random, i % 2 ? "() R1\n" : NULL, 15);
        AUTO_FREE char *stat = xasprintf(STAT_OF("%s", "99"), name);

        put("7/stat", stat);
        struct nsi_snapshot *snapshot = take(NSI_READ_STAT);
        assert_string_equal(nsi_snapshot_task(snapshot, 0)->name, name);
        assert_int_equal(nsi_snapshot_task(snapshot, 0)->start_ticks, 99);
        nsi_snapshot_free(snapshot);
    }
}

TEST(takes_structs_of_other_releases)
{
    struct {
        struct nsi_query query;
        uint64_t later;
    } future = {NSI_QUERY_INIT};
    struct nsi_snapshot *snapshot = NULL;

    future.query.size = sizeof(future);
    future.query.proc_root = root;
    assert_int_equal(nsi_snapshot_take(&future.query, &snapshot), 0);
    nsi_snapshot_free(snapshot);
    future.later = 1;
    assert_int_equal(nsi_snapshot_take(&future.query, &snapshot), -E2BIG);
    assert_int_equal(nsi_snapshot_take(&(struct nsi_query){0}, &snapshot), -EINVAL);
}

static void *look_for_self(void *found)
{
    pid_t pid = getpid();
    struct nsi_query query = {sizeof(query), NULL, NSI_READ_THREADS | NSI_READ_STAT, 0, &pid, 1};
    struct nsi_snapshot *snapshot;
    const struct nsi_task *task;

    for (int round = 0; round < 10 && nsi_snapshot_take(&query, &snapshot) == 0; round++) {
        for (size_t i = 0; (task = nsi_snapshot_task(snapshot, i)); i++)
            *(int *)found += task->tid == gettid();
        nsi_snapshot_free(snapshot);
    }
    return NULL;
}

TEST(threads_take_snapshots_at_once)
{
    pthread_t threads[4];
    int found[4] = {0};

    for (size_t i = 0; i < 4; i++)
        assert_int_equal(pthread_create(&threads[i], NULL, look_for_self, &found[i]), 0);
    for (size_t i = 0; i < 4; i++) {
        pthread_join(threads[i], NULL);
        assert_int_equal(found[i], 10);
    }
}

static int load_or_find(size_t index, void *snapshot)
{
    if (index == 0)
        return nsi_snapshot_load(snapshot, nsi_snapshot_task(snapshot, 1), NSI_READ_STATUS, 0);
    return nsi_snapshot_find_process(snapshot, getppid()) ? 0 : -EINVAL;
}

/* A search reads tasks that it does not return. ThreadSanitizer shows whether that is a race. */
TEST(one_thread_loads_a_task_while_another_searches)
{
    const pid_t pids[] = {getppid(), getpid()};
    struct nsi_query query = {sizeof(query), NULL, 0, 0, pids, 2};
    struct nsi_snapshot *snapshot;

    assert_int_equal(nsi_snapshot_take(&query, &snapshot), 0);
    assert_int_equal(nsi_for_each(100000, 1, 2, load_or_find, snapshot), 0);
    assert_true(nsi_snapshot_task(snapshot, 1)->fields & NSI_READ_STATUS);
    nsi_snapshot_free(snapshot);
}

static int identify_below_unfamiliar_parent(__attribute__((unused)) size_t index, void *resolver)
{
    struct nsi_identity *identity = NULL;
    int r = nsi_container_identify_cgroup(resolver, NULL, "/unfamiliar/lxc.payload.a", &identity);

    nsi_identity_free(identity);
    return r;
}

/* The first such look-up makes the resolver read the mount table. */
TEST(threads_share_a_resolver)
{
    struct nsi_resolver *resolver;

    assert_int_equal(nsi_resolver_new(NULL, &resolver), 0);
    assert_int_equal(nsi_for_each(1000, 1, 4, identify_below_unfamiliar_parent, resolver), 0);
    nsi_resolver_free(resolver);
}

static int note_pid(void *pid)
{
    *(pid_t *)pid = getpid();
    return 42;
}

static int die(__attribute__((unused)) void *data)
{
    return raise(SIGKILL);
}

TEST(runs_a_function_in_a_child)
{
    AUTO_CLOSE int self = open("/proc/self", O_PATH | O_CLOEXEC);
    pid_t pid = 0;
    int returned = 0;

    assert_int_equal(
        nsi_task_fork_inside(self, NSI_ALL_KINDS, note_pid, &pid, sizeof(pid), &returned), 0);
    assert_true(returned == 42 && pid > 0 && pid != getpid());
    assert_int_equal(nsi_task_fork_inside(self, 0, die, NULL, 0, &returned), -ECHILD);
}

TEST(a_pidfd_outlives_its_pid)
{
    struct nsi_container container = NSI_CONTAINER_INIT;
    const struct nsi_container *list = &container;
    struct nsi_check *check = NULL;
    pid_t child = fork();

    if (child == 0)
        _exit(0);
    AUTO_CLOSE int pidfd = container.init_pidfd = (int)syscall(SYS_pidfd_open, child, 0);
    waitpid(child, NULL, 0);
    container.init_pid = getpid();
    assert_true(pidfd >= 0);
    assert_int_equal(nsi_check_run(&list, 1, NULL, &check), 0);
    assert_int_equal(nsi_check_verdict(check, 0), NSI_UNKNOWN);
    assert_null(nsi_check_finding(check, 0)->task);
    nsi_check_free(check);
}

static int count_visit(size_t index, void *visits)
{
    __atomic_fetch_add((int *)visits + index, 1, __ATOMIC_RELAXED);
    return index == 500 ? -ENOMEM : index % 2 ? -ESRCH : -EACCES;
}

TEST(a_parallel_loop_runs_each_step_once_until_one_fails)
{
    for (size_t threads = 0; threads < 12; threads++) {
        int visits[501] = {0};

        assert_int_equal(nsi_for_each(40 * threads, threads % 3, threads, count_visit, visits), 0);
        for (size_t i = 0; i < ARRAY_SIZE(visits); i++)
            assert_int_equal(visits[i], i < 40 * threads);
        assert_int_equal(nsi_for_each(501, 1, threads, count_visit, visits), -ENOMEM);
    }
}

#define ON_FIXTURE(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        ON_FIXTURE(reads_awkward_fields),
        ON_FIXTURE(reads_thousands_of_groups),
        ON_FIXTURE(lists_each_of_many_processes_once_and_in_order),
        cmocka_unit_test(skips_a_process_that_is_gone),
        ON_FIXTURE(a_fixture_with_missing_files_gives_what_it_has),
        ON_FIXTURE(says_which_file_failed),
        ON_FIXTURE(reads_any_command_line),
        ON_FIXTURE(reads_id_maps),
        cmocka_unit_test(opens_a_pidfd_and_namespaces),
        ON_FIXTURE(a_check_can_be_cancelled_before_each_scan),
        ON_FIXTURE(reads_only_what_is_asked_and_notices_pid_reuse),
        ON_FIXTURE(reads_awkward_mounts),
        ON_FIXTURE(damaged_files_are_read_or_refused),
        ON_FIXTURE(any_name_leaves_the_fields_in_place),
        ON_FIXTURE(takes_structs_of_other_releases),
        cmocka_unit_test(threads_take_snapshots_at_once),
        cmocka_unit_test(one_thread_loads_a_task_while_another_searches),
        cmocka_unit_test(threads_share_a_resolver),
        cmocka_unit_test(a_parallel_loop_runs_each_step_once_until_one_fails),
        cmocka_unit_test(runs_a_function_in_a_child),
        cmocka_unit_test(a_pidfd_outlives_its_pid),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
