/*
 * Translates PIDs between namespaces: with one ioctl since Linux 6.11, and from NSpid before that.
 */
#include <fcntl.h>
#include <linux/nsfs.h>
#include <stdio.h>
#include <sys/ioctl.h>

#include "procfs.h"

#ifndef NS_GET_PID_FROM_PIDNS
#define NS_GET_PID_FROM_PIDNS _IOR(NSIO, 0x6, int)
#define NS_GET_PID_IN_PIDNS _IOR(NSIO, 0x8, int)
#endif

static int ask_kernel(pid_t viewer, unsigned long request, pid_t pid, pid_t *answer)
{
    char path[48];

    snprintf(path, sizeof(path), "/proc/%d/ns/pid", viewer);
    SCOPED_FD int fd = open(path, O_RDONLY | O_CLOEXEC);
    int r = fd < 0 ? -1 : ioctl(fd, request, (unsigned long)pid);
    if (r < 0)
        return nsip_errno();
    *answer = r;
    return 0;
}

/* Scans procfs for the task, and fills whichever of `*outer` and `*inner` is 0. */
static int search(const char *proc_root, pid_t viewer, pid_t *outer, pid_t *inner)
{
    SCOPED_SNAPSHOT struct nsi_snapshot *snapshot = NULL;
    struct nsi_query query = NSI_QUERY_INIT;
    const struct nsi_task *task;

    query.proc_root = proc_root;
    query.fields = NSI_READ_THREADS | NSI_READ_RELATIONS;
    query.kinds = NSI_KIND_BIT(NSI_PID);
    int r = nsi_snapshot_take(&query, &snapshot);
    if (r < 0)
        return r;
    const struct nsi_task *reference = nsi_snapshot_find_process(snapshot, viewer);
    if (!reference || !reference->namespaces[NSI_PID])
        return reference && reference->denied ? -EACCES : -ESRCH;

    for (size_t i = 0; (task = nsi_snapshot_task(snapshot, i)); i++) {
        const struct nsi_namespace *at =
            nsi_snapshot_find_namespace(snapshot, task->namespaces[NSI_PID]);
        size_t steps = 0;

        for (; at && at->inode != reference->namespaces[NSI_PID]; at = at->parent)
            steps++;
        if (!at || (*outer && task->tid != *outer) ||
            nsi_snapshot_load(snapshot, task, NSI_READ_STATUS, 0) < 0 ||
            steps >= task->ns_pid_count)
            continue;
        pid_t seen = task->ns_pids[task->ns_pid_count - 1 - steps];
        if (*outer || seen == *inner) {
            *outer = task->tid;
            *inner = seen;
            return 0;
        }
    }
    return -ESRCH;
}

int nsip_ask_if_visible(int proc_fd, pid_t viewer, pid_t pid)
{
    char path[48];

    if (!nsip_procfs_is_ours(proc_fd))
        return -ENOTTY;
    snprintf(path, sizeof(path), "%d/ns/pid", viewer);
    SCOPED_FD int fd = openat(proc_fd, path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return nsip_errno();
    if (ioctl(fd, NS_GET_PID_IN_PIDNS, (unsigned long)pid) >= 0)
        return 1;
    return errno == ESRCH ? 0 : nsip_errno();
}

static int translate(const char *proc_root, pid_t viewer, bool inwards, pid_t pid, pid_t *answer)
{
    pid_t outer = inwards ? pid : 0, inner = inwards ? 0 : pid;
    int r = -ENOTTY;

    if (pid <= 0)
        return -EINVAL;
    SCOPED_FD int proc_fd = proc_root ? -1 : open("/proc", O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (proc_fd >= 0 && nsip_procfs_is_ours(proc_fd))
        r = ask_kernel(viewer, inwards ? NS_GET_PID_IN_PIDNS : NS_GET_PID_FROM_PIDNS, pid, answer);
    if (r == -ENOTTY && (r = search(proc_root, viewer, &outer, &inner)) == 0)
        *answer = inwards ? inner : outer;
    return r;
}

int nsi_pid_to_inner(const char *proc_root, pid_t viewer, pid_t outer, pid_t *inner)
{
    return translate(proc_root, viewer, true, outer, inner);
}

int nsi_pid_to_outer(const char *proc_root, pid_t viewer, pid_t inner, pid_t *outer)
{
    return translate(proc_root, viewer, false, inner, outer);
}
