/* Reading the filters of a live process, which must come to no harm. Most of this needs root. */
#include "testing.h"

#include <sched.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/wait.h>
#include <unistd.h>

#include "check/loaded_filter.h"
#include "common/process.h"

#define PATIENCE_MS 20000

static const struct sock_filter older[] = {BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)};
static const struct sock_filter newer[] = {BPF_STMT(BPF_LD | BPF_IMM, 7),
                                           BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)};

static struct {
    atomic_int ready, received, out_of_order, sent, stop_sending, reads;
} * shared;
static pid_t target;

static void await_count(const atomic_int *counter, int wanted)
{
    for (int waited_ms = 0; *counter < wanted && waited_ms < PATIENCE_MS; waited_ms++)
        usleep(1000);
    assert_true(*counter >= wanted);
}

static pid_t fork_child(void)
{
    pid_t child = fork();

    assert_true(child >= 0);
    if (child == 0)
        prctl(PR_SET_PDEATHSIG, SIGKILL);
    return child;
}

static void end_child(pid_t child)
{
    kill(child, SIGKILL);
    waitpid(child, NULL, 0);
}

static void count_signal(int number, siginfo_t *info, __attribute__((unused)) void *context)
{
    if (number != SIGRTMIN || info->si_value.sival_int != shared->received)
        shared->out_of_order++;
    shared->received++;
}

static int report_ready_and_pause(__attribute__((unused)) void *unused)
{
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    for (shared->ready = 1;;)
        pause();
    return 0;
}

static void start_target(bool uninterruptible)
{
    const struct sigaction action = {.sa_sigaction = count_signal, .sa_flags = SA_SIGINFO};
    static char stack[1 << 16] __attribute__((aligned(16)));

    if (geteuid() != 0 || prctl(PR_GET_SECCOMP) != 0) {
        print_message("only root, with no filter of its own, can read filters\n");
        skip();
    }
    if ((target = fork_child()) == 0) {
        sigaction(SIGRTMIN, &action, NULL);
        sigaction(SIGCONT, &action, NULL);
        sigaction(SIGTRAP, &action, NULL);
        prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){1, (void *)older});
        prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){2, (void *)newer});
        if (uninterruptible) /* the parent of a vfork sleeps in state D */
            clone(report_ready_and_pause, stack + sizeof(stack), CLONE_VFORK | SIGCHLD, NULL);
        report_ready_and_pause(NULL);
    }
    await_count(&shared->ready, 1);
}

static int set_up(__attribute__((unused)) void **state)
{
    shared = mmap(NULL, sizeof(*shared), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    target = 0;
    return shared == MAP_FAILED;
}

static int tear_down(__attribute__((unused)) void **state)
{
    if (target)
        end_child(target);
    return munmap(shared, sizeof(*shared));
}

static void assert_refused(int code, const char *reason)
{
    struct loaded_filters filters;
    struct error err;

    assert_int_equal(loaded_filters_read(target, &filters, &err), code);
    assert_contains(err.message, reason);
    assert_int_equal(filters.count, 0);
}

TEST(filters_come_oldest_first)
{
    AUTO_LOADED_FILTERS struct loaded_filters filters = {0}, expected = {0};
    struct error err;

    start_target(false);
    loaded_filters_add(&expected, older, ARRAY_SIZE(older));
    loaded_filters_add(&expected, newer, ARRAY_SIZE(newer));
    assert_int_equal(loaded_filters_read(getpid(), &filters, &err), 0);
    assert_int_equal(filters.count, 0);
    assert_int_equal(loaded_filters_read(target, &filters, &err), 0);
    assert_true(loaded_filters_equal(&filters, &expected));
}

TEST(a_stopped_process_stays_stopped)
{
    start_target(false);
    kill(target, SIGSTOP);
    waitpid(target, NULL, WUNTRACED);
    assert_refused(-EBUSY, "is stopped");
    assert_int_equal(waitpid(target, NULL, WCONTINUED | WNOHANG), 0);
}

TEST(a_traced_process_is_left_to_its_tracer)
{
    start_target(false);
    assert_int_equal(ptrace(PTRACE_SEIZE, target, NULL, NULL), 0);
    assert_refused(-EBUSY, "traced by PID");
}

TEST(a_process_that_cannot_stop_is_let_go)
{
    start_target(true);
    assert_refused(-ETIMEDOUT, "uninterruptible");
    assert_int_equal(ptrace(PTRACE_SEIZE, target, NULL, NULL), 0); /* so it has no other tracer */
}

TEST(a_zombie_is_gone)
{
    start_target(false);
    kill(target, SIGKILL);
    waitid(P_PID, (id_t)target, &(siginfo_t){0}, WEXITED | WNOWAIT);
    assert_refused(-ESRCH, "exited");
}

static _Noreturn void keep_sending(void)
{
    while (!shared->stop_sending) {
        while (shared->sent - shared->received < 64 &&
               sigqueue(target, SIGRTMIN, (union sigval){.sival_int = shared->sent}) == 0)
            shared->sent++;
        usleep(20);
    }
    _exit(0);
}

static _Noreturn void keep_reading(void)
{
    for (;;) {
        AUTO_LOADED_FILTERS struct loaded_filters filters = {0};
        struct error err;

        shared->reads += loaded_filters_read(target, &filters, &err) == 0;
    }
}

/* The reader is stopped first, so it cannot reap a child and free that PID for reuse. */
static void suspend_reader(pid_t reader, bool kill_tracer)
{
    AUTO_FREE char *path = xasprintf("/proc/%d/task/%d/children", reader, reader);
    AUTO_PIDS struct pids children = {0};

    kill(reader, SIGSTOP);
    waitpid(reader, NULL, WUNTRACED);
    pids_add_from_file(&children, path);
    for (size_t i = 0; kill_tracer && i < children.count; i++)
        kill(children.items[i], SIGKILL);
}

TEST(every_signal_arrives_once_however_the_reader_ends)
{
    struct random random = {1};

    start_target(false);
    pid_t sender = fork_child();
    if (sender == 0)
        keep_sending();
    for (int round = 0; round < 90; round++) {
        pid_t reader = fork_child();

        if (reader == 0)
            keep_reading();
        await_count(&shared->reads, shared->reads + 1);
        usleep((unsigned)random_below(&random, 2000));
        if (round % 3) {
            suspend_reader(reader, round % 3 == 2);
            await_count(&shared->received, shared->sent + 1);
        }
        end_child(reader);
        await_count(&shared->received, shared->sent + 1);
    }
    shared->stop_sending = 1;
    waitpid(sender, NULL, 0);
    await_count(&shared->received, shared->sent);
    assert_int_equal(shared->received, shared->sent);
    assert_int_equal(shared->out_of_order, 0);
}

#define WITH_TARGET(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        WITH_TARGET(filters_come_oldest_first),
        WITH_TARGET(a_stopped_process_stays_stopped),
        WITH_TARGET(a_traced_process_is_left_to_its_tracer),
        WITH_TARGET(a_process_that_cannot_stop_is_let_go),
        WITH_TARGET(a_zombie_is_gone),
        WITH_TARGET(every_signal_arrives_once_however_the_reader_ends),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
