/* A holder is an idle child process. It serves as the target of setns or of a cgroup move. */
#include <linux/sched.h>
#include <signal.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "suite/kernel/kernel.h"

int holder_fork(unsigned namespaces, struct holder *holder)
{
    struct clone_args args = {
        .flags = namespaces | CLONE_PIDFD | CLONE_CLEAR_SIGHAND,
        .pidfd = (uintptr_t)&holder->pidfd,
        .exit_signal = SIGCHLD,
    };
    int ends[2];
    char byte;

    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
        return -errno;
    holder->pid = (pid_t)syscall(SYS_clone3, &args, sizeof(args));
    if (holder->pid == 0) {
        close(ends[0]);
        _exit(write(ends[1], "", 1) < 0 || read(ends[1], &byte, 1) < 0);
    }

    int failure = errno;
    close(ends[1]);
    holder->socket_fd = ends[0];
    if (holder->pid < 0) {
        close(ends[0]);
        return failure > 0 ? -failure : -EIO;
    }
    /* Wait for the child's byte, so that its start-up does not overlap the timed call. */
    if (TEMP_FAILURE_RETRY(read(ends[0], &byte, 1)) == 1)
        return 0;
    holder_reap(holder);
    return -ECHILD;
}

void holder_reap(struct holder *holder)
{
    close(holder->socket_fd);
    TEMP_FAILURE_RETRY(waitpid(holder->pid, NULL, 0));
    close(holder->pidfd);
}
