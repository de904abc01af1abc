#include "host/mounts.h"

#include <fcntl.h>
#include <inttypes.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <nsinspect.h>

#include "common/alloc.h"
#include "common/file.h"
#include "common/path.h"

int mount_tmpfs(const char *path, uint64_t size_bytes, struct error *err)
{
    AUTO_FREE char *options = size_bytes ? xasprintf("size=%" PRIu64, size_bytes) : NULL;

    if (directory_make(path, 0755, err) < 0)
        return error_code(err);
    if (mount("tmpfs", path, "tmpfs", 0, options) < 0)
        return error_errno(err, "cannot mount a tmpfs on %s", path);
    return 0;
}

static int open_new_dir(const char *parent, const char *name)
{
    AUTO_FREE char *path = xasprintf("%s/%s", parent, name);

    return mkdir(path, 0755) < 0 ? -1 : open(path, O_PATH | O_CLOEXEC);
}

int mount_overlay(const char *lower, const char *path, struct error *err)
{
    struct stat top;

    /* The overlay goes on top of the tmpfs that holds its changes. */
    if (mount_tmpfs(path, 0, err) < 0)
        return error_code(err);
    AUTO_CLOSE int lower_fd = open(lower, O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (lower_fd < 0 || fstat(lower_fd, &top) < 0)
        return error_errno(err, "cannot open %s", lower);
    AUTO_CLOSE int upper_fd = open_new_dir(path, "upper");
    AUTO_CLOSE int work_fd = open_new_dir(path, "work");

    /*
     * Name the directories by descriptor, since a comma or a colon in a path would be read as a
     * separator.
     */
    AUTO_FREE char *options =
        xasprintf("lowerdir=/proc/self/fd/%d,upperdir=/proc/self/fd/%d,workdir=/proc/self/fd/%d",
                  lower_fd, upper_fd, work_fd);
    if (upper_fd < 0 || work_fd < 0 || mount("overlay", path, "overlay", 0, options) < 0)
        return error_errno(err, "cannot mount an overlay of %s", lower);

    /* The overlay's root has the owner and mode of upperdir, so copy those of `lower` to it. */
    if ((geteuid() == 0 && chown(path, top.st_uid, top.st_gid) < 0) || chmod(path, top.st_mode) < 0)
        return error_errno(err, "cannot set the owner and mode of %s", path);
    return 0;
}

int mount_hold(const char *path, struct held_mount *held, struct error *err)
{
    int fd = (int)syscall(SYS_open_tree, AT_FDCWD, path, OPEN_TREE_CLONE | OPEN_TREE_CLOEXEC);

    if (fd < 0)
        return error_errno(err, "cannot copy the mount at %s", path);
    *held = (struct held_mount){xstrdup(path), fd};
    held_mount_detach(held);
    return 0;
}

int held_mount_attach(const struct held_mount *held, struct error *err)
{
    if (held->path &&
        syscall(SYS_move_mount, held->fd, "", AT_FDCWD, held->path, MOVE_MOUNT_F_EMPTY_PATH) < 0)
        return error_errno(err, "cannot mount %s", held->path);
    return 0;
}

void held_mount_detach(const struct held_mount *held)
{
    while (held->path && umount2(held->path, MNT_DETACH | UMOUNT_NOFOLLOW) == 0)
        continue;
}

void held_mount_clear(struct held_mount *held)
{
    held_mount_detach(held);
    if (held->path)
        close(held->fd);
    free(held->path);
    held->path = NULL;
}

/*
 * Makes the mount private first. Otherwise, detaching a recursive bind mount would also detach the
 * host's mounts that it copied. A symbolic link is not followed.
 */
static bool detach_privately(const char *path)
{
    AUTO_CLOSE int fd = open(path, O_PATH | O_NOFOLLOW | O_CLOEXEC);
    AUTO_FREE char *opened = xasprintf("/proc/self/fd/%d", fd);

    return fd >= 0 && mount(NULL, opened, NULL, MS_REC | MS_PRIVATE, NULL) == 0 &&
           umount2(path, MNT_DETACH | UMOUNT_NOFOLLOW) == 0;
}

void mounts_detach_below(const char *dir)
{
    struct nsi_mounts *table;

    if (!dir || nsi_mounts_read(-1, &table) < 0)
        return;
    /* Detaching a mount also detaches its children. Mounts stacked on one path go one at a time. */
    for (size_t i = 0; i < nsi_mounts_count(table); i++) {
        const char *path = nsi_mounts_get(table, i)->path;

        while (path_below(path, dir) && detach_privately(path))
            continue;
    }
    nsi_mounts_free(table);
}
