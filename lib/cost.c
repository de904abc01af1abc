/* Times fork, exec, clone, unshare and setns. Each function call takes one sample. */
#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include <nsinspect.h>

#include "clone3.h"

#define NS_PER_S UINT64_C(1000000000)
#define CLOCK_READINGS 1000
#define CHILD_STACK_BYTES (32 * 1024)
#define TEARDOWN_POLL_US 100
#define TEARDOWN_TIMEOUT_NS (30 * NS_PER_S)
#define ALL_NAMESPACES                                                                             \
    (CLONE_NEWCGROUP | CLONE_NEWIPC | CLONE_NEWNET | CLONE_NEWNS | CLONE_NEWPID | CLONE_NEWTIME |  \
     CLONE_NEWUSER | CLONE_NEWUTS)

/* The child's time stamps and result, in memory shared with the parent. */
struct report {
    uint64_t first_ns, second_ns;
    int result;
};

static uint64_t timespec_ns(struct timespec time)
{
    return (uint64_t)time.tv_sec * NS_PER_S + (uint64_t)time.tv_nsec;
}

static int reap(pid_t pid)
{
    int status;

    if (TEMP_FAILURE_RETRY(waitpid(pid, &status, 0)) < 0)
        return -errno;
    if (!WIFEXITED(status))
        return -ECHILD;
    return WEXITSTATUS(status) == 0 ? 0 : -EPROTO;
}

static struct report *report_new(void)
{
    struct report *report = mmap(NULL, sizeof(*report), PROT_READ | PROT_WRITE,
                                 MAP_SHARED | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);

    return report == MAP_FAILED ? NULL : report;
}

int nsi_time_clock(uint64_t *resolution_ns, uint64_t *cost_ns)
{
    struct timespec resolution;

    if (clock_getres(CLOCK_MONOTONIC, &resolution) < 0)
        return -errno;
    uint64_t begin_ns = nsi_clock_now_ns(), end_ns = begin_ns;
    for (int i = 0; i < CLOCK_READINGS; i++)
        end_ns = nsi_clock_now_ns();
    *resolution_ns = timespec_ns(resolution);
    *cost_ns = (end_ns - begin_ns + CLOCK_READINGS / 2) / CLOCK_READINGS;
    return 0;
}

struct vfork_child {
    const char *program; /* NULL to exit at once */
    int result;
};

/* The child shares the parent's memory but has another stack, which confuses AddressSanitizer. */
__attribute__((no_sanitize("address"))) static void run_vfork_child(void *argument)
{
    struct vfork_child *child = argument;
    char *const argv[] = {(char *)child->program, NULL};

    if (child->program) {
        execve(child->program, argv, argv + 1);
        child->result = -errno;
    }
    syscall(SYS_exit, 0);
}

/* Like vfork(), but none of the caller's signal handlers can run in the child. */
static int time_vfork(const char *program, uint64_t *elapsed_ns)
{
    _Alignas(16) char stack[CHILD_STACK_BYTES];
    struct vfork_child child = {program, 0};
    struct clone_args args = {
        .flags = CLONE_VM | CLONE_VFORK | CLONE_CLEAR_SIGHAND,
        .exit_signal = SIGCHLD,
        .stack = (uintptr_t)stack,
        .stack_size = sizeof(stack),
    };

    uint64_t begin_ns = nsi_clock_now_ns();
    long pid = clone3_call(&args, run_vfork_child, &child);
    int r = pid < 0 ? (int)pid : reap((pid_t)pid);
    uint64_t end_ns = nsi_clock_now_ns();

    if (r < 0 || child.result < 0)
        return r < 0 ? r : child.result;
    *elapsed_ns = end_ns - begin_ns;
    return 0;
}

int nsi_time_exec(const char *program, uint64_t *elapsed_ns)
{
    return program ? time_vfork(program, elapsed_ns) : -EINVAL;
}

int nsi_time_fork(enum nsi_fork_call call, uint64_t *elapsed_ns)
{
    struct clone_args args = {.exit_signal = SIGCHLD};

    if (call == NSI_VFORK)
        return time_vfork(NULL, elapsed_ns);
    if (call != NSI_FORK && call != NSI_CLONE3)
        return -EINVAL;

    uint64_t begin_ns = nsi_clock_now_ns();
    pid_t pid = call == NSI_FORK ? fork() : (pid_t)syscall(SYS_clone3, &args, sizeof(args));
    if (pid == 0)
        syscall(SYS_exit, 0);
    int r = pid < 0 ? -errno : reap(pid);
    if (r == 0)
        *elapsed_ns = nsi_clock_now_ns() - begin_ns;
    return r;
}

static _Noreturn void run_cloned(const char *program, int output_fd, struct report *report)
{
    uint64_t running_ns = nsi_clock_now_ns();
    char *const argv[] = {(char *)program, "stamp", NULL};

    report->first_ns = running_ns;
    /* dup2() onto itself would leave close-on-exec set. */
    int r = output_fd == STDOUT_FILENO ? fcntl(output_fd, F_SETFD, 0) : dup2(output_fd, 1);
    report->second_ns = nsi_clock_now_ns();
    if (r < 0 || (program && execve(program, argv, argv + 2) < 0))
        report->result = -errno;
    _exit(0);
}

static int time_clone(const struct nsi_clone *clone, const int *pipe_fds, struct report *report,
                      struct nsi_clone_stamps *stamps)
{
    struct clone_args args = {.flags = clone->namespaces, .exit_signal = SIGCHLD};
    struct timespec stamp;

    if (clone->cgroup_fd >= 0) {
        args.flags |= CLONE_INTO_CGROUP;
        args.cgroup = (uint64_t)clone->cgroup_fd;
    }
    uint64_t clone_ns = nsi_clock_now_ns();
    pid_t pid = (pid_t)syscall(SYS_clone3, &args, sizeof(args));
    if (pid == 0)
        run_cloned(clone->program, pipe_fds[1], report);
    int r = pid < 0 ? -errno : reap(pid);
    uint64_t reaped_ns = nsi_clock_now_ns();
    if (r < 0 || report->result < 0)
        return r < 0 ? r : report->result;

    uint64_t first_instruction_ns = report->second_ns;
    if (clone->program) {
        if (read(pipe_fds[0], &stamp, sizeof(stamp)) != (ssize_t)sizeof(stamp))
            return -EPROTO;
        first_instruction_ns = timespec_ns(stamp);
    }
    if (first_instruction_ns < report->second_ns || first_instruction_ns > reaped_ns)
        return -EPROTO;
    *stamps = (struct nsi_clone_stamps){clone_ns, report->first_ns, report->second_ns,
                                        first_instruction_ns, reaped_ns};
    return 0;
}

int nsi_time_clone(const struct nsi_clone *clone, struct nsi_clone_stamps *stamps)
{
    int pipe_fds[2];

    if (clone->size < sizeof(*clone) || clone->namespaces & ~ALL_NAMESPACES)
        return -EINVAL;
    if (pipe2(pipe_fds, O_CLOEXEC | O_NONBLOCK) < 0)
        return -errno;
    struct report *report = report_new();
    int r = report ? time_clone(clone, pipe_fds, report, stamps) : -ENOMEM;
    if (report)
        munmap(report, sizeof(*report));
    close(pipe_fds[0]);
    close(pipe_fds[1]);
    return r;
}

int nsi_time_in_child(int (*prepare)(void *context), int (*timed)(void *context), void *context,
                      uint64_t *elapsed_ns)
{
    struct report *report = report_new();

    if (!report)
        return -ENOMEM;
    report->result = -ECHILD; /* stays set if a callback exits instead of returning */
    pid_t pid = fork();
    if (pid == 0) {
        int result = prepare ? prepare(context) : 0;

        report->first_ns = nsi_clock_now_ns(); /* takes the page faults before the timing starts */
        report->first_ns = nsi_clock_now_ns();
        result = result < 0 ? result : timed(context);
        report->second_ns = nsi_clock_now_ns();
        report->result = result;
        syscall(SYS_exit_group, 0);
    }

    int r = pid < 0 ? -errno : reap(pid);
    if (r == 0 && report->result < 0)
        r = report->result;
    if (r == 0)
        *elapsed_ns = report->second_ns - report->first_ns;
    munmap(report, sizeof(*report));
    return r;
}

struct switching {
    int fd;
    unsigned namespaces;
};

static int call_unshare(void *context)
{
    const struct switching *to = context;

    return unshare((int)to->namespaces) < 0 ? -errno : 0;
}

static int call_setns(void *context)
{
    const struct switching *to = context;

    return setns(to->fd, (int)to->namespaces) < 0 ? -errno : 0;
}

/*
 * Calls setns() and unshare() with arguments that have no effect, so that the page faults for their
 * code happen before the timed call.
 */
static int warm_up_switching(__attribute__((unused)) void *context)
{
    struct switching nowhere = {-1, 0};

    call_setns(&nowhere);
    return call_unshare(&nowhere);
}

int nsi_time_unshare(unsigned namespaces, uint64_t *elapsed_ns)
{
    struct switching to = {-1, namespaces};

    if (namespaces & ~ALL_NAMESPACES)
        return -EINVAL;
    return nsi_time_in_child(warm_up_switching, call_unshare, &to, elapsed_ns);
}

int nsi_time_setns(int fd, unsigned namespaces, uint64_t *elapsed_ns)
{
    struct switching to = {fd, namespaces};

    return nsi_time_in_child(warm_up_switching, call_setns, &to, elapsed_ns);
}

/*
 * No event tells when a network namespace is freed, but until then it counts against the quota of
 * its user namespace. So create a user namespace with a quota of one, and use up the quota.
 * await_quota() then polls until a second network namespace can be created.
 */
static int use_up_quota(void *context)
{
    struct clone_args args = {.flags = CLONE_NEWNET, .exit_signal = SIGCHLD};

    (void)context;
    if (unshare(CLONE_NEWUSER) < 0)
        return -errno;
    int quota = open("/proc/sys/user/max_net_namespaces", O_WRONLY | O_CLOEXEC);
    if (quota < 0 || write(quota, "1", 1) < 0)
        return -errno;
    pid_t pid = (pid_t)syscall(SYS_clone3, &args, sizeof(args));
    if (pid == 0)
        syscall(SYS_exit, 0);
    return pid < 0 ? -errno : reap(pid);
}

static int await_quota(void *context)
{
    struct report *report = context;

    report->first_ns = nsi_clock_now_ns();
    for (;;) {
        /* Read the clock first: a successful unshare() is slow. */
        report->second_ns = nsi_clock_now_ns();
        if (unshare(CLONE_NEWNET) == 0)
            return 0;
        if (errno != ENOSPC)
            return -errno;
        if (report->second_ns - report->first_ns > TEARDOWN_TIMEOUT_NS)
            return -ETIMEDOUT;
        usleep(TEARDOWN_POLL_US);
    }
}

int nsi_time_network_teardown(uint64_t *elapsed_ns)
{
    struct report *report = report_new();
    uint64_t with_creation_ns;

    if (!report)
        return -ENOMEM;
    int r = nsi_time_in_child(use_up_quota, await_quota, report, &with_creation_ns);
    if (r == 0)
        *elapsed_ns = report->second_ns - report->first_ns;
    munmap(report, sizeof(*report));
    return r;
}
