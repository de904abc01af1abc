/* Runs a function in another task's namespaces. */
#include <fcntl.h>
#include <sched.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "procfs.h"

/* The child's result, in memory shared with the parent. */
struct outcome {
    int failure;
    int returned;
    _Alignas(max_align_t) char data[];
};

/* Skips the namespaces that the caller is in, because joining one's own user namespace fails. */
static int open_namespaces(int task_fd, unsigned kinds, int *fds)
{
    for (int kind = 0; kind < NSI_KIND_COUNT; kind++) {
        struct stat ours, theirs;
        char path[48];

        snprintf(path, sizeof(path), "/proc/thread-self/ns/%s", nsi_kind_name(kind));
        if (!(kinds & NSI_KIND_BIT(kind)) || stat(path, &ours) < 0)
            continue;
        fds[kind] = openat(task_fd, strstr(path, "ns/"), O_RDONLY | O_CLOEXEC);
        if (fds[kind] < 0 || fstat(fds[kind], &theirs) < 0)
            return nsip_errno();
        if (ours.st_ino == theirs.st_ino) {
            close(fds[kind]);
            fds[kind] = -1;
        }
    }
    return 0;
}

/*
 * After joining the user namespace, root may lose the permission to join the other namespaces,
 * whereas an unprivileged caller may gain it. So try the others first, join the user namespace, and
 * then retry those that failed.
 */
static int join(const int *fds)
{
    unsigned left = 0;

    for (int kind = 0; kind < NSI_KIND_COUNT; kind++)
        if (kind != NSI_USER && fds[kind] >= 0 && setns(fds[kind], 0) < 0)
            left |= NSI_KIND_BIT(kind);
    if (fds[NSI_USER] >= 0 && setns(fds[NSI_USER], 0) < 0)
        return nsip_errno();
    for (int kind = 0; kind < NSI_KIND_COUNT; kind++)
        if ((left & NSI_KIND_BIT(kind)) && setns(fds[kind], 0) < 0)
            return nsip_errno();
    return 0;
}

static _Noreturn void run_child(const int *fds, int (*function)(void *), void *data,
                                size_t data_bytes, struct outcome *outcome)
{
    /* Stop the container's processes from tracing this one or opening its descriptors. */
    prctl(PR_SET_DUMPABLE, 0);
    int r = join(fds);

    /* setns() into a PID namespace affects only children, so fork again. */
    pid_t pid = r == 0 && fds[NSI_PID] >= 0 ? fork() : 0;
    if (r < 0 || pid < 0) {
        outcome->failure = r < 0 ? r : nsip_errno();
    } else if (pid > 0) {
        TEMP_FAILURE_RETRY(waitpid(pid, NULL, 0));
    } else {
        outcome->returned = function(data);
        if (data_bytes)
            memcpy(outcome->data, data, data_bytes);
        outcome->failure = 0;
    }
    _exit(0);
}

static int fork_and_wait(const int *fds, int (*function)(void *), void *data, size_t data_bytes,
                         int *returned)
{
    size_t bytes = sizeof(struct outcome) + data_bytes;
    struct outcome *outcome =
        mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);

    if (outcome == MAP_FAILED)
        return -ENOMEM;
    outcome->failure = -ECHILD;
    pid_t pid = fork();
    if (pid == 0)
        run_child(fds, function, data, data_bytes, outcome);
    if (pid < 0)
        outcome->failure = nsip_errno();
    else
        TEMP_FAILURE_RETRY(waitpid(pid, NULL, 0));

    int r = outcome->failure;
    if (r == 0) {
        if (data_bytes)
            memcpy(data, outcome->data, data_bytes);
        *returned = outcome->returned;
    }
    munmap(outcome, bytes);
    return r;
}

int nsi_task_fork_inside(int task_fd, unsigned kinds, int (*function)(void *data), void *data,
                         size_t data_bytes, int *returned)
{
    int fds[NSI_KIND_COUNT];

    for (int kind = 0; kind < NSI_KIND_COUNT; kind++)
        fds[kind] = -1;
    int r = open_namespaces(task_fd, kinds, fds);
    if (r == 0)
        r = fork_and_wait(fds, function, data, data_bytes, returned);
    for (int kind = 0; kind < NSI_KIND_COUNT; kind++)
        nsip_close(&fds[kind]);
    return r;
}
