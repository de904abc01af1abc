/*
 * Examines files that a container controls. Only directories and procfs, sysfs or cgroup files are
 * opened for reading.
 */
#include <dirent.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "check/audit/audit.h"
#include "common/file.h"

int root_open(int root_fd, const char *path, uint64_t resolve)
{
    int fd = open_in_root(root_fd, path, O_PATH, 0, resolve);

    return fd < 0 ? -errno : fd;
}

int file_identify(int dir_fd, const char *name, int flags, struct statx *file)
{
    *file = (struct statx){0};
    return statx(dir_fd, name, flags | AT_EMPTY_PATH | AT_STATX_DONT_SYNC | AT_NO_AUTOMOUNT,
                 STATX_TYPE | STATX_MODE | STATX_INO | STATX_SIZE | STATX_MNT_ID, file) < 0
               ? -errno
               : 0;
}

bool file_is_same(const struct statx *a, const struct statx *b)
{
    return a->stx_ino == b->stx_ino && a->stx_mnt_id == b->stx_mnt_id &&
           a->stx_dev_major == b->stx_dev_major && a->stx_dev_minor == b->stx_dev_minor;
}

int dir_list(int dir_fd, const char *name, size_t limit, struct strings *names)
{
    AUTO_CLOSE int fd = openat(dir_fd, name, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    DIR *dir = fd < 0 ? NULL : fdopendir(fd);
    const struct dirent *entry;

    if (!dir)
        return -errno;
    fd_take(&fd); /* closedir() closes it */
    for (errno = 0; (entry = readdir(dir)); errno = 0) {
        if (strcmp(entry->d_name, ".") == 0 || strcmp(entry->d_name, "..") == 0)
            continue;
        if (names->count == limit)
            break;
        strings_add(names, entry->d_name);
    }
    int r = entry ? -E2BIG : -errno;
    closedir(dir);
    return r;
}

ssize_t kernel_file_read(int dir_fd, const char *name, char *text, size_t size)
{
    AUTO_CLOSE int fd = openat(dir_fd, name, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    ssize_t length = fd < 0 ? -1 : read(fd, text, size - 1);

    text[length < 0 ? 0 : length] = '\0';
    return length < 0 ? -errno : length;
}
