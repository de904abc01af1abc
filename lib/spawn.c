/* Starts a program with clone3() and waits for it, recording time stamps. */
#include <errno.h>
#include <poll.h>
#include <sched.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include <nsinspect.h>

#include "clone3.h"

#define NS_PER_S UINT64_C(1000000000)
#define CHILD_STACK_BYTES (32 * 1024)
#define KERNEL_TIMER_SLACK_NS 50000

/* The child shares the parent's memory but has another stack, which confuses AddressSanitizer. */
#define IN_CHILD __attribute__((no_sanitize("address")))

/* Shared with the child, which writes the last two fields before the parent resumes. */
struct launch {
    const struct nsi_spawn *spawn;
    uint64_t exec_ns;
    int error;
};

uint64_t nsi_clock_now_ns(void)
{
    struct timespec now;

    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * NS_PER_S + (uint64_t)now.tv_nsec;
}

IN_CHILD static int set_up_child(const struct nsi_spawn *spawn)
{
    for (size_t i = 0; i < spawn->cgroup_task_count; i++)
        if (write(spawn->cgroup_task_fds[i], "0", 1) < 0)
            return -1;
    for (size_t i = 0; i < spawn->namespace_count; i++)
        if (setns(spawn->namespace_fds[i], 0) < 0)
            return -1;
    if (spawn->cpu_set && sched_setaffinity(0, spawn->cpu_set_bytes, spawn->cpu_set) < 0)
        return -1;
    /* A real-time parent's timer slack of 0 is inherited, even under SCHED_RESET_ON_FORK. */
    if (syscall(SYS_prctl, PR_GET_TIMERSLACK, 0, 0, 0, 0) == 0)
        syscall(SYS_prctl, PR_SET_TIMERSLACK, KERNEL_TIMER_SLACK_NS, 0, 0, 0);
    if (spawn->new_session && setsid() < 0)
        return -1;
    if (spawn->directory && chdir(spawn->directory) < 0)
        return -1;
    for (int fd = 0; fd < 3; fd++)
        if (spawn->stdio[fd] >= 0 && dup2(spawn->stdio[fd], fd) < 0)
            return -1;
    return 0;
}

/* clone3() resets signal handlers, but not the signal mask or an ignored SIGPIPE. */
IN_CHILD static void reset_signals(uint64_t blocked)
{
    const struct sigaction standard = {.sa_handler = SIG_DFL};
    syscall(SYS_rt_sigaction, SIGPIPE, &standard, NULL, _NSIG / 8);
    syscall(SYS_rt_sigprocmask, SIG_SETMASK, &blocked, NULL, _NSIG / 8);
}

IN_CHILD static void run_child(void *argument)
{
    struct launch *launch = argument;
    const struct nsi_spawn *spawn = launch->spawn;

    if (set_up_child(spawn) == 0) {
        reset_signals(spawn->blocked_signals);
        launch->exec_ns = nsi_clock_now_ns();
        execve(spawn->path, (char *const *)spawn->argv,
               spawn->envp ? (char *const *)spawn->envp : environ);
    }
    launch->error = errno;
    syscall(SYS_exit, 127);
}

int nsi_child_spawn(const struct nsi_spawn *spawn, struct nsi_child *child)
{
    _Alignas(16) char stack[CHILD_STACK_BYTES];
    struct launch launch = {.spawn = spawn};
    int pidfd = -1;
    struct clone_args args = {
        .flags = CLONE_VM | CLONE_VFORK | CLONE_PIDFD | CLONE_CLEAR_SIGHAND,
        .pidfd = (uintptr_t)&pidfd,
        .exit_signal = SIGCHLD,
        .stack = (uintptr_t)stack,
        .stack_size = sizeof(stack),
    };

    if (spawn->size < sizeof(*spawn) || !spawn->path || !spawn->argv)
        return -EINVAL;
    if (spawn->cgroup_fd >= 0) {
        args.flags |= CLONE_INTO_CGROUP;
        args.cgroup = (uint64_t)spawn->cgroup_fd;
    }

    uint64_t fork_ns = nsi_clock_now_ns();
    long pid = clone3_call(&args, run_child, &launch);
    if (pid < 0)
        return (int)pid;
    if (launch.error) {
        TEMP_FAILURE_RETRY(waitpid((pid_t)pid, NULL, 0));
        close(pidfd);
        return -launch.error;
    }
    *child = (struct nsi_child){(pid_t)pid, pidfd, fork_ns, launch.exec_ns};
    return 0;
}

static int wait_readable(int fd, uint64_t deadline_ns)
{
    uint64_t now_ns = nsi_clock_now_ns();
    uint64_t left_ns = deadline_ns > now_ns ? deadline_ns - now_ns : 0;
    struct timespec left = {(time_t)(left_ns / NS_PER_S), (long)(left_ns % NS_PER_S)};
    struct pollfd watched = {.fd = fd, .events = POLLIN};

    int ready = ppoll(&watched, 1, deadline_ns == UINT64_MAX ? NULL : &left, NULL);
    if (ready < 0)
        return -errno;
    return ready ? 0 : -ETIMEDOUT;
}

static uint64_t timeval_ns(struct timeval time)
{
    return (uint64_t)time.tv_sec * NS_PER_S + (uint64_t)time.tv_usec * 1000;
}

int nsi_child_wait(struct nsi_child *child, uint64_t deadline_ns, struct nsi_exit *ended)
{
    struct rusage usage;
    int status;

    if (child->pidfd < 0)
        return -ECHILD;
    int r = wait_readable(child->pidfd, deadline_ns);
    if (r < 0)
        return r;
    uint64_t exit_ns = nsi_clock_now_ns();

    if (wait4(child->pid, &status, 0, &usage) < 0)
        return -errno;
    close(child->pidfd);
    child->pidfd = -1;
    *ended =
        (struct nsi_exit){status, exit_ns, timeval_ns(usage.ru_utime) + timeval_ns(usage.ru_stime)};
    return 0;
}
