/* Mounts inside the container's root filesystem, whose symbolic links must not lead out of it. */
#include <fcntl.h>
#include <sched.h>
#include <stdio.h>
#include <string.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <linux/mount.h> /* after sys/mount.h, whose names it turns into macros */

#include "common/cgroup_process.h"
#include "rtmini.h"

#define ATIME (MS_NOATIME | MS_RELATIME | MS_STRICTATIME)

int path_open(int root_fd, const char *path)
{
    return open_in_root(root_fd, path, O_PATH, 0, 0);
}

int path_make(int root_fd, const char *path, bool is_dir)
{
    int fd = path_open(root_fd, path);
    const char *slash = strrchr(path, '/');

    if (fd >= 0 || errno != ENOENT || !slash)
        return fd;
    AUTO_FREE char *above = slash == path ? xstrdup("/") : xstrndup(path, (size_t)(slash - path));
    AUTO_CLOSE int parent = path_make(root_fd, above, true);
    if (parent < 0)
        return -1;
    int r =
        is_dir ? mkdirat(parent, slash + 1, 0755) : mknodat(parent, slash + 1, S_IFREG | 0644, 0);
    return r < 0 && errno != EEXIST && slash[1] ? -1 : path_open(root_fd, path);
}

/*
 * Sets the MS_* `flags` on a mount and keeps its other flags, except that an atime flag replaces
 * the current atime mode. Uses mount_setattr(), because a remount would fail on flags that are
 * locked in a user namespace.
 */
int mount_restrict(int mount_fd, unsigned long flags)
{
    struct mount_attr change = {
        .attr_set = (flags & MS_RDONLY ? MOUNT_ATTR_RDONLY : 0) |
                    (flags & MS_NOSUID ? MOUNT_ATTR_NOSUID : 0) |
                    (flags & MS_NODEV ? MOUNT_ATTR_NODEV : 0) |
                    (flags & MS_NOEXEC ? MOUNT_ATTR_NOEXEC : 0) |
                    (flags & MS_NODIRATIME ? MOUNT_ATTR_NODIRATIME : 0) |
                    (flags & MS_NOATIME ? MOUNT_ATTR_NOATIME : 0) |
                    (flags & MS_STRICTATIME ? MOUNT_ATTR_STRICTATIME : 0),
        .attr_clr = flags & ATIME ? MOUNT_ATTR__ATIME : 0,
    };

    if (!change.attr_set && !change.attr_clr)
        return 0;
    return (int)syscall(SYS_mount_setattr, mount_fd, "", AT_EMPTY_PATH, &change, sizeof(change));
}

int mount_new(int root_fd, const char *path, const char *type, const char *source,
              unsigned long flags, const char *data, struct error *err)
{
    AUTO_CLOSE int target = path_make(root_fd, path, true);
    char link[32];

    snprintf(link, sizeof(link), "/proc/self/fd/%d", target);
    if (target < 0 || mount(source, link, type, flags, data) < 0)
        return error_errno(err, "cannot mount %s on %s", type, path);
    return 0;
}

int mount_bind(int root_fd, const char *path, int source_fd, const char *source,
               unsigned long flags, struct error *err)
{
    unsigned how =
        OPEN_TREE_CLONE | O_CLOEXEC | AT_EMPTY_PATH | (flags & MS_REC ? AT_RECURSIVE : 0);
    AUTO_CLOSE int copy = (int)syscall(SYS_open_tree, source_fd, source, how);
    struct stat status;

    if (copy < 0 || fstat(copy, &status) < 0 || mount_restrict(copy, flags) < 0)
        return error_errno(err, "cannot bind %s to %s", *source ? source : "a file", path);
    AUTO_CLOSE int target = path_make(root_fd, path, S_ISDIR(status.st_mode));
    if (target < 0 || syscall(SYS_move_mount, copy, "", target, "",
                              MOVE_MOUNT_F_EMPTY_PATH | MOVE_MOUNT_T_EMPTY_PATH) < 0)
        return error_errno(err, "cannot mount on %s", path);
    return 0;
}

/* On v1, `controllers` is as in /proc/self/cgroup: "cpu,cpuacct", "name=systemd". */
static int bind_hierarchy(int root_fd, int top_fd, const char *path, char *controllers,
                          const char *cgroup, unsigned long flags, struct error *err)
{
    char *name = controllers + (strncmp(controllers, "name=", 5) == 0 ? 5 : 0);
    AUTO_FREE char *source = xasprintf(CGROUP_ROOT "/%s%s", name, cgroup);
    AUTO_FREE char *target = xasprintf("%s/%s", path, name);
    AUTO_FREE char *dir = xstrdup(name);

    int r = mount_bind(root_fd, target, AT_FDCWD, source, flags, err);
    if (r < 0)
        return r == -ENOENT ? 0 : r; /* a hierarchy that is not mounted here */
    for (char *rest = name, *alias; strchr(dir, ',') && (alias = strtok_r(rest, ",", &rest));)
        if (symlinkat(dir, top_fd, alias) < 0)
            return error_errno(err, "cannot link %s/%s", path, alias);
    return 0;
}

/* Bind-mounts our own cgroups. A new cgroup2 mount could reset the host's mount options. */
static int mount_cgroups(const struct container *container, int root_fd, const char *path,
                         unsigned long flags, struct error *err)
{
    AUTO_PROCESS_CGROUPS struct process_cgroups cgroups = {0};

    if (process_cgroups_read(0, &cgroups, err) < 0)
        return error_code(err);
    if (access(CGROUP_ROOT "/cgroup.controllers", F_OK) == 0) {
        const char *own =
            container->namespaces & CLONE_NEWCGROUP ? process_cgroups_path(&cgroups, "") : NULL;
        AUTO_FREE char *source = xasprintf(CGROUP_ROOT "%s", own ? own : "");
        return mount_bind(root_fd, path, AT_FDCWD, source, flags, err);
    }

    if (mount_new(root_fd, path, "tmpfs", "tmpfs", flags & ~MS_RDONLY, "size=1024k", err) < 0)
        return error_code(err);
    AUTO_CLOSE int top_fd = path_open(root_fd, path);
    for (size_t i = 0; i < cgroups.count; i++) {
        const struct cgroup_line *line = &cgroups.lines[i];

        if (*line->controllers &&
            bind_hierarchy(root_fd, top_fd, path, line->controllers, line->path, flags, err) < 0)
            return error_code(err);
    }
    return mount_restrict(top_fd, flags) < 0 ? error_errno(err, "cannot restrict %s", path) : 0;
}

/* Returns the MS_* flags. Other options are specific to the filesystem, and go into `data`. */
static unsigned long read_options(json_object *list, struct strings *data)
{
    static const struct {
        const char *name;
        unsigned long set, clear;
    } known[] = {
        {"ro", MS_RDONLY},
        {"rw", 0, MS_RDONLY},
        {"nosuid", MS_NOSUID},
        {"nodev", MS_NODEV},
        {"noexec", MS_NOEXEC},
        {"noatime", MS_NOATIME, ATIME},
        {"relatime", MS_RELATIME, ATIME},
        {"strictatime", MS_STRICTATIME, ATIME},
        {"nodiratime", MS_NODIRATIME},
        {"bind", MS_BIND},
        {"rbind", MS_BIND | MS_REC},
        {"private"}, /* all our mounts are private already */
        {"rprivate"},
    };
    unsigned long flags = 0;

    for (size_t i = 0; i < json_length(list); i++) {
        size_t k = 0;

        while (k < ARRAY_SIZE(known) && strcmp(known[k].name, text_at(list, i)) != 0)
            k++;
        if (k < ARRAY_SIZE(known))
            flags = (flags & ~known[k].clear) | known[k].set;
        else
            strings_add(data, text_at(list, i));
    }
    return flags;
}

static bool is_root(int root_fd, const char *path)
{
    AUTO_CLOSE int fd = path_open(root_fd, path);
    struct stat root, other;

    return fd >= 0 && fstat(fd, &other) == 0 && fstat(root_fd, &root) == 0 &&
           root.st_dev == other.st_dev && root.st_ino == other.st_ino;
}

int mount_configured(const struct container *container, int root_fd, json_object *entry,
                     struct error *err)
{
    const char *path = get_text(entry, "destination"), *source = get_text(entry, "source");
    const char *type = get(entry, "type") ? get_text(entry, "type") : "none";
    AUTO_STRINGS struct strings options = {0};
    unsigned long flags = read_options(get(entry, "options"), &options);
    bool is_bind = flags & MS_BIND || strcmp(type, "bind") == 0;
    bool is_cgroup = strcmp(type, "cgroup") == 0 || strcmp(type, "cgroup2") == 0;

    if (is_root(root_fd, path))
        return error_set(err, ENOTSUP, "cannot mount on %s: it is the root", path);
    if ((is_bind || is_cgroup) && options.count)
        return error_set(err, ENOTSUP, "the option \"%s\" of the mount %s is not implemented",
                         options.items[0], path);
    if (is_bind && (!source || !*source))
        return error_set(err, EINVAL, "the bind mount %s has no source", path);
    if (is_bind)
        return mount_bind(root_fd, path, AT_FDCWD, source, flags, err);
    if (is_cgroup)
        return mount_cgroups(container, root_fd, path, flags, err);

    AUTO_FREE char *data = strings_join(&options, ",");
    int r = mount_new(root_fd, path, type, source ? source : type, flags, data, err);
    /*
     * In a user namespace, sysfs can be mounted only if that user namespace owns the network
     * namespace. Otherwise bind-mount the host's /sys.
     */
    if (r == -EPERM && strcmp(type, "sysfs") == 0)
        return mount_bind(root_fd, path, AT_FDCWD, "/sys", flags | MS_REC, err);
    return r == -EINVAL && *data ? error_wrap(err, "with the options %s", data) : r;
}
