/* Writes a user's file so that it is either whole or untouched. Declared in file.h. */
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <linux/magic.h>
#include <poll.h>
#include <stdbool.h>
#include <string.h>
#include <sys/file.h>
#include <sys/random.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "common/alloc.h"
#include "common/file.h"

#define MAX_LINKS 40 /* as in the kernel */

struct destination {
    char *path; /* with the links in its last component followed */
    char *dir;
    struct stat status; /* st_mode is 0 if the file does not exist */
    int standard_fd;    /* 1 or 2 if this is our stdout or stderr, else -1 */
    bool is_stream;     /* a FIFO, a device, or an open file named through /proc */
};

static void destination_clear(struct destination *to)
{
    free(to->path);
    free(to->dir);
}
#define AUTO_DESTINATION __attribute__((cleanup(destination_clear)))

static void set_path(struct destination *to, char *path)
{
    const char *slash = strrchr(path, '/');

    destination_clear(to);
    to->dir = slash ? xstrndup(path, (size_t)(slash - path) + 1) : xstrdup("./");
    to->path = path;
}

static bool is_open_as(const struct stat *file, int fd)
{
    struct stat status;

    return (fcntl(fd, F_GETFL) & O_ACCMODE) != O_RDONLY && fstat(fd, &status) == 0 &&
           status.st_dev == file->st_dev && status.st_ino == file->st_ino;
}

/* The stat() comes first, so that the kernel's rules on following links apply to ours too. */
static int find_destination(const char *path, struct destination *to)
{
    if (stat(path, &to->status) < 0 && (errno != ENOENT || !*path))
        return -errno;
    if (S_ISDIR(to->status.st_mode) || path[strlen(path) - 1] == '/')
        return -EISDIR;
    to->standard_fd = is_open_as(&to->status, 1) ? 1 : is_open_as(&to->status, 2) ? 2 : -1;
    to->is_stream = to->standard_fd >= 0 || (to->status.st_mode && !S_ISREG(to->status.st_mode));
    set_path(to, xstrdup(path));

    for (int links = 0; !to->is_stream; links++) {
        char target[PATH_MAX] = "";
        struct statfs filesystem;
        struct stat link;

        if (readlink(to->path, target, sizeof(target) - 1) < 0)
            return 0;
        if (links == MAX_LINKS)
            return -ELOOP;
        to->is_stream = statfs(to->dir, &filesystem) == 0 && filesystem.f_type == PROC_SUPER_MAGIC;
        if (!to->is_stream)
            set_path(to, xasprintf("%s%s", target[0] == '/' ? "" : to->dir, target));
        else if (lstat(to->path, &link) == 0 && !(link.st_mode & S_IWUSR))
            return -EBADF; /* the descriptor is open only for reading, as stdin is */
    }
    return 0;
}

/* A write of PIPE_BUF bytes to a pipe that polls as writable does not block. */
static int write_patiently(int fd, const char *bytes, size_t length)
{
    for (size_t done = 0; done < length;) {
        bool has_room = poll(&(struct pollfd){fd, POLLOUT}, 1, 0) > 0;
        int r = has_room ? 0 : fd_wait(fd, POLLOUT, 0);
        if (r < 0)
            return r;

        ssize_t put = write(fd, bytes + done, length - done < PIPE_BUF ? length - done : PIPE_BUF);
        if (put < 0 && errno != EAGAIN && errno != EINTR)
            return -errno;
        done += put < 0 ? 0 : (size_t)put;
    }
    return 0;
}

static int write_stream(const struct destination *to, const void *bytes, size_t length)
{
    if (to->standard_fd >= 0) {
        fflush(stdout); /* what was printed before comes first */
        return write_patiently(to->standard_fd, bytes, length);
    }
    for (uint64_t waited_ns = 0;; waited_ns += FD_PAUSE_MS * UINT64_C(1000000)) {
        AUTO_CLOSE int fd = open(to->path, O_WRONLY | O_APPEND | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);

        if (fd >= 0)
            return write_patiently(fd, bytes, length);
        if (errno != ENXIO || !S_ISFIFO(to->status.st_mode))
            return -errno;
        int r = fd_wait(-1, 0, waited_ns); /* no poll() event says that a reader has come */
        if (r < 0)
            return r;
    }
}

/* A file in the destination's directory. It has no name yet, if the filesystem allows that. */
struct temporary {
    int fd;
    char *path;
    bool has_name;
};

static void temporary_clear(struct temporary *temporary)
{
    if (temporary->has_name)
        unlink(temporary->path);
    fd_close(&temporary->fd);
    free(temporary->path);
}
#define AUTO_TEMPORARY __attribute__((cleanup(temporary_clear)))

static int temporary_open(struct temporary *temporary, const struct destination *to)
{
    mode_t mode = to->status.st_mode ? 0600 : 0666;
    uint64_t number = (uint64_t)getpid();

    (void)!getrandom(&number, sizeof(number), 0); /* a name that is taken only fails the save */
    temporary->path = xasprintf("%s.rtprobe-%016" PRIx64 ".part", to->dir, number);
    temporary->fd = open(to->dir, O_TMPFILE | O_WRONLY | O_CLOEXEC, mode);
    if (temporary->fd < 0 && errno == EOPNOTSUPP) {
        temporary->fd = open(temporary->path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);
        temporary->has_name = temporary->fd >= 0;
    }
    return temporary->fd < 0 ? -errno : 0;
}

static int replace(const struct destination *to, const void *bytes, size_t length, int *locked_fd)
{
    AUTO_TEMPORARY struct temporary temporary = {-1};
    int r = temporary_open(&temporary, to);

    if (r < 0 || (r = fd_write_all(temporary.fd, bytes, length)) < 0)
        return r;
    if (to->status.st_mode) {
        /* Only root may give a file away, and some filesystems have no owners or modes. */
        if (fchown(temporary.fd, to->status.st_uid, to->status.st_gid) < 0)
            (void)!fchown(temporary.fd, (uid_t)-1, to->status.st_gid);
        fchmod(temporary.fd, to->status.st_mode & ACCESSPERMS);
    }
    if (locked_fd)
        flock(temporary.fd, LOCK_EX | LOCK_NB);

    AUTO_FREE char *link = xasprintf("/proc/self/fd/%d", temporary.fd);
    if (fsync(temporary.fd) < 0 ||
        (!temporary.has_name &&
         linkat(AT_FDCWD, link, AT_FDCWD, temporary.path, AT_SYMLINK_FOLLOW) < 0))
        return -errno;
    temporary.has_name = rename(temporary.path, to->path) < 0;
    if (temporary.has_name)
        return -errno;
    if (locked_fd)
        *locked_fd = fd_take(&temporary.fd);
    return 0;
}

/* Whether replace() failed because the file is a mount point, or its directory is closed to us. */
static bool cannot_be_replaced(int code)
{
    return code == -EBUSY || code == -EACCES || code == -EPERM || code == -EROFS;
}

/* Reserves the space first, so that a full disk or a size limit still leaves the file untouched. */
static int overwrite(int fd, const void *bytes, size_t length)
{
    struct rlimit limit;

    if (getrlimit(RLIMIT_FSIZE, &limit) == 0 && length > limit.rlim_cur)
        return -EFBIG;
    if (length && fallocate(fd, FALLOC_FL_KEEP_SIZE, 0, (off_t)length) < 0 && errno != EOPNOTSUPP)
        return -errno;
    int r = fd_write_all(fd, bytes, length);
    return r < 0 ? r : ftruncate(fd, (off_t)length) < 0 || fsync(fd) < 0 ? -errno : 0;
}

static int save(const struct destination *to, const void *bytes, size_t length, int *locked_fd)
{
    if (to->is_stream)
        return write_stream(to, bytes, length);

    /* A rename would replace even a file that the user has made read-only. */
    AUTO_CLOSE int old = to->status.st_mode ? open(to->path, O_WRONLY | O_CLOEXEC) : -1;
    if (to->status.st_mode && old < 0)
        return -errno;
    int r = replace(to, bytes, length, locked_fd);
    return old >= 0 && cannot_be_replaced(r) ? overwrite(old, bytes, length) : r;
}

static int conclude(int r, const char *path, struct error *err)
{
    return r < 0 ? error_set(err, -r, "cannot write %s: %s", path, fd_strerror(r)) : 0;
}

int file_save_locked(const char *path, const void *bytes, size_t length, int *locked_fd,
                     struct error *err)
{
    AUTO_DESTINATION struct destination to = {0};
    int r = find_destination(path, &to);

    return conclude(r < 0 ? r : save(&to, bytes, length, locked_fd), path, err);
}

int file_save(const char *path, const void *bytes, size_t length, struct error *err)
{
    return file_save_locked(path, bytes, length, NULL, err);
}

static int try_saving(const struct destination *to)
{
    AUTO_TEMPORARY struct temporary temporary = {-1};

    if (to->standard_fd < 0 && to->status.st_mode && access(to->path, W_OK) < 0)
        return -errno;
    if (to->is_stream)
        return 0;
    int r = temporary_open(&temporary, to);
    if (r < 0)
        return to->status.st_mode && cannot_be_replaced(r) ? 0 : r;
    return fd_write_all(temporary.fd, "\n", 1);
}

int file_check_savable(const char *path, struct error *err)
{
    AUTO_DESTINATION struct destination to = {0};
    int r = find_destination(path, &to);

    return conclude(r < 0 ? r : try_saving(&to), path, err);
}

FILE *draft_open(struct draft *draft)
{
    draft_clear(draft);
    draft->out = open_memstream(&draft->bytes, &draft->length);
    if (!draft->out)
        abort(); /* out of memory, as in alloc.h */
    return draft->out;
}

int draft_save(struct draft *draft, const char *path, struct error *err)
{
    if (fflush(draft->out) != 0 || ferror(draft->out))
        return conclude(-ENOMEM, path, err);
    return file_save(path, draft->bytes, draft->length, err);
}

void draft_clear(struct draft *draft)
{
    if (draft->out)
        fclose(draft->out);
    free(draft->bytes);
    *draft = (struct draft){0};
}
