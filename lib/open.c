/* Opens descriptors for the tasks and namespaces of a snapshot. */
#include <fcntl.h>
#include <linux/nsfs.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "scan.h"

#ifndef PIDFD_THREAD
#define PIDFD_THREAD O_EXCL
#endif

int nsi_task_open_pidfd(const struct nsi_snapshot *snapshot, const struct nsi_task *task)
{
    bool is_thread = task->tid != task->pid;

    if (snapshot->is_fixture || !nsip_procfs_is_ours(snapshot->proc_fd))
        return -EXDEV;
    int pidfd = (int)syscall(SYS_pidfd_open, task->tid, is_thread ? PIDFD_THREAD : 0);
    int r = pidfd >= 0 ? 0 : errno == EINVAL && is_thread ? -EOPNOTSUPP : nsip_errno();
    /* If the task still has its PID now, then it had it when the pidfd was opened. */
    SCOPED_FD int dir_fd = nsi_task_open(snapshot, task);
    if (dir_fd >= 0)
        return r < 0 ? r : pidfd;
    nsip_close(&pidfd);
    return dir_fd;
}

/* Takes the result of a call that opens a namespace. Keeps it only if it is the one wanted. */
static int keep_if_same(int fd, const struct nsi_namespace *ns)
{
    struct stat file;

    if (fd < 0)
        return nsip_errno();
    if (fstat(fd, &file) == 0 && file.st_ino == ns->inode)
        return fd;
    close(fd);
    return -ESRCH;
}

int nsip_open_through_task(const struct nsi_snapshot *snapshot, const struct nsi_namespace *ns,
                           const struct nsi_task *task)
{
    char path[64];

    stpcpy(stpcpy(nsip_put_task_dir(path, task->pid, task->tid), "/ns/"), nsi_kind_name(ns->kind));
    return keep_if_same(openat(snapshot->proc_fd, path, O_RDONLY | O_CLOEXEC), ns);
}

static int open_through_relative(const struct nsi_snapshot *snapshot,
                                 const struct nsi_namespace *ns, const struct nsi_namespace *below)
{
    SCOPED_FD int fd = nsi_namespace_open(snapshot, below);

    return fd < 0
               ? fd
               : keep_if_same(ioctl(fd, below->parent == ns ? NS_GET_PARENT : NS_GET_USERNS), ns);
}

/* Whether trying can stop at the result `r`. If not, records a denial in `*error`. */
static bool is_final(int r, int *error)
{
    if (r == -EACCES)
        *error = r;
    return r >= 0 || nsip_is_fatal(r);
}

int nsi_namespace_open(const struct nsi_snapshot *snapshot, const struct nsi_namespace *ns)
{
    const struct nsi_namespace *below;
    const struct nsi_task *task;
    int r, error = -ESRCH;

    if (nsi_snapshot_find_namespace(snapshot, ns->inode) != ns)
        return -EINVAL;
    for (size_t i = 0; (task = nsi_snapshot_task(snapshot, i)); i++)
        if (task->namespaces[ns->kind] == ns->inode &&
            is_final(r = nsip_open_through_task(snapshot, ns, task), &error))
            return r;
    for (const struct nsi_holder *holder = ns->holders; holder; holder = holder->next)
        if (holder->how != NSI_HELD_BY_THREAD &&
            is_final(r = nsip_holder_open(snapshot, (const struct holder *)holder), &error))
            return r;
    for (size_t i = 0; (below = nsi_snapshot_namespace(snapshot, i)); i++)
        if ((below->parent == ns || below->owner == ns) &&
            is_final(r = open_through_relative(snapshot, ns, below), &error))
            return r;
    return error;
}
