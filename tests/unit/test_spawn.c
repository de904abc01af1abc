#include "testing.h"

#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

#include <nsinspect.h>

#include "util/program.h"
#include "util/quantity.h"

static struct nsi_child spawn_shell(const char *script)
{
    struct nsi_spawn spawn = NSI_SPAWN_INIT;
    struct nsi_child child = {0};

    spawn.path = "/bin/sh";
    spawn.argv = (const char *const[]){"sh", "-c", script, NULL};
    assert_int_equal(nsi_child_spawn(&spawn, &child), 0);
    return child;
}

TEST(the_interval_holds_the_whole_program)
{
    struct nsi_child child = spawn_shell("sleep 0.02; exit 7");
    struct nsi_exit ended;

    assert_int_equal(nsi_child_wait(&child, UINT64_MAX, &ended), 0);
    assert_int_equal(WEXITSTATUS(ended.status), 7);
    assert_true(child.fork_ns <= child.exec_ns && ended.exit_ns - child.exec_ns >= 20 * NS_PER_MS);
    assert_int_equal(nsi_child_wait(&child, UINT64_MAX, &ended), -ECHILD);
}

TEST(a_child_outlives_a_deadline_and_inherits_no_blocked_signal)
{
    sigset_t blocked, before;
    struct nsi_exit ended;

    sigemptyset(&blocked);
    sigaddset(&blocked, SIGTERM);
    sigprocmask(SIG_BLOCK, &blocked, &before);
    struct nsi_child child = spawn_shell("exec sleep 20");
    sigprocmask(SIG_SETMASK, &before, NULL);

    assert_int_equal(nsi_child_wait(&child, nsi_clock_now_ns() + NS_PER_MS, &ended), -ETIMEDOUT);
    assert_true(child.pid > 1 && kill(child.pid, SIGTERM) == 0);
    assert_int_equal(nsi_child_wait(&child, UINT64_MAX, &ended), 0);
    assert_int_equal(WTERMSIG(ended.status), SIGTERM);
}

TEST(a_failed_exec_leaves_no_child)
{
    struct nsi_spawn spawn = NSI_SPAWN_INIT;
    struct nsi_child child;

    spawn.path = "/no/such/program";
    spawn.argv = (const char *const[]){"x", NULL};
    assert_int_equal(nsi_child_spawn(&spawn, &child), -ENOENT);
    assert_int_equal(waitpid(-1, NULL, WNOHANG), -1);
}

static int run_shell(const char *script, uint64_t timeout_ns, char **output, struct error *err)
{
    const struct program program = {(const char *const[]){"sh", "-c", script, NULL}, .input = "in",
                                    .timeout_ns = timeout_ns};

    return program_run(&program, output, err);
}

TEST(a_program_returns_its_output_or_its_error_message)
{
    AUTO_FREE char *output = NULL;
    struct error err;

    assert_int_equal(run_shell("cat; printf out", 0, &output, &err), 0);
    assert_string_equal(output, "inout");
    assert_int_equal(run_shell("seq 5000 >&2; echo >&2; exit 3", 0, NULL, &err), -EIO);
    assert_string_equal(err.message, "sh exited with 3: 5000");
    assert_int_equal(run_shell("yes >&2", 0, NULL, &err), -EFBIG);
    assert_int_equal(run_shell("sleep 20", NS_PER_MS, NULL, &err), -ETIMEDOUT);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_interval_holds_the_whole_program),
        cmocka_unit_test(a_child_outlives_a_deadline_and_inherits_no_blocked_signal),
        cmocka_unit_test(a_failed_exec_leaves_no_child),
        cmocka_unit_test(a_program_returns_its_output_or_its_error_message),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
