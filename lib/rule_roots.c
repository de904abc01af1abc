/*
 * The rule root.outside. Paths cannot be compared across mount namespaces. So this file identifies
 * a directory by its mount and inode, and follows ".." to find which tree the directory is in.
 */
#include <fcntl.h>
#include <limits.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>

#include "check_scan.h"

#define MAX_DEPTH 4096

struct dir_id {
    uint64_t mount_id;
    dev_t device;
    uint64_t inode;
};

/* The state for checking one container. */
struct root_check {
    struct check_scan *scan;
    const struct container_state *container;
    int init_fd;
    struct dir_id host_root;
    struct dir_id root; /* init's root directory */
    struct dir_id top;  /* where ".." ends, starting from init's root */
    bool root_is_valid; /* init's root is the container's own, so paths below it are inside */
    struct nsi_mounts *mounts; /* the mounts below init's root; read on demand */
};

static int identify(int dir_fd, const char *name, struct dir_id *dir)
{
    struct statx file;

    if (statx(dir_fd, name, AT_EMPTY_PATH | AT_STATX_DONT_SYNC, STATX_INO | STATX_MNT_ID, &file) <
        0)
        return nsip_errno();
    *dir = (struct dir_id){file.stx_mnt_id, makedev(file.stx_dev_major, file.stx_dev_minor),
                           file.stx_ino};
    return 0;
}

static bool is_same_dir(struct dir_id a, struct dir_id b)
{
    return a.device == b.device && a.inode == b.inode;
}

static bool is_same_dir_and_mount(struct dir_id a, struct dir_id b)
{
    return a.mount_id == b.mount_id && is_same_dir(a, b);
}

/* Follows ".." from a task's `link` (root or cwd) to the top of the tree, or to `stop`. */
static int walk_up(int task_fd, const char *link, const struct dir_id *stop, struct dir_id *top)
{
    SCOPED_FD int fd = openat(task_fd, link, O_PATH | O_DIRECTORY | O_CLOEXEC);
    int r = fd < 0 ? nsip_errno() : identify(fd, "", top);

    for (int depth = 0; r == 0 && depth < MAX_DEPTH; depth++) {
        struct dir_id below = *top;

        if (stop && is_same_dir_and_mount(below, *stop))
            return 0;
        int above = openat(fd, "..", O_PATH | O_DIRECTORY | O_CLOEXEC);
        if (above < 0) /* ENOENT: the directory was moved out from under its mount */
            return errno == ENOENT || errno == ESRCH ? 0 : nsip_errno();
        close(fd);
        fd = above;
        if ((r = identify(fd, "", top)) == 0 && is_same_dir_and_mount(below, *top))
            return 0;
    }
    return r < 0 ? r : -ELOOP;
}

/*
 * Whether following ".." from some task's root directory ends on the same mount as `top`. Only
 * tasks that are not in init's mount namespace count. `inside` selects whether to search the tasks
 * inside the container or those outside it.
 */
static bool is_root_of_any(struct root_check *check, struct dir_id top, bool inside)
{
    struct check_scan *scan = check->scan;
    const struct nsi_task *task;

    for (size_t i = 0; (task = nsi_snapshot_task(scan->snapshot, i)); i++) {
        struct dir_id root;

        if (nsip_is_inside(scan, check->container, task) != inside ||
            nsi_snapshot_load(scan->snapshot, task, 0, NSI_KIND_BIT(NSI_MNT)) < 0 ||
            task->namespaces[NSI_MNT] == check->container->init->namespaces[NSI_MNT])
            continue;
        SCOPED_FD int fd = nsi_task_open(scan->snapshot, task);
        if (fd >= 0 && walk_up(fd, "root", NULL, &root) == 0 && root.mount_id == top.mount_id)
            return true;
    }
    return false;
}

static bool is_host_root(const struct root_check *check, struct dir_id top)
{
    return is_same_dir(top, check->host_root);
}

/*
 * Returns the id of the task's first mount, or 0. A short read is cheap, because the kernel formats
 * only the lines that are read.
 */
static uint64_t first_mount_id(int task_fd)
{
    SCOPED_FD int fd = openat(task_fd, "mountinfo", O_RDONLY | O_CLOEXEC);
    char text[24] = "";

    return fd >= 0 && read(fd, text, sizeof(text) - 1) > 0 ? strtoull(text, NULL, 10) : 0;
}

/*
 * Whether `top` is in init's mount table, and so in init's own mount namespace. This is cheaper
 * than reading the root of every other task.
 */
static bool has_own_top(struct root_check *check)
{
    uint64_t first = first_mount_id(check->init_fd);

    if (first && first == check->top.mount_id)
        return true;
    return nsi_mounts_read(check->init_fd, &check->mounts) == 0 &&
           nsi_mounts_find(check->mounts, check->top.mount_id);
}

/* Leaves `root_is_valid` false if only a search of the other tasks could show that it is valid. */
static int examine_init_root(struct root_check *check, bool may_search)
{
    const struct nsi_task *host = check->scan->hosts[0];
    const char *rootfs = check->container->record.rootfs;
    SCOPED_FD int host_fd = host ? nsi_task_open(check->scan->snapshot, host) : -1;
    struct dir_id recorded = {0};

    if (host_fd < 0 || identify(host_fd, "root", &check->host_root) < 0)
        identify(AT_FDCWD, "/", &check->host_root);
    int r = identify(check->init_fd, "root", &check->root);
    if (r == 0)
        r = walk_up(check->init_fd, "root", NULL, &check->top);
    if (r < 0)
        return r;

    if (rootfs && identify(AT_FDCWD, rootfs, &recorded) == 0 && is_same_dir(recorded, check->root))
        check->root_is_valid = true;
    else if (is_host_root(check, check->top)) /* accept a plain chroot if no rootfs is recorded */
        check->root_is_valid = !rootfs && !is_host_root(check, check->root);
    else
        check->root_is_valid =
            has_own_top(check) || (may_search && !is_root_of_any(check, check->top, false));
    return 0;
}

static bool is_below_root(struct root_check *check, struct dir_id dir)
{
    if (!check->root_is_valid)
        return false;
    if (is_same_dir_and_mount(dir, check->root))
        return true;
    if (!check->mounts &&
        !nsip_succeeded(check->scan, nsi_mounts_read(check->init_fd, &check->mounts)))
        return false;
    return nsi_mounts_find(check->mounts, dir.mount_id);
}

/*
 * Detects a directory that was moved out from under a bind mount. Such a directory stays on that
 * mount, but its path reads as "/" and it has no "..".
 */
static bool was_moved_out(int task_fd, const char *link)
{
    char text[16] = "";
    struct dir_id above;

    if (readlinkat(task_fd, link, text, sizeof(text) - 1) < 0 || strcmp(text, "/") != 0)
        return false;
    SCOPED_FD int fd = openat(task_fd, link, O_PATH | O_DIRECTORY | O_CLOEXEC);
    return fd >= 0 && identify(fd, "..", &above) == -ESRCH;
}

/* Sets `*where` to a description if the task's `link` is outside the container, else to NULL. */
static int classify_link(struct root_check *check, int task_fd, const char *link,
                         const char **where)
{
    const struct dir_id *stop = check->root_is_valid ? &check->root : NULL;
    struct dir_id dir;
    int r = identify(task_fd, link, &dir);

    *where = NULL;
    if (r == 0 && !is_same_dir_and_mount(dir, check->top) && was_moved_out(task_fd, link))
        *where = "in a directory that was moved out of the container's mounts";
    if (r < 0 || *where || is_below_root(check, dir) ||
        (r = walk_up(task_fd, link, stop, &dir)) < 0)
        return r;
    if (stop && is_same_dir_and_mount(dir, *stop))
        return 0;
    if (is_host_root(check, dir))
        *where = "in the host's filesystem";
    else if (stop && dir.mount_id == check->top.mount_id)
        return 0;
    else if (is_root_of_any(check, dir, false))
        *where = "in the filesystem of a process outside the container";
    /*
     * A process of the container may create a mount namespace with a new root. That root counts as
     * inside the container.
     */
    else if (!is_root_of_any(check, dir, true) && dir.mount_id != check->top.mount_id)
        *where = "on a mount that is not attached to the container's root";
    return 0;
}

static void check_task(struct root_check *check, const struct nsi_task *task)
{
    static const char *const links[][2] = {{"root", "root"}, {"cwd", "working directory"}};
    struct check_scan *scan = check->scan;
    SCOPED_FD int fd = nsi_task_open(scan->snapshot, task);

    for (size_t i = 0; i < 2 && nsip_succeeded(scan, fd); i++) {
        char path[PATH_MAX] = "";
        const char *where;
        int r = classify_link(check, fd, links[i][0], &where);

        if (r < 0 && r != -ESRCH) {
            nsip_report(scan, check->container, NSI_RULE_UNKNOWN_PERMISSION, task, -1,
                        "has a %s that cannot be examined", links[i][1]);
        } else if (where) {
            bool named = readlinkat(fd, links[i][0], path, sizeof(path) - 1) > 0;
            nsip_report(scan, check->container, NSI_RULE_ROOT_OUTSIDE, task, -1,
                        "has its %s at %s, %s", links[i][1], named ? path : "?", where);
        }
    }
}

/* The usual case of classify_link(): the link is on one of the mounts below init's root. */
static bool is_plainly_inside(struct root_check *check, int task_fd, const char *link)
{
    struct dir_id dir;

    if (identify(task_fd, link, &dir) < 0 ||
        (!is_same_dir_and_mount(dir, check->top) && was_moved_out(task_fd, link)))
        return false;
    return is_same_dir_and_mount(dir, check->root) ||
           ((check->mounts || nsi_mounts_read(check->init_fd, &check->mounts) == 0) &&
            nsi_mounts_find(check->mounts, dir.mount_id));
}

bool nsip_roots_are_plainly_inside(struct check_scan *scan, const struct container_state *container)
{
    SCOPED_FD int init_fd = nsi_task_open(scan->snapshot, container->init);
    struct root_check check = {scan, container, init_fd};
    bool inside = init_fd >= 0 && examine_init_root(&check, false) == 0 && check.root_is_valid;

    for (size_t i = 0; inside && i < container->member_count; i++) {
        const struct nsi_task *task = container->members[i];
        SCOPED_FD int other_fd = task == container->init ? -1 : nsi_task_open(scan->snapshot, task);
        int fd = task == container->init ? init_fd : other_fd;

        inside = fd >= 0 && is_plainly_inside(&check, fd, "root") &&
                 is_plainly_inside(&check, fd, "cwd");
    }
    nsi_mounts_free(check.mounts);
    return inside;
}

void nsip_check_roots(struct check_scan *scan, const struct container_state *container)
{
    SCOPED_FD int init_fd = nsi_task_open(scan->snapshot, container->init);
    struct root_check check = {scan, container, init_fd};
    int r = init_fd < 0 ? init_fd : examine_init_root(&check, true);

    if (r == -ESRCH)
        nsip_report(scan, container, NSI_RULE_UNKNOWN_STOPPED, NULL, -1,
                    "the container is not running");
    else if (r < 0)
        nsip_report(scan, container, NSI_RULE_UNKNOWN_PERMISSION, container->init, -1,
                    "has a root that cannot be examined");
    for (size_t i = 0; r == 0 && i < container->member_count; i++)
        if (!container->members[i]->denied)
            check_task(&check, container->members[i]);
    nsi_mounts_free(check.mounts);
}
