#include "check/audit/rootfs_copy.h"

#include <fcntl.h>
#include <limits.h>
#include <string.h>
#include <sys/sendfile.h>
#include <unistd.h>

#include "check/audit/audit.h"
#include "common/file.h"
#include "util/stop.h"

#define MAX_FILE_BYTES (UINT64_C(1) << 30)
#define MAX_TOTAL_BYTES (UINT64_C(32) << 30)
#define MAX_ENTRIES 2000000
#define MAX_DEPTH 128

struct copy_state {
    uint64_t mount_id, bytes_left;
    size_t entries_left;
    struct strings *skipped;
    struct error *err;
};

/*
 * The new target climbs with ".." through real directories to the root of the copy, and from there
 * only descends. So no chain of links can lead out of the copy.
 */
char *rootfs_copy_link_target(const char *dir, const char *target)
{
    AUTO_FREE char *whole = xasprintf("%s/%s", *target == '/' ? "" : dir, target);
    char *result = xcalloc(3 * strlen(dir) + strlen(whole) + 3, 1), *end = stpcpy(result, ".");

    for (const char *at = dir; (at = strchr(at, '/')); at++)
        end = stpcpy(end, "/..");
    char *root = end;
    for (char *rest = whole, *part; (part = strsep(&rest, "/"));) {
        if (strcmp(part, "..") != 0 && *part && strcmp(part, ".") != 0)
            end = stpcpy(stpcpy(end, "/"), part);
        else if (strcmp(part, "..") == 0 && end > root)
            *(end = strrchr(root, '/')) = '\0';
    }
    return result;
}

static int copy_link(int link_fd, int to_fd, const char *dir, const char *name)
{
    char target[PATH_MAX] = "";

    if (readlinkat(link_fd, "", target, sizeof(target) - 1) < 0)
        return -errno;
    AUTO_FREE char *inside = rootfs_copy_link_target(dir, target);
    return symlinkat(inside, to_fd, name) < 0 ? -errno : 0;
}

/* Reopens the descriptor that was examined, so the file cannot have become a FIFO or a device. */
static int copy_file(int file_fd, const struct statx *file, int to_fd, const char *name)
{
    AUTO_FREE char *path = xasprintf("/proc/self/fd/%d", file_fd);
    AUTO_CLOSE int from = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    if (from < 0)
        return -errno;
    AUTO_CLOSE int to = openat(to_fd, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC,
                               0600 | (file->stx_mode & 0100));
    off_t size = (off_t)file->stx_size;

    if (to < 0 || ftruncate(to, size) < 0)
        return -errno;
    for (off_t at = 0; (at = lseek(from, at, SEEK_DATA)) >= 0 && at < size;) {
        off_t hole = lseek(from, at, SEEK_HOLE), end = hole > at && hole < size ? hole : size;
        ssize_t copied =
            lseek(to, at, SEEK_SET) < 0 ? -1 : sendfile(to, from, &at, (size_t)(end - at));

        if (copied <= 0)
            return copied < 0 ? -errno : 0;
    }
    return 0;
}

static int copy_dir(struct copy_state *state, int from_fd, int parent_fd, const char *name,
                    const char *path, int depth);

static int copy_entry(struct copy_state *state, int from_fd, int to_fd, const char *dir,
                      const char *name, int depth)
{
    AUTO_FREE char *path = xasprintf("%s/%s", dir, name);
    AUTO_CLOSE int fd = openat(from_fd, name, O_PATH | O_NOFOLLOW | O_CLOEXEC);
    struct statx file = {0};
    int r = fd < 0 ? -errno : file_identify(fd, "", 0, &file);

    if (r == -ENOENT || (r == 0 && file.stx_mnt_id != state->mount_id))
        return 0;
    if (S_ISDIR(file.stx_mode))
        return copy_dir(state, fd, to_fd, name, path, depth + 1);
    if (S_ISLNK(file.stx_mode)) {
        r = copy_link(fd, to_fd, dir, name);
    } else if (S_ISREG(file.stx_mode) && file.stx_size > MAX_FILE_BYTES) {
        strings_add(state->skipped, path);
    } else if (S_ISREG(file.stx_mode)) {
        if (file.stx_size > state->bytes_left)
            return error_set(state->err, EFBIG, "the root filesystem is over 32 GiB");
        state->bytes_left -= file.stx_size;
        r = copy_file(fd, &file, to_fd, name);
    }
    return r < 0 ? error_set(state->err, -r, "cannot copy %s: %s", path, strerror(-r)) : 0;
}

static int copy_dir(struct copy_state *state, int from_fd, int parent_fd, const char *name,
                    const char *path, int depth)
{
    AUTO_STRINGS struct strings names = {0};
    int r = depth > MAX_DEPTH ? -E2BIG : dir_list(from_fd, ".", state->entries_left, &names);

    if (r == -E2BIG)
        return error_set(state->err, E2BIG,
                         "the root filesystem has over %d files or %d levels of directories",
                         MAX_ENTRIES, MAX_DEPTH);
    if (r < 0 && r != -ENOENT)
        return error_set(state->err, -r, "cannot read %s/: %s", path, strerror(-r));
    state->entries_left -= names.count;

    AUTO_CLOSE int to_fd = mkdirat(parent_fd, name, 0700) < 0
                               ? -1
                               : openat(parent_fd, name, O_PATH | O_NOFOLLOW | O_CLOEXEC);
    if (to_fd < 0)
        return error_errno(state->err, "cannot copy %s/", path);
    for (size_t i = 0; i < names.count; i++) {
        if (stop_requested())
            return error_set(state->err, ECANCELED, "interrupted");
        if (copy_entry(state, from_fd, to_fd, path, names.items[i], depth) < 0)
            return error_code(state->err);
    }
    return 0;
}

int rootfs_copy(int root_fd, const char *copy, struct strings *skipped, struct error *err)
{
    struct statx root;

    if (file_identify(root_fd, "", 0, &root) < 0)
        return error_errno(err, "cannot read the root filesystem");
    struct copy_state state = {root.stx_mnt_id, MAX_TOTAL_BYTES, MAX_ENTRIES, skipped, err};
    return copy_dir(&state, root_fd, AT_FDCWD, copy, "", 0);
}
