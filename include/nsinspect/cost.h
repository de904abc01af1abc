/*
 * Times the system calls that runtimes use to make containers. Each function takes one sample, does
 * not change the caller's namespaces or credentials, and reaps its children before it returns.
 *
 * All except nsi_time_clock() fork, so the caller must not ignore SIGCHLD. They fail with -ECHILD
 * if a child is killed, and otherwise with the error of the timed call, such as -EPERM.
 * `namespaces` is a mask of CLONE_NEW* flags from <sched.h>; any other flag gives -EINVAL.
 * nsi_kinds_to_clone_flags() makes one from a mask of NSI_KIND_BIT()s.
 */
#ifndef NSINSPECT_COST_H
#define NSINSPECT_COST_H

#include <nsinspect/base.h>

/*
 * Gives the resolution of nsi_clock_now_ns() as the kernel reports it, and the mean time that one
 * call of it takes.
 */
NSI_API int nsi_time_clock(uint64_t *resolution_ns, uint64_t *cost_ns);

/*
 * Times vfork, exec and wait for `program`, which gets no arguments. Fails with -EPROTO if the
 * program exits with a code other than 0.
 */
NSI_API int nsi_time_exec(const char *program, uint64_t *elapsed_ns);

enum nsi_fork_call {
    NSI_FORK,
    NSI_VFORK,
    NSI_CLONE3, /* like NSI_FORK, but without libc's fork handlers */
};

/* Times from `call` until its child, which exits immediately, has been reaped. */
NSI_API int nsi_time_fork(enum nsi_fork_call call, uint64_t *elapsed_ns);

/*
 * What nsi_time_clone() creates. Initialise it with NSI_CLONE_INIT, which sets `size`. Later
 * releases use `size` to tell which fields the caller has, here and in struct nsi_clone_stamps.
 */
struct nsi_clone {
    size_t size;
    unsigned namespaces;
    int cgroup_fd; /* a cgroup v2 directory to start in, or -1 */
    /*
     * The child executes this program with the argument "stamp". The program must first read
     * CLOCK_MONOTONIC, write the `struct timespec` to stdout and exit with 0, as rtprobe's `noop`
     * does. With NULL, the child exits instead, and `first_instruction_ns` equals `exec_ns`.
     */
    const char *program;
};

#define NSI_CLONE_INIT                                                                             \
    {                                                                                              \
        sizeof(struct nsi_clone), 0, -1, NULL                                                      \
    }

/* Times from nsi_clock_now_ns(), in chronological order. */
struct nsi_clone_stamps {
    uint64_t clone_ns;             /* just before clone3 */
    uint64_t running_ns;           /* when the child starts to run */
    uint64_t exec_ns;              /* just before execve */
    uint64_t first_instruction_ns; /* when the program starts to run */
    uint64_t reaped_ns;            /* after the wait; the kernel may free namespaces later */
};

/*
 * Clones a child into new namespaces, and records each step until the child is reaped. Fails with
 * -EPROTO if `program` does not behave as described above.
 */
NSI_API int nsi_time_clone(const struct nsi_clone *clone, struct nsi_clone_stamps *stamps);

/* Times one unshare() in a child. */
NSI_API int nsi_time_unshare(unsigned namespaces, uint64_t *elapsed_ns);

/*
 * Times one setns() in a child. `fd` is a namespace descriptor. If `namespaces` is not 0, `fd` may
 * be a pidfd instead.
 */
NSI_API int nsi_time_setns(int fd, unsigned namespaces, uint64_t *elapsed_ns);

/*
 * Times how long the kernel takes to free a network namespace in the background, after its last
 * process is reaped. The result is accurate to about 0.2 ms. Needs user namespaces, but no
 * privilege. Fails with -ETIMEDOUT after 30 s.
 */
NSI_API int nsi_time_network_teardown(uint64_t *elapsed_ns);

/*
 * Times a step that cannot be undone. A forked child calls `prepare`, unless that is NULL, and then
 * `timed`. Each returns 0 or a negative errno, which this function passes on. A forked child takes
 * a page fault on each page that it first uses, so `prepare` should run the code that `timed`
 * needs.
 */
NSI_API int nsi_time_in_child(int (*prepare)(void *context), int (*timed)(void *context),
                              void *context, uint64_t *elapsed_ns);

#endif
