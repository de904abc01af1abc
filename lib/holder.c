/*
 * Finds the descriptors, sockets, bind mounts and *_for_children links that keep namespaces alive.
 */
#include <fcntl.h>
#include <linux/kcmp.h>
#include <linux/openat2.h>
#include <linux/sockios.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>

#include "scan.h"

static int add_holder(struct task *task, struct nsi_holder view, int kind, uint64_t inode)
{
    size_t path_bytes = view.path ? strlen(view.path) + 1 : 0;
    struct holder *holder = malloc(sizeof(*holder) + path_bytes);

    if (!holder)
        return -ENOMEM;
    view.task = &task->view;
    if (view.path)
        view.path = memcpy(holder + 1, view.path, path_bytes);
    *holder = (struct holder){view, inode, kind, task->holders};
    task->holders = holder;
    return 0;
}

/* AT_STATX_DONT_SYNC keeps an unresponsive network or FUSE filesystem from blocking the call. */
static int identify(int dir_fd, const char *name, struct statx *file)
{
    return statx(dir_fd, name, AT_STATX_DONT_SYNC | AT_EMPTY_PATH, STATX_TYPE | STATX_INO, file);
}

static bool is_namespace(const struct nsi_snapshot *snapshot, const struct statx *file)
{
    return makedev(file->stx_dev_major, file->stx_dev_minor) == snapshot->nsfs_device;
}

/*
 * Opens the network namespace of another process's socket. If `socket_inode` is not 0, the socket
 * must have that inode, in case the descriptor was reused after procfs was read.
 */
static int open_socket_namespace(int pidfd, int fd, uint64_t socket_inode)
{
    SCOPED_FD int copy = (int)syscall(SYS_pidfd_getfd, pidfd, fd, 0);
    struct statx file;

    if (copy < 0 || identify(copy, "", &file) < 0 || !S_ISSOCK(file.stx_mode) ||
        (socket_inode && file.stx_ino != socket_inode))
        return -ESRCH;
    int namespace_fd = ioctl(copy, SIOCGSKNS);
    return namespace_fd < 0 ? -ESRCH : namespace_fd;
}

static int add_socket(struct task *task, int pidfd, int fd, uint64_t socket_inode)
{
    SCOPED_FD int namespace_fd = open_socket_namespace(pidfd, fd, socket_inode);
    struct statx file;

    if (namespace_fd < 0 || identify(namespace_fd, "", &file) < 0 ||
        file.stx_ino == task->view.namespaces[NSI_NET])
        return 0;
    return add_holder(task, (struct nsi_holder){NSI_HELD_BY_SOCKET, .fd = fd}, NSI_NET,
                      file.stx_ino);
}

/* The state for searching one task's descriptor table. */
struct search {
    const struct nsi_snapshot *snapshot;
    struct task *task;
    struct task_dir dir;
    int pidfd; /* opened when the first socket is found */
    pid_t twin;
};

/* Adds a holder if descriptor `fd` holds a namespace. Returns -EBADF if `fd` is not open. */
static int examine(struct search *search, int fd)
{
    unsigned fields = search->snapshot->query.fields;
    const struct nsi_task *task = &search->task->view;
    struct statx file;
    char name[24];

    /*
     * `twin` is a process whose descriptors are known to keep no namespace alive, so skip a
     * descriptor that is shared with it. Many descriptors are inherited, and kcmp() costs much less
     * than a look-up in procfs.
     */
    if (search->twin && syscall(SYS_kcmp, search->twin, task->tid, KCMP_FILE, fd, fd) == 0)
        return 0;
    /* readlink() would miss a namespace opened through a bind mount: it shows the mount's path. */
    snprintf(name, sizeof(name), "../fd/%d", fd);
    if (identify(search->dir.fd, nsip_path(search->dir, name), &file) < 0)
        return -EBADF;
    if ((fields & NSI_READ_DESCRIPTORS) && is_namespace(search->snapshot, &file))
        return add_holder(search->task, (struct nsi_holder){NSI_HELD_BY_DESCRIPTOR, .fd = fd}, -1,
                          file.stx_ino);
    if (!(fields & NSI_READ_SOCKETS) || !S_ISSOCK(file.stx_mode) ||
        !search->snapshot->pids_are_ours)
        return 0;
    if (search->pidfd < 0)
        search->pidfd = (int)syscall(SYS_pidfd_open, task->pid, 0);
    return add_socket(search->task, search->pidfd, fd, file.stx_ino);
}

static int examine_listed(struct search *search, int lowest)
{
    SCOPED_FD int list_fd =
        openat(search->dir.fd, nsip_path(search->dir, "../fd"), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    SCOPED_MEMORY int *fds = NULL;
    size_t count = 0;
    int r = list_fd < 0 ? nsip_errno() : nsip_list_numbers(list_fd, &fds, &count);

    for (size_t i = 0; i < count && r == 0; i++)
        if (fds[i] >= lowest && examine(search, fds[i]) == -ENOMEM)
            return -ENOMEM;
    return r;
}

int nsip_find_descriptors(const struct nsi_snapshot *snapshot, struct task_dir dir,
                          struct task *task, pid_t twin)
{
    struct search search = {snapshot, task, dir, -1, snapshot->pids_are_ours ? twin : 0};
    struct stat table = {0};
    int fd = 0, r = 0;

    /*
     * Since Linux 6.2, the size of the fd directory is the number of open descriptors. If they are
     * numbered from 0 without a gap, the directory need not be listed.
     */
    if (snapshot->pids_are_ours)
        fstatat(dir.fd, nsip_path(dir, "../fd"), &table, 0);
    while (fd < table.st_size && (r = examine(&search, fd)) == 0)
        fd++;
    if (r == -EBADF || table.st_size == 0)
        r = examine_listed(&search, fd);
    nsip_close(&search.pidfd);
    return r;
}

int nsip_find_for_children(const struct nsi_snapshot *snapshot, struct task_dir dir,
                           struct task *task)
{
    static const struct {
        enum nsi_kind kind;
        const char *link;
    } links[] = {{NSI_PID, "../ns/pid_for_children"}, {NSI_TIME, "../ns/time_for_children"}};

    for (size_t i = 0; i < 2; i++) {
        enum nsi_kind kind = links[i].kind;
        uint64_t inode;

        if ((snapshot->query.kinds & NSI_KIND_BIT(kind)) &&
            nsip_read_namespace(dir.fd, nsip_path(dir, links[i].link), &inode) == 0 &&
            inode != task->view.namespaces[kind] &&
            add_holder(task, (struct nsi_holder){NSI_HELD_FOR_CHILDREN, .fd = -1}, kind, inode) < 0)
            return -ENOMEM;
    }
    return 0;
}

/*
 * Returns true if the task certainly has no bind-mounted namespace. Reads mountstats, which takes
 * half the time of mountinfo but is readable only by the task's owner.
 */
static bool lacks_bind_mounts(int task_fd)
{
    SCOPED_MEMORY char *text = NULL;

    return nsip_read_file(task_fd, "mountstats", &text) == 0 && !strstr(text, " fstype nsfs");
}

int nsip_find_bind_mounts(const struct nsi_snapshot *snapshot, struct task *task)
{
    SCOPED_FD int fd = nsip_task_dir_open(snapshot->proc_fd, task->view.pid, task->view.tid);
    SCOPED_MEMORY char *text = NULL;
    SCOPED_MOUNTS struct nsi_mounts *mounts = NULL;
    const struct nsi_mount *mount;

    if (fd < 0 || lacks_bind_mounts(fd))
        return fd < 0 ? fd : 0;
    int r = nsip_read_file(fd, "mountinfo", &text);
    if (r < 0)
        return r == -EINVAL ? -ESRCH : r;
    if (!strstr(text, " - nsfs "))
        return 0;
    r = nsi_mounts_parse(text, &mounts);
    for (size_t i = 0; r == 0 && (mount = nsi_mounts_get(mounts, i)); i++) {
        struct nsi_holder holder = {NSI_HELD_BY_MOUNT, .fd = -1, .path = mount->path};
        enum nsi_kind kind;
        uint64_t inode;

        if (strcmp(mount->type, "nsfs") == 0 &&
            nsip_parse_namespace(mount->root, &kind, &inode) == 0)
            r = add_holder(task, holder, kind, inode);
    }
    return r;
}

static int locate_mount(int task_fd, const char *path)
{
    SCOPED_FD int root_fd = openat(task_fd, "root", O_PATH | O_DIRECTORY | O_CLOEXEC);
    struct open_how how = {
        .flags = O_PATH | O_CLOEXEC,
        .resolve = RESOLVE_IN_ROOT | RESOLVE_NO_SYMLINKS,
    };

    return root_fd < 0 ? -1 : (int)syscall(SYS_openat2, root_fd, path, &how, sizeof(how));
}

/* Opens the file that the holder refers to now, possibly with O_PATH. */
static int open_held_file(const struct nsi_snapshot *snapshot, const struct holder *holder)
{
    const struct nsi_holder *view = &holder->view;
    char name[32];

    if (view->how == NSI_HELD_BY_SOCKET) {
        SCOPED_FD int pidfd = (int)syscall(SYS_pidfd_open, view->task->pid, 0);
        return open_socket_namespace(pidfd, view->fd, 0);
    }
    SCOPED_FD int fd = nsip_task_dir_open(snapshot->proc_fd, view->task->pid, view->task->tid);
    if (fd < 0)
        return fd;
    if (view->how == NSI_HELD_BY_MOUNT)
        return locate_mount(fd, view->path);
    if (view->how == NSI_HELD_BY_DESCRIPTOR)
        snprintf(name, sizeof(name), "fd/%d", view->fd);
    else
        snprintf(name, sizeof(name), "ns/%s_for_children", nsi_kind_name(holder->kind));
    return openat(fd, name, O_PATH | O_CLOEXEC);
}

int nsip_holder_open(const struct nsi_snapshot *snapshot, const struct holder *holder)
{
    SCOPED_FD int held_fd = open_held_file(snapshot, holder);
    struct statx file;
    char path[48];

    /* Check the file before opening it to read: it may have been replaced by a FIFO or a device. */
    if (held_fd < 0 || identify(held_fd, "", &file) < 0 || !is_namespace(snapshot, &file) ||
        file.stx_ino != holder->inode)
        return -ESRCH;
    snprintf(path, sizeof(path), "/proc/thread-self/fd/%d", held_fd);
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    return fd < 0 ? nsip_errno() : fd;
}
