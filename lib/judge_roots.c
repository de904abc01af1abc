/*
 * The rule root.outside. Paths prove nothing across mount namespaces, so a directory is known by
 * its mount and inode, and placed by where ".." leads from it.
 */
#include <fcntl.h>
#include <limits.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>

#include "look.h"

#define MAX_DEPTH 4096

struct place {
    uint64_t mount_id;
    dev_t device;
    uint64_t inode;
};

/* What is known of the container's root. */
struct territory {
    struct look *look;
    const struct subject *subject;
    int init_fd;
    struct place host_root;
    struct place root; /* init's */
    struct place top;  /* of the tree that init's root is in */
    bool root_is_sound;
    struct nsi_mounts *mounts; /* those below init's root; read on demand */
};

static int locate(int dir_fd, const char *name, struct place *place)
{
    struct statx file;

    if (statx(dir_fd, name, AT_EMPTY_PATH | AT_STATX_DONT_SYNC, STATX_INO | STATX_MNT_ID, &file) <
        0)
        return nsip_errno();
    *place = (struct place){file.stx_mnt_id, makedev(file.stx_dev_major, file.stx_dev_minor),
                            file.stx_ino};
    return 0;
}

static bool is_same_dir(struct place a, struct place b)
{
    return a.device == b.device && a.inode == b.inode;
}

static bool is_same_place(struct place a, struct place b)
{
    return a.mount_id == b.mount_id && is_same_dir(a, b);
}

/* Follows ".." to its end, or until it meets `stop`. */
static int climb(int task_fd, const char *link, const struct place *stop, struct place *top)
{
    SCOPED_FD int fd = openat(task_fd, link, O_PATH | O_DIRECTORY | O_CLOEXEC);
    int r = fd < 0 ? nsip_errno() : locate(fd, "", top);

    for (int depth = 0; r == 0 && depth < MAX_DEPTH; depth++) {
        struct place below = *top;

        if (stop && is_same_place(below, *stop))
            return 0;
        int above = openat(fd, "..", O_PATH | O_DIRECTORY | O_CLOEXEC);
        if (above < 0) /* ENOENT: the directory was moved out from under its mount */
            return errno == ENOENT || errno == ESRCH ? 0 : nsip_errno();
        close(fd);
        fd = above;
        if ((r = locate(fd, "", top)) == 0 && is_same_place(below, *top))
            return 0;
    }
    return r < 0 ? r : -ELOOP;
}

/* Whether a task inside (or else outside) the container has its root on that mount. */
static bool is_root_of_any(struct territory *territory, struct place top, bool inside)
{
    struct look *look = territory->look;
    const struct nsi_task *task;

    for (size_t i = 0; (task = nsi_snapshot_task(look->snapshot, i)); i++) {
        struct place root;

        if (nsip_is_inside(look, territory->subject, task) != inside ||
            nsi_snapshot_load(look->snapshot, task, 0, NSI_KIND_BIT(NSI_MNT)) < 0 ||
            task->namespaces[NSI_MNT] == territory->subject->init->namespaces[NSI_MNT])
            continue;
        SCOPED_FD int fd = nsi_task_open(look->snapshot, task);
        if (fd >= 0 && climb(fd, "root", NULL, &root) == 0 && root.mount_id == top.mount_id)
            return true;
    }
    return false;
}

static bool is_hosts(const struct territory *territory, struct place top)
{
    return is_same_dir(top, territory->host_root);
}

/* The kernel writes only as many lines as are read. 0 if there is none. */
static uint64_t first_mount_id(int task_fd)
{
    SCOPED_FD int fd = openat(task_fd, "mountinfo", O_RDONLY | O_CLOEXEC);
    char text[24] = "";

    return fd >= 0 && read(fd, text, sizeof(text) - 1) > 0 ? strtoull(text, NULL, 10) : 0;
}

/* Init's table lists only its own namespace's mounts, which saves asking every other task. */
static bool has_own_top(struct territory *territory)
{
    uint64_t first = first_mount_id(territory->init_fd);

    if (first && first == territory->top.mount_id)
        return true;
    return nsi_mounts_read(territory->init_fd, &territory->mounts) == 0 &&
           nsi_mounts_find(territory->mounts, territory->top.mount_id);
}

static int survey(struct territory *territory)
{
    const struct nsi_task *host = territory->look->hosts[0];
    const char *rootfs = territory->subject->record.rootfs;
    SCOPED_FD int host_fd = host ? nsi_task_open(territory->look->snapshot, host) : -1;
    struct place recorded = {0};

    if (host_fd < 0 || locate(host_fd, "root", &territory->host_root) < 0)
        locate(AT_FDCWD, "/", &territory->host_root);
    int r = locate(territory->init_fd, "root", &territory->root);
    if (r == 0)
        r = climb(territory->init_fd, "root", NULL, &territory->top);
    if (r < 0)
        return r;

    if (rootfs && locate(AT_FDCWD, rootfs, &recorded) == 0 &&
        is_same_dir(recorded, territory->root))
        territory->root_is_sound = true;
    else if (is_hosts(territory, territory->top)) /* a plain chroot, if nothing says otherwise */
        territory->root_is_sound = !rootfs && !is_hosts(territory, territory->root);
    else
        territory->root_is_sound =
            has_own_top(territory) || !is_root_of_any(territory, territory->top, false);
    return 0;
}

static bool is_below_root(struct territory *territory, struct place place)
{
    if (!territory->root_is_sound)
        return false;
    if (is_same_place(place, territory->root))
        return true;
    if (!territory->mounts &&
        !nsip_succeeded(territory->look, nsi_mounts_read(territory->init_fd, &territory->mounts)))
        return false;
    return nsi_mounts_find(territory->mounts, place.mount_id);
}

/* A directory that is moved out from under a bind mount stays on that mount, but has no path in it.
 */
static bool was_moved_out(int task_fd, const char *link)
{
    char text[16] = "";
    struct place above;

    if (readlinkat(task_fd, link, text, sizeof(text) - 1) < 0 || strcmp(text, "/") != 0)
        return false;
    SCOPED_FD int fd = openat(task_fd, link, O_PATH | O_DIRECTORY | O_CLOEXEC);
    return fd >= 0 && locate(fd, "..", &above) == -ESRCH;
}

/* Sets `*where` to NULL if the directory is inside. */
static int place_link(struct territory *territory, int task_fd, const char *link,
                      const char **where)
{
    const struct place *stop = territory->root_is_sound ? &territory->root : NULL;
    struct place place;
    int r = locate(task_fd, link, &place);

    *where = NULL;
    if (r == 0 && !is_same_place(place, territory->top) && was_moved_out(task_fd, link))
        *where = "in a directory that was moved out of the container's mounts";
    if (r < 0 || *where || is_below_root(territory, place) ||
        (r = climb(task_fd, link, stop, &place)) < 0)
        return r;
    if (stop && is_same_place(place, *stop))
        return 0;
    if (is_hosts(territory, place))
        *where = "in the host's filesystem";
    else if (stop && place.mount_id == territory->top.mount_id)
        return 0;
    else if (is_root_of_any(territory, place, false))
        *where = "in the filesystem of a process outside the container";
    /* A member may make a mount namespace, and give that a root of its own. */
    else if (!is_root_of_any(territory, place, true) && place.mount_id != territory->top.mount_id)
        *where = "on a mount that is not attached to the container's root";
    return 0;
}

static void judge_task(struct territory *territory, const struct nsi_task *task)
{
    static const char *const links[][2] = {{"root", "root"}, {"cwd", "working directory"}};
    struct look *look = territory->look;
    SCOPED_FD int fd = nsi_task_open(look->snapshot, task);

    for (size_t i = 0; i < 2 && nsip_succeeded(look, fd); i++) {
        char path[PATH_MAX] = "";
        const char *where;
        int r = place_link(territory, fd, links[i][0], &where);

        if (r < 0 && r != -ESRCH) {
            nsip_report(look, territory->subject, NSI_RULE_UNKNOWN_PERMISSION, task, -1,
                        "has a %s that cannot be examined", links[i][1]);
        } else if (where) {
            bool named = readlinkat(fd, links[i][0], path, sizeof(path) - 1) > 0;
            nsip_report(look, territory->subject, NSI_RULE_ROOT_OUTSIDE, task, -1,
                        "has its %s at %s, %s", links[i][1], named ? path : "?", where);
        }
    }
}

void nsip_judge_roots(struct look *look, const struct subject *subject)
{
    SCOPED_FD int init_fd = nsi_task_open(look->snapshot, subject->init);
    struct territory territory = {look, subject, init_fd};
    int r = init_fd < 0 ? init_fd : survey(&territory);

    if (r == -ESRCH)
        nsip_report(look, subject, NSI_RULE_UNKNOWN_STOPPED, NULL, -1, "it is not running");
    else if (r < 0)
        nsip_report(look, subject, NSI_RULE_UNKNOWN_PERMISSION, subject->init, -1,
                    "has a root that cannot be examined");
    for (size_t i = 0; r == 0 && i < subject->member_count; i++)
        if (!subject->members[i]->denied)
            judge_task(&territory, subject->members[i]);
    nsi_mounts_free(territory.mounts);
}
