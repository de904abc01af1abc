#include "common/file.h"

#include <dirent.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <linux/openat2.h>
#include <poll.h>
#include <stdbool.h>
#include <string.h>
#include <sys/mount.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/statfs.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "common/alloc.h"

void fd_close(int *fd)
{
    int saved = errno;

    if (*fd >= 0)
        close(*fd);
    *fd = -1;
    errno = saved;
}

uint64_t fd_allow(uint64_t wanted)
{
    struct rlimit limit;

    if (getrlimit(RLIMIT_NOFILE, &limit) < 0 || limit.rlim_cur >= wanted)
        return wanted;
    uint64_t before = limit.rlim_cur;
    limit.rlim_cur = wanted < limit.rlim_max ? wanted : limit.rlim_max;
    return setrlimit(RLIMIT_NOFILE, &limit) == 0 ? limit.rlim_cur : before;
}

static int wait_forever(int fd, short events, uint64_t waited_ns)
{
    (void)waited_ns;
    TEMP_FAILURE_RETRY(poll(&(struct pollfd){fd, events}, 1, fd < 0 ? FD_PAUSE_MS : -1));
    return 0;
}

static int (*installed_wait)(int fd, short events, uint64_t waited_ns) = wait_forever;

void fd_wait_install(int (*wait)(int fd, short events, uint64_t waited_ns))
{
    installed_wait = wait;
}

int fd_wait(int fd, short events, uint64_t waited_ns)
{
    return installed_wait(fd, events, waited_ns);
}

const char *fd_strerror(int code)
{
    return code == -ECANCELED   ? "interrupted"
           : code == -ETIMEDOUT ? "the other end was idle for longer than --timeout"
                                : strerror(-code);
}

/* A FIFO that no writer has opened yet reads as empty, but it does not poll as hung up. */
static bool awaits_writer(int fd)
{
    struct stat status;

    return poll(&(struct pollfd){fd, POLLIN}, 1, 0) == 0 && fstat(fd, &status) == 0 &&
           S_ISFIFO(status.st_mode);
}

ssize_t fd_read(int fd, void *bytes, size_t length)
{
    for (;;) {
        ssize_t got = TEMP_FAILURE_RETRY(read(fd, bytes, length));

        if (got < 0 && errno != EAGAIN)
            return -errno;
        if (got > 0 || (got == 0 && !awaits_writer(fd)))
            return got;
        int r = fd_wait(fd, POLLIN, 0);
        if (r < 0)
            return r;
    }
}

int fd_write_all(int fd, const void *bytes, size_t length)
{
    for (size_t done = 0; done < length;) {
        ssize_t written = TEMP_FAILURE_RETRY(write(fd, (const char *)bytes + done, length - done));
        if (written < 0)
            return -errno;
        done += (size_t)written;
    }
    return 0;
}

static ssize_t read_plainly(int fd, void *bytes, size_t length)
{
    ssize_t got = TEMP_FAILURE_RETRY(read(fd, bytes, length));

    return got < 0 ? -errno : got;
}

static int read_all(int fd, ssize_t (*reader)(int, void *, size_t), size_t limit, char **text,
                    size_t *length)
{
    size_t capacity = 32 << 10, used = 0;
    char *buffer = xreallocarray(NULL, capacity, 1);

    for (;;) {
        ssize_t got = reader(fd, buffer + used, capacity - used - 1);
        if (got == 0)
            break;
        if (got < 0 || (used += (size_t)got) > limit) {
            int code = got < 0 ? (int)got : -EFBIG;
            free(buffer);
            return code < 0 ? code : -EIO;
        }
        if (used + 1 == capacity)
            buffer = xreallocarray(buffer, capacity *= 2, 1);
    }
    buffer[used] = '\0';
    *text = xreallocarray(buffer, used + 1, 1);
    if (length)
        *length = used;
    return 0;
}

int fd_read_all(int fd, size_t limit, char **text, size_t *length)
{
    return read_all(fd, read_plainly, limit, text, length);
}

int file_read(const char *path, size_t limit, char **text, size_t *length, struct error *err)
{
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    if (fd < 0)
        return error_errno(err, "cannot open %s", path);

    int r = read_all(fd, fd_read, limit, text, length);
    if (r == -EFBIG)
        return error_set(err, EFBIG, "%s is larger than the limit of %zu bytes", path, limit);
    return r < 0 ? error_set(err, -r, "cannot read %s: %s", path, fd_strerror(r)) : 0;
}

int open_in_root(int root_fd, const char *path, int flags, mode_t mode, uint64_t resolve)
{
    const struct open_how how = {.flags = (uint64_t)(flags | O_CLOEXEC),
                                 .mode = mode,
                                 .resolve = RESOLVE_IN_ROOT | RESOLVE_NO_MAGICLINKS | resolve};

    /* EAGAIN means that a rename or mount raced with "..". A container could cause that forever. */
    for (int tries_left = 1000;; tries_left--) {
        int fd = (int)syscall(SYS_openat2, root_fd, path, &how, sizeof(how));

        if (fd >= 0 || errno != EAGAIN || !tries_left)
            return fd;
    }
}

int file_write(const char *path, const char *text, struct error *err)
{
    AUTO_CLOSE int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0644);

    if (fd < 0 || fd_write_all(fd, text, strlen(text)) < 0)
        return error_errno(err, "cannot write %s", path);
    return 0;
}

int directory_make(const char *path, mode_t mode, struct error *err)
{
    if (mkdir(path, mode) == 0 || errno == EEXIST)
        return 0;

    const char *slash = strrchr(path, '/');
    if (errno == ENOENT && slash && slash != path) {
        AUTO_FREE char *parent = xstrndup(path, (size_t)(slash - path));
        if (directory_make(parent, mode, err) < 0)
            return error_code(err);
        if (mkdir(path, mode) == 0 || errno == EEXIST)
            return 0;
    }
    return error_errno(err, "cannot create %s", path);
}

/* RESOLVE_NO_XDEV also stops at a bind mount of the same filesystem, which st_dev would miss. */
static DIR *open_within_mount(int parent, const char *name)
{
    struct open_how how = {
        .flags = O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC,
        .resolve = RESOLVE_NO_XDEV,
    };

    /* An unpacked image may hold directories that even their owner cannot read or change. */
    int fd = (int)syscall(SYS_openat2, parent, name, &how, sizeof(how));
    if (fd < 0 && errno == EACCES && fchmodat(parent, name, 0700, 0) == 0)
        fd = (int)syscall(SYS_openat2, parent, name, &how, sizeof(how));
    if (fd < 0)
        return NULL;
    fchmod(fd, 0700);
    return fdopendir(fd);
}

/* runsc keeps a namespace alive by mounting it on a file in its state root, and leaves it there. */
static bool unmount_namespace_file(int parent, const char *name)
{
    AUTO_CLOSE int fd = openat(parent, name, O_PATH | O_NOFOLLOW | O_CLOEXEC);
    AUTO_FREE char *path = xasprintf("/proc/self/fd/%d", fd);
    struct statfs filesystem;

    bool unmounted = fstatfs(fd, &filesystem) == 0 && filesystem.f_type == NSFS_MAGIC &&
                     umount2(path, MNT_DETACH) == 0;
    errno = EBUSY;
    return unmounted;
}

static int remove_at(int parent, const char *name)
{
    do {
        if (unlinkat(parent, name, 0) == 0 || errno == ENOENT)
            return 0;
    } while (errno == EBUSY && unmount_namespace_file(parent, name));
    if (errno != EISDIR)
        return -errno;

    DIR *directory = open_within_mount(parent, name);
    if (!directory)
        return errno == ENOENT ? 0 : -errno;

    int first_failure = 0;
    for (const struct dirent *entry; (entry = readdir(directory));) {
        if (strcmp(entry->d_name, ".") == 0 || strcmp(entry->d_name, "..") == 0)
            continue;
        int r = remove_at(dirfd(directory), entry->d_name);
        first_failure = first_failure ? first_failure : r;
    }
    closedir(directory);
    if (first_failure)
        return first_failure;
    return unlinkat(parent, name, AT_REMOVEDIR) == 0 || errno == ENOENT ? 0 : -errno;
}

int tree_remove(const char *path, struct error *err)
{
    const char *slash = strrchr(path, '/');
    AUTO_FREE char *dir = slash ? xstrndup(path, (size_t)(slash - path) + 1) : xstrdup(".");
    AUTO_CLOSE int parent = open(dir, O_PATH | O_DIRECTORY | O_CLOEXEC);

    if (parent < 0)
        return errno == ENOENT ? 0 : error_errno(err, "cannot remove %s", path);
    int r = remove_at(parent, slash ? slash + 1 : path);
    if (r == -EXDEV)
        return error_set(err, EXDEV, "cannot remove %s: something is mounted inside it", path);
    return r < 0 ? error_set(err, -r, "cannot remove %s: %s", path, strerror(-r)) : 0;
}
