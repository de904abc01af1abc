/* Builds the container's filesystem in its mount namespace, and makes it the root. */
#include <fcntl.h>
#include <sched.h>
#include <string.h>
#include <sys/fsuid.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include "rtmini.h"

int rootfs_open(const char *path, int *root_fd, struct error *err)
{
    /* Without this, our mounts would propagate back to the host's shared mounts. */
    if (mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL) < 0)
        return error_errno(err, "cannot make the mounts private");
    /*
     * pivot_root needs a mount point. Use the absolute path, because "." would still refer to the
     * directory under the new mount.
     */
    AUTO_FREE char *full = realpath(path, NULL);
    if (!full || mount(full, full, NULL, MS_BIND | MS_REC, NULL) < 0)
        return error_errno(err, "cannot mount the root filesystem %s", path);
    *root_fd = open(full, O_PATH | O_DIRECTORY | O_CLOEXEC);
    return *root_fd < 0 ? error_errno(err, "cannot open the root filesystem %s", path) : 0;
}

static int make_devices(int root_fd, bool may_mknod, struct error *err)
{
    static const struct {
        const char *path;
        unsigned major, minor;
    } nodes[] = {{"/dev/null", 1, 3}, {"/dev/zero", 1, 5},   {"/dev/full", 1, 7},
                 {"/dev/tty", 5, 0},  {"/dev/random", 1, 8}, {"/dev/urandom", 1, 9}};
    static const char *const links[][2] = {
        {"fd", "/proc/self/fd"},       {"stdin", "/proc/self/fd/0"}, {"stdout", "/proc/self/fd/1"},
        {"stderr", "/proc/self/fd/2"}, {"core", "/proc/kcore"},      {"ptmx", "pts/ptmx"},
    };
    AUTO_CLOSE int dev_fd = path_make(root_fd, "/dev", true);

    if (dev_fd < 0)
        return error_errno(err, "cannot create /dev");
    for (size_t i = 0; i < ARRAY_SIZE(nodes); i++) {
        const char *path = nodes[i].path;
        dev_t number = makedev(nodes[i].major, nodes[i].minor);

        if (!may_mknod && mount_bind(root_fd, path, AT_FDCWD, path, MS_NOSUID | MS_NOEXEC, err) < 0)
            return error_code(err);
        if (may_mknod && mknodat(dev_fd, path + strlen("/dev/"), S_IFCHR | 0666, number) < 0 &&
            errno != EEXIST)
            return error_errno(err, "cannot create %s", path);
    }
    for (size_t i = 0; i < ARRAY_SIZE(links); i++)
        if (symlinkat(links[i][1], dev_fd, links[i][0]) < 0 && errno != EEXIST)
            return error_errno(err, "cannot create /dev/%s", links[i][0]);
    return 0;
}

/* Hides `path` if `masked`, or else makes it read-only. A missing path is not an error. */
static int protect_path(int root_fd, const char *path, bool masked, struct error *err)
{
    AUTO_CLOSE int fd = path_open(root_fd, path);
    struct stat status;

    if (fd < 0 && (errno == ENOENT || errno == ENOTDIR))
        return 0;
    if (fd < 0 || fstat(fd, &status) < 0)
        return error_errno(err, "cannot open %s", path);
    if (!masked)
        return mount_bind(root_fd, path, fd, "", MS_RDONLY | MS_REC, err);
    if (S_ISDIR(status.st_mode))
        return mount_new(root_fd, path, "tmpfs", "tmpfs", MS_RDONLY, "size=0k", err);
    return mount_bind(root_fd, path, AT_FDCWD, "/dev/null", MS_RDONLY, err);
}

static int protect_paths(int root_fd, json_object *paths, bool masked, struct error *err)
{
    for (size_t i = 0; i < json_length(paths); i++)
        if (protect_path(root_fd, text_at(paths, i), masked, err) < 0)
            return error_code(err);
    return 0;
}

int rootfs_furnish(const struct container *container, json_object *config, int root_fd,
                   struct error *err)
{
    json_object *mounts = get(config, "mounts"), *settings = get(config, "linux");
    const char *cwd = get_text(get(config, "process"), "cwd");
    bool has_userns = container->namespaces & CLONE_NEWUSER;

    /* Our host IDs may be unmapped in the user namespace, and then creating files would fail. */
    if (has_userns) {
        setfsuid(0);
        setfsgid(0);
    }
    for (size_t i = 0; i < json_length(mounts); i++)
        if (mount_configured(container, root_fd, item_at(mounts, i), err) < 0)
            return error_code(err);
    if (make_devices(root_fd, !has_userns, err) < 0)
        return error_code(err);
    AUTO_CLOSE int cwd_fd = path_make(root_fd, cwd, true);
    if (cwd_fd < 0)
        return error_errno(err, "cannot create the working directory %s", cwd);
    if (protect_paths(root_fd, get(settings, "maskedPaths"), true, err) < 0)
        return error_code(err);
    return protect_paths(root_fd, get(settings, "readonlyPaths"), false, err);
}

/* pivot_root(".", ".") stacks the old root on the new one, so no directory is needed for it. */
int rootfs_enter(int root_fd, struct error *err)
{
    if (fchdir(root_fd) < 0 || syscall(SYS_pivot_root, ".", ".") < 0 ||
        umount2(".", MNT_DETACH) < 0 || chdir("/") < 0)
        return error_errno(err, "cannot switch to the new root");
    return 0;
}
