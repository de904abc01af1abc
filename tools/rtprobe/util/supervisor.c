#include "util/supervisor.h"

#include <dirent.h>
#include <poll.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/alloc.h"
#include "common/file.h"
#include "common/process.h"
#include "util/quantity.h"

/* A process that is stuck in the kernel survives SIGKILL, and must not hold up the run. */
#define KILL_LIMIT_NS (2 * NS_PER_S)

static void kill_children(void)
{
    DIR *proc = opendir("/proc");

    for (const struct dirent *entry; proc && (entry = readdir(proc));) {
        pid_t pid = (pid_t)strtol(entry->d_name, NULL, 10);
        siginfo_t state;

        /* This succeeds only for our own child, whose PID is not reused until we reap it. */
        if (pid > 0 && waitid(P_PID, (id_t)pid, &state, WEXITED | WNOHANG | WNOWAIT) == 0)
            kill(pid, SIGKILL);
    }
    if (proc)
        closedir(proc);
}

/* Killing a child makes its children ours, so repeat until there are none. */
static void kill_descendants(void)
{
    uint64_t deadline_ns = nsi_clock_now_ns() + KILL_LIMIT_NS;

    for (pid_t reaped; (reaped = waitpid(-1, NULL, WNOHANG)) >= 0;) {
        if (reaped)
            continue;
        kill_children();
        if (nsi_clock_now_ns() > deadline_ns)
            return;
        poll(NULL, 0, 1);
    }
}

static _Noreturn void supervise(const struct nsi_spawn *spawn, int socket_fd)
{
    struct nsi_child child;
    sigset_t all;

    /* A signal to rtprobe's process group, even SIGKILL, must leave us alive to clean up. */
    sigfillset(&all);
    sigprocmask(SIG_BLOCK, &all, NULL);
    setsid();
    signal(SIGCHLD, SIG_DFL);
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    int outcome = nsi_child_spawn(spawn, &child);

    /* Hold nothing else of rtprobe's: above all, not the journal's lock. */
    dup2(socket_fd, 0);
    close_range(1, ~0U, 0);
    if (outcome == 0) {
        struct pollfd fds[] = {{process_open(child.pid), POLLIN}, {0, POLLIN}};

        TEMP_FAILURE_RETRY(poll(fds, ARRAY_SIZE(fds), -1));
        kill(-child.pid, SIGKILL); /* its process group; the PID is not reused until reaped */
        outcome = fds[0].revents ? process_reap(fds[0].fd) : -ECANCELED;
        kill_descendants();
    }
    send(0, &outcome, sizeof(outcome), MSG_NOSIGNAL);
    _exit(0);
}

int supervisor_fork(struct supervisor *supervisor, const struct nsi_spawn *spawn)
{
    int ends[2];

    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
        return -errno;
    AUTO_CLOSE int ours = ends[0];
    AUTO_CLOSE int theirs = ends[1];
    pid_t pid = fork();
    if (pid < 0)
        return -errno;
    if (pid == 0)
        supervise(spawn, theirs);
    *supervisor = (struct supervisor){pid, fd_take(&ours)};
    return 0;
}

int supervisor_finish(struct supervisor *supervisor)
{
    int outcome;

    shutdown(supervisor->fd, SHUT_WR);
    if (TEMP_FAILURE_RETRY(read(supervisor->fd, &outcome, sizeof(outcome))) != sizeof(outcome))
        outcome = -ECHILD;
    TEMP_FAILURE_RETRY(waitpid(supervisor->pid, NULL, 0));
    fd_close(&supervisor->fd);
    return outcome;
}
