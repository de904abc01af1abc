/*
 * Starts a program and records when it starts and exits. The time stamp for the start is taken
 * after all set-up, so the set-up is not part of the measured time.
 */
#ifndef NSINSPECT_SPAWN_H
#define NSINSPECT_SPAWN_H

#include <nsinspect/base.h>

/* Returns the time on CLOCK_MONOTONIC, the clock of every time stamp in this library. */
NSI_API uint64_t nsi_clock_now_ns(void);

/*
 * How to start a program. Initialise it with NSI_SPAWN_INIT, which sets `size`. The library keeps
 * none of the pointers or descriptors after the call.
 */
struct nsi_spawn {
    size_t size;
    const char *path;           /* not searched for on PATH */
    const char *const *argv;    /* ends with NULL */
    const char *const *envp;    /* ends with NULL; NULL for the caller's */
    const char *directory;      /* NULL for the caller's */
    int stdio[3];               /* each above 2, or -1 to inherit the caller's */
    int cgroup_fd;              /* a cgroup v2 directory to start in, or -1 */
    const int *cgroup_task_fds; /* the cgroup v1 cgroups to join, as writable `tasks` files */
    size_t cgroup_task_count;
    const int *namespace_fds; /* namespaces to join, in this order */
    size_t namespace_count;
    const void *cpu_set; /* a cpu_set_t to run on, or NULL */
    size_t cpu_set_bytes;
    bool new_session;         /* call setsid(), so that Ctrl-C does not reach the child */
    uint64_t blocked_signals; /* bit N - 1 blocks signal N; all others are unblocked */
};

#define NSI_SPAWN_INIT                                                                             \
    {                                                                                              \
        sizeof(struct nsi_spawn), NULL, NULL, NULL, NULL, {-1, -1, -1}, -1, NULL, 0, NULL, 0,      \
            NULL, 0, false, 0                                                                      \
    }

struct nsi_child {
    pid_t pid;
    int pidfd;        /* readable once the child has exited; closed by nsi_child_wait() */
    uint64_t fork_ns; /* just before clone */
    uint64_t exec_ns; /* in the child, after all set-up, just before execve */
};

struct nsi_exit {
    int status;       /* as from waitpid() */
    uint64_t exit_ns; /* when the wait saw the exit */
    uint64_t cpu_ns;  /* user and system time of the child and the descendants that it reaped */
};

/*
 * Forks as vfork() does, and executes `spawn->path`. Returns once the exec has succeeded. The
 * caller must then reap the child with nsi_child_wait().
 *
 * If a set-up step or the exec fails, returns that error and leaves no child. Fails with -EINVAL if
 * `size`, `path` or `argv` is not set.
 */
NSI_API int nsi_child_spawn(const struct nsi_spawn *spawn, struct nsi_child *child);

/*
 * Waits for the child to exit, reaps it and closes its pidfd. `deadline_ns` is a time on
 * nsi_clock_now_ns(), or UINT64_MAX for no limit. After -ETIMEDOUT or -EINTR the child is not
 * reaped, and the call may be repeated. Fails with -ECHILD if the child was already reaped.
 */
NSI_API int nsi_child_wait(struct nsi_child *child, uint64_t deadline_ns, struct nsi_exit *ended);

#endif
