#include "image/layer.h"

#include <dirent.h>
#include <fcntl.h>
#include <linux/openat2.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/file.h"
#include "util/libarchive.h"
#include "util/stop.h"
#include "util/text.h"

#define WHITEOUT ".wh."
#define OPAQUE ".wh..wh..opq"
#define MAX_UNPACKED_GIB 64
#define MAX_DEPTH 128
#define CHUNK_BYTES (64 << 10)

struct unpacking {
    struct archive *archive;
    struct archive_entry *entry;
    int root_fd;
    const char *dir; /* the entry's directory, relative to the root */
    const char *name;
};

typedef int visit_function(const struct unpacking *unpacking, struct error *err);

static int open_dir(int root_fd, const char *path, uint64_t resolve)
{
    return open_in_root(root_fd, *path ? path : ".", O_PATH | O_DIRECTORY, 0, resolve);
}

char *layer_clean_path(const char *path)
{
    char *clean = xcalloc(strlen(path) + 1, 1);
    size_t used = 0;

    for (size_t length; *path; path += length + (path[length] == '/')) {
        length = strcspn(path, "/");
        if (length == 2 && strncmp(path, "..", 2) == 0) {
            if (used == 0) {
                free(clean);
                return NULL;
            }
            const char *slash = memrchr(clean, '/', used);
            used = slash ? (size_t)(slash - clean) : 0;
        } else if (length > 1 || (length == 1 && *path != '.')) {
            if (used)
                clean[used++] = '/';
            memcpy(clean + used, path, length);
            used += length;
        }
    }
    clean[used] = '\0';
    return clean;
}

/* Splits a clean path, in place, at its last slash. */
static void split_path(char *path, const char **dir, const char **name)
{
    char *slash = strrchr(path, '/');

    *dir = slash ? path : "";
    *name = slash ? slash + 1 : path;
    if (slash)
        *slash = '\0';
}

static int remove_child(int dir_fd, const char *name, struct error *err)
{
    AUTO_FREE char *path = xasprintf("/proc/self/fd/%d/%s", dir_fd, name);

    return tree_remove(path, err);
}

/* A tar archive may have no entries for the directories that hold its files. */
static int open_or_make_dir(int root_fd, const char *path, struct error *err)
{
    AUTO_FREE char *copy = xstrdup(path);
    const char *above, *name;

    int fd = open_dir(root_fd, path, 0);
    if (fd >= 0 || errno != ENOENT)
        return fd >= 0 ? fd : error_errno(err, "cannot enter %s", path);

    split_path(copy, &above, &name);
    AUTO_CLOSE int above_fd = open_or_make_dir(root_fd, above, err);
    if (above_fd < 0)
        return above_fd;
    if (mkdirat(above_fd, name, 0755) < 0)
        return errno == EEXIST ? error_set(err, EPERM, "the link %s points outside the image", path)
                               : error_errno(err, "cannot make %s", path);
    if (fchmodat(above_fd, name, 0755, 0) < 0)
        return error_errno(err, "cannot set the mode of %s", path);
    fd = open_dir(root_fd, path, 0);
    return fd >= 0 ? fd : error_errno(err, "cannot enter %s", path);
}

static int make_hard_link(const struct unpacking *unpacking, int dir_fd, struct error *err)
{
    const char *target = libarchive.entry_hardlink(unpacking->entry);
    AUTO_FREE char *clean = layer_clean_path(target);
    const char *dir, *name;

    if (!clean)
        return error_set(err, EPERM, "it links to %s, outside the image", target);
    split_path(clean, &dir, &name);
    AUTO_CLOSE int source_fd = open_dir(unpacking->root_fd, dir, 0);
    if (source_fd < 0 || linkat(source_fd, name, dir_fd, unpacking->name, 0) < 0)
        return errno == ENOENT ? error_set(err, EPERM, "it links to %s, outside the image", target)
                               : error_errno(err, "cannot link it to %s", target);
    return 0;
}

static int make_file(const struct unpacking *unpacking, int dir_fd, struct error *err)
{
    AUTO_CLOSE int fd =
        openat(dir_fd, unpacking->name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);

    if (fd < 0)
        return error_errno(err, "cannot create it");
    if (libarchive.read_data_into_fd(unpacking->archive, fd) < ARCHIVE_WARN)
        return error_set(err, errno == ENOSPC ? ENOSPC : EIO, "%s",
                         libarchive.error_string(unpacking->archive));
    /* A sparse file may end in a hole. */
    if (ftruncate(fd, libarchive.entry_size(unpacking->entry)) < 0)
        return error_errno(err, "cannot write it");
    return 0;
}

static int set_attributes(int dir_fd, const char *name, const struct stat *status,
                          struct error *err)
{
    const struct timespec times[2] = {status->st_mtim, status->st_mtim};
    mode_t mode = status->st_mode & 01777;

    /* fchownat() fails with EINVAL if our user namespace does not map the owner. */
    if (geteuid() != 0)
        mode |= S_ISDIR(status->st_mode) ? 0700 : 0400; /* so that we can read and remove it */
    else if (fchownat(dir_fd, name, status->st_uid, status->st_gid, AT_SYMLINK_NOFOLLOW) < 0 &&
             errno != EINVAL)
        return error_errno(err, "cannot set its owner");

    if (!S_ISLNK(status->st_mode) && fchmodat(dir_fd, name, mode, 0) < 0)
        return error_errno(err, "cannot set its mode");
    utimensat(dir_fd, name, times, AT_SYMLINK_NOFOLLOW);
    return 0;
}

/* GNU tar stores a file that it was given twice as a hard link to itself. */
static bool links_to_itself(const struct unpacking *unpacking)
{
    const char *target = libarchive.entry_hardlink(unpacking->entry), *dir, *name;
    AUTO_FREE char *clean = target ? layer_clean_path(target) : NULL;

    if (!clean)
        return false;
    split_path(clean, &dir, &name);
    return strcmp(dir, unpacking->dir) == 0 && strcmp(name, unpacking->name) == 0;
}

static int extract_entry(const struct unpacking *unpacking, struct error *err)
{
    const struct stat *status = libarchive.entry_stat(unpacking->entry);
    const char *target = libarchive.entry_symlink(unpacking->entry);
    const char *name = unpacking->name;
    struct stat old;
    int r = 0;

    if (text_starts_with(name, WHITEOUT) || links_to_itself(unpacking))
        return 0;
    AUTO_CLOSE int dir_fd = open_or_make_dir(unpacking->root_fd, unpacking->dir, err);
    if (dir_fd < 0)
        return dir_fd;

    bool exists = fstatat(dir_fd, name, &old, AT_SYMLINK_NOFOLLOW) == 0;
    bool merges = exists && S_ISDIR(old.st_mode) && S_ISDIR(status->st_mode);
    if (exists && !merges && remove_child(dir_fd, name, err) < 0)
        return error_code(err);

    if (libarchive.entry_hardlink(unpacking->entry))
        return make_hard_link(unpacking, dir_fd, err);
    if (S_ISREG(status->st_mode) && make_file(unpacking, dir_fd, err) < 0)
        return error_code(err);
    if (S_ISDIR(status->st_mode))
        r = merges ? 0 : mkdirat(dir_fd, name, 0700);
    else if (S_ISLNK(status->st_mode))
        r = symlinkat(target ? target : "", dir_fd, name);
    else if (S_ISFIFO(status->st_mode))
        r = mkfifoat(dir_fd, name, 0600);
    else if (!S_ISREG(status->st_mode))
        return 0;
    return r < 0 ? error_errno(err, "cannot create it") : set_attributes(dir_fd, name, status, err);
}

static bool is_dot_name(const char *name)
{
    return strcmp(name, ".") == 0 || strcmp(name, "..") == 0;
}

static int empty_dir(int dir_fd, struct error *err)
{
    struct dirent **children;
    int count = scandirat(dir_fd, ".", &children, NULL, NULL), r = 0;

    if (count < 0)
        return error_errno(err, "cannot list its directory");
    for (int i = 0; i < count; i++) {
        if (r == 0 && !is_dot_name(children[i]->d_name))
            r = remove_child(dir_fd, children[i]->d_name, err);
        free(children[i]);
    }
    free(children);
    return r;
}

static int apply_whiteout(const struct unpacking *unpacking, struct error *err)
{
    if (!text_starts_with(unpacking->name, WHITEOUT))
        return 0;
    const char *hidden = unpacking->name + strlen(WHITEOUT);
    if (!*hidden || is_dot_name(hidden))
        return error_set(err, EPERM, "it is a whiteout that points outside its directory");

    /* If a lower layer has a symlink here, this layer replaces it, so there is nothing to hide. */
    AUTO_CLOSE int dir_fd = open_dir(unpacking->root_fd, unpacking->dir, RESOLVE_NO_SYMLINKS);
    if (dir_fd < 0)
        return 0;
    return strcmp(unpacking->name, OPAQUE) == 0 ? empty_dir(dir_fd, err)
                                                : remove_child(dir_fd, hidden, err);
}

static int visit_entry(struct unpacking unpacking, const char *path, visit_function *visit,
                       struct error *err)
{
    AUTO_FREE char *clean = layer_clean_path(path);
    size_t depth = 0;

    if (!clean)
        return error_set(err, EPERM, "it points outside the image");
    for (const char *at = clean; *at; at++)
        depth += *at == '/';
    if (depth >= MAX_DEPTH)
        return error_set(err, E2BIG, "it is nested more than %d directories deep", MAX_DEPTH);
    split_path(clean, &unpacking.dir, &unpacking.name);
    return *unpacking.name ? visit(&unpacking, err) : 0;
}

static int visit_entries(struct unpacking unpacking, visit_function *visit, struct error *err)
{
    int64_t room_bytes = (int64_t)MAX_UNPACKED_GIB << 30;
    int r;

    /* ARCHIVE_WARN means that our locale cannot represent a name. Its bytes are kept. */
    while ((r = libarchive.read_next_header(unpacking.archive, &unpacking.entry)) == ARCHIVE_OK ||
           r == ARCHIVE_WARN) {
        const char *path = libarchive.entry_pathname(unpacking.entry);
        int64_t size_bytes = libarchive.entry_size(unpacking.entry);

        if (stop_requested())
            return error_set(err, ECANCELED, "interrupted");
        if (size_bytes < 0 || size_bytes > room_bytes)
            return error_set(err, EFBIG, "it unpacks to more than %d GiB", MAX_UNPACKED_GIB);
        room_bytes -= size_bytes;
        if (path && visit_entry(unpacking, path, visit, err) < 0)
            return error_wrap(err, "entry \"%.300s\"", path);
    }
    return r == ARCHIVE_EOF ? 0
                            : error_set(err, EINVAL, "the archive is damaged: %s",
                                        libarchive.error_string(unpacking.archive));
}

/* libarchive's own reader would wait for a stalled pipe forever. */
struct source {
    int fd;
    struct file_head *head;
    size_t head_left; /* how much of `head` libarchive has yet to get */
    int failure;      /* a negative errno */
    char chunk[CHUNK_BYTES];
};

static la_ssize_t read_source(struct archive *archive, void *data, const void **bytes)
{
    struct source *source = data;
    ssize_t got = (ssize_t)source->head_left;

    (void)archive;
    *bytes = got ? (void *)source->head->bytes : source->chunk;
    source->head_left = 0;
    if (!got)
        got = stop_requested() ? -ECANCELED : fd_read(source->fd, source->chunk, CHUNK_BYTES);
    if (got < 0)
        source->failure = (int)got;
    return got < 0 ? ARCHIVE_FATAL : got;
}

static int read_head(int fd, struct file_head *head)
{
    for (head->length = 0; head->length < sizeof(head->bytes);) {
        ssize_t got = fd_read(fd, head->bytes + head->length, sizeof(head->bytes) - head->length);

        if (got <= 0)
            return (int)got;
        head->length += (size_t)got;
    }
    return 0;
}

static int describe_read_failure(int code, struct error *err)
{
    return error_set(err, -code, "%s%s",
                     code == -ECANCELED ? "" : "cannot read it: ", fd_strerror(code));
}

/* Reads from `source`, or if that is NULL from the regular file `archive_fd`, where it can seek. */
static int read_archive(int archive_fd, struct source *source, int root_fd, visit_function *visit,
                        struct error *err)
{
    if (libarchive_load(err) < 0)
        return error_code(err);

    struct archive *archive = libarchive.read_new();
    libarchive.read_support_filter_gzip(archive);
    libarchive.read_support_filter_bzip2(archive);
    libarchive.read_support_filter_xz(archive);
    libarchive.read_support_filter_zstd(archive);
    libarchive.read_support_format_tar(archive);
    int opened = source ? libarchive.read_open(archive, source, NULL, read_source, NULL)
                        : libarchive.read_open_fd(archive, archive_fd, CHUNK_BYTES);
    int r = opened == ARCHIVE_OK
                ? visit_entries((struct unpacking){archive, .root_fd = root_fd}, visit, err)
                : error_set(err, EINVAL, "it is not a tar archive: %s",
                            libarchive.error_string(archive));
    libarchive.read_free(archive);
    return r;
}

int layer_extract(int archive_fd, int root_fd, struct file_head *head, struct error *err)
{
    int r = read_head(archive_fd, head);

    if (r < 0)
        return describe_read_failure(r, err);
    const char *kind = contents_foreign_kind(head);
    if (kind)
        return error_set(err, EINVAL, "it is %s, not a tar archive", kind);

    AUTO_FREE struct source *source = xcalloc(1, sizeof(*source));
    source->fd = archive_fd;
    source->head = head;
    source->head_left = head->length;
    r = read_archive(archive_fd, source, root_fd, extract_entry, err);
    return source->failure ? describe_read_failure(source->failure, err) : r;
}

int layer_apply(int archive_fd, int root_fd, struct error *err)
{
    /*
     * A whiteout hides only files of lower layers, even if it comes late in the tar. So apply all
     * whiteouts in a first pass, and extract in a second.
     */
    if (read_archive(archive_fd, NULL, root_fd, apply_whiteout, err) < 0)
        return error_code(err);
    lseek(archive_fd, 0, SEEK_SET);
    return read_archive(archive_fd, NULL, root_fd, extract_entry, err);
}
