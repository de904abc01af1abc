#include "testing.h"

#include <signal.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/file.h"
#include "host/journal.h"
#include "host/sweep.h"

static char dir[] = "/tmp/rtprobe-journal-XXXXXX";
static struct error err;

static char *make_tree(const char *name)
{
    char *path = xasprintf("%s/%s", dir, name);
    AUTO_FREE char *inner = xasprintf("%s/a/b", path);

    assert_int_equal(directory_make(inner, 0755, &err), 0);
    return path;
}

static struct journal open_journal(void)
{
    struct journal journal = {.fd = -1};

    assert_int_equal(journal_open(&journal, "rtprobe-test", &err), 0);
    return journal;
}

/* Leaves the journal as SIGKILL would: on disk, and unlocked. */
static void abandon(struct journal *journal)
{
    fd_close(&journal->fd);
    free(journal->path);
}

static void expect_recovery(size_t dead, size_t living)
{
    size_t recovered, alive;

    assert_int_equal(journal_recover(&recovered, &alive, &err), 0);
    assert_int_equal(recovered, dead);
    assert_int_equal(alive, living);
}

TEST(an_active_run_is_untouched_and_a_killed_one_undone)
{
    struct journal journal = open_journal();
    AUTO_FREE char *tree = make_tree("odd \"name\"\n\xff");

    assert_int_equal(journal_add_tree(&journal, tree, &err), 0);
    assert_int_equal(journal_add_tree(&journal, "/no/such/directory", &err), 0);
    assert_int_equal(fd_write_all(journal.fd, "{\"path\":\"/cut", 13), 0);
    expect_recovery(0, 1);
    assert_int_equal(access(tree, F_OK), 0);

    abandon(&journal);
    expect_recovery(1, 0);
    assert_int_equal(access(tree, F_OK), -1);
    expect_recovery(0, 0);
}

TEST(a_killed_runs_child_does_not_keep_it_from_being_undone)
{
    struct journal journal = open_journal();
    pid_t child = fork();

    if (child == 0) {
        usleep(50000); /* it has the journal's descriptor, as it would until its exec */
        _exit(0);
    }
    abandon(&journal);
    expect_recovery(1, 0);
    assert_int_equal(waitpid(child, NULL, 0), child);
}

TEST(removal_follows_no_link)
{
    AUTO_FREE char *ours = make_tree("ours");
    AUTO_FREE char *theirs = make_tree("theirs");
    AUTO_FREE char *link = xasprintf("%s/a/link", ours);
    AUTO_FREE char *inside = xasprintf("%s/a/b", theirs);

    assert_int_equal(symlink(theirs, link), 0);
    assert_int_equal(tree_remove(ours, &err), 0);
    assert_int_equal(access(inside, F_OK), 0);
}

TEST(a_journal_that_others_may_write_is_not_obeyed)
{
    struct journal journal = open_journal();
    AUTO_FREE char *tree = make_tree("kept");
    AUTO_FREE char *path = xstrdup(journal.path);

    assert_int_equal(journal_add_tree(&journal, tree, &err), 0);
    assert_int_equal(chmod(path, 0666), 0);
    abandon(&journal);
    expect_recovery(0, 0);
    assert_int_equal(access(tree, F_OK), 0);
    assert_int_equal(unlink(path), 0);
}

static pid_t start_sleeper(void)
{
    pid_t pid = fork();

    if (pid == 0) {
        sleep(30);
        _exit(0);
    }
    assert_true(pid > 1);
    return pid;
}

TEST(a_process_is_killed_only_if_it_is_the_one_recorded)
{
    struct journal journal = open_journal();
    pid_t recorded = start_sleeper(), stranger = start_sleeper();
    AUTO_FREE char *stale =
        xasprintf("{\"kind\":\"process\",\"pid\":%d,\"identity\":\"x\"}\n", stranger);
    int status;

    assert_int_equal(journal_add_process(&journal, recorded, &err), 0);
    assert_int_equal(fd_write_all(journal.fd, stale, strlen(stale)), 0);
    assert_int_equal(journal_close(&journal, &err), 0);
    assert_int_equal(waitpid(recorded, &status, WNOHANG), -1); /* killed, and already reaped */
    assert_int_equal(errno, ECHILD);

    kill(stranger, SIGTERM);
    assert_int_equal(waitpid(stranger, &status, 0), stranger);
    assert_int_equal(WTERMSIG(status), SIGTERM);
}

TEST(a_cgroup_of_another_name_is_never_swept)
{
    const struct cgroup_layout none = {CGROUP_V1};

    assert_int_equal(cgroup_sweep(&none, "/", &err), -EPERM);
    assert_int_equal(cgroup_sweep(&none, "/system.slice", &err), -EPERM);
    assert_int_equal(cgroup_sweep(&none, "/system.slice/my-rtprobe-job.scope", &err), -EPERM);
    assert_int_equal(cgroup_sweep(&none, "/rtprobe-1/..", &err), -EPERM);
}

TEST(any_damaged_entry_is_kept_and_does_not_stop_the_others)
{
    struct random random = {1};

    for (int i = 0; i < 300; i++) {
        struct journal journal = open_journal();
        AUTO_FREE char *path = xstrdup(journal.path);
        AUTO_FREE char *tree = make_tree("sound");
        AUTO_FREE char *damaged = random_mutation(&random, "{\"kind\":\"unheard\",\"x\":[1]}");

        assert_int_equal(journal_add_tree(&journal, tree, &err), 0);
        assert_int_equal(fd_write_all(journal.fd, damaged, strlen(damaged)), 0);
        assert_int_equal(fd_write_all(journal.fd, "\n", 1), 0);
        assert_true(journal_close(&journal, &err) < 0);
        assert_int_equal(access(tree, F_OK), -1);
        assert_int_equal(unlink(path), 0);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_active_run_is_untouched_and_a_killed_one_undone),
        cmocka_unit_test(a_killed_runs_child_does_not_keep_it_from_being_undone),
        cmocka_unit_test(removal_follows_no_link),
        cmocka_unit_test(a_journal_that_others_may_write_is_not_obeyed),
        cmocka_unit_test(a_process_is_killed_only_if_it_is_the_one_recorded),
        cmocka_unit_test(a_cgroup_of_another_name_is_never_swept),
        cmocka_unit_test(any_damaged_entry_is_kept_and_does_not_stop_the_others),
    };

    if (!mkdtemp(dir) || setenv("RTPROBE_WORK_DIR", dir, 1) < 0)
        return 1;
    int failed = cmocka_run_group_tests(tests, NULL, NULL);
    return tree_remove(dir, &err) < 0 || failed;
}
