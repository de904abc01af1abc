#include "result/output_dir.h"

#include <fcntl.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/file.h"

int output_dir_begin(struct output_dir *dir, const char *path, struct error *err)
{
    char name[JOURNAL_NAME_SIZE];
    struct error ignored;

    if (directory_make(path, 0777, err) < 0 || journal_choose_name(name, err) < 0)
        return error_code(err);
    AUTO_FREE char *as_dir = xasprintf("%s/", path);
    AUTO_FREE char *resolved = access(as_dir, W_OK | X_OK) == 0 ? realpath(path, NULL) : NULL;
    if (!resolved)
        return error_errno(err, "cannot write in %s", path);
    AUTO_FREE char *staging = xasprintf("%s/.%s", resolved, name);

    *dir = (struct output_dir){.path = xstrdup(path)};
    /* Failing to keep a journal is no reason to lose the result, so errors are ignored. */
    if (journal_open(&dir->journal, name, &ignored) == 0)
        journal_add_tree(&dir->journal, staging, &ignored);
    if (mkdir(staging, 0700) < 0)
        return error_errno(err, "cannot write in %s", path);
    dir->staging = xstrdup(staging);
    return 0;
}

static int make_parent(const char *path, struct error *err)
{
    AUTO_FREE char *parent = xstrndup(path, (size_t)(strrchr(path, '/') - path));

    return directory_make(parent, 0777, err);
}

int output_dir_create(struct output_dir *dir, const char *name, FILE **out, struct error *err)
{
    AUTO_FREE char *path = xasprintf("%s/%s", dir->staging, name);

    if (make_parent(path, err) < 0)
        return error_code(err);
    FILE *file = fopen(path, "wxe");
    if (!file)
        return error_errno(err, "cannot write %s/%s", dir->path, name);
    strings_add(&dir->names, name);
    *out = file;
    return 0;
}

int output_dir_close(struct output_dir *dir, FILE *out, struct error *err)
{
    int r = fflush(out) != 0 || ferror(out) ? error_errno(err, "cannot write in %s", dir->path) : 0;

    if (fclose(out) != 0 && r == 0)
        return error_errno(err, "cannot write in %s", dir->path);
    return r;
}

bool output_dir_adopt(struct output_dir *dir, const char *name)
{
    AUTO_FREE char *path = xasprintf("%s/%s", dir->staging, name);
    struct stat status;

    if (stat(path, &status) < 0 || status.st_size == 0)
        return false;
    strings_add(&dir->names, name);
    return true;
}

static bool any_name_taken(const struct output_dir *dir, int dir_fd)
{
    struct stat status;

    for (size_t i = 0; i < dir->names.count; i++)
        if (fstatat(dir_fd, dir->names.items[i], &status, AT_SYMLINK_NOFOLLOW) == 0 ||
            errno != ENOENT)
            return true;
    return false;
}

static int switch_to_subdir(struct output_dir *dir, struct error *err)
{
    for (unsigned number = 2;; number++) {
        AUTO_FREE char *path = xasprintf("%s/run-%u", dir->path, number);

        if (mkdir(path, 0777) == 0) {
            free(dir->path);
            dir->path = xstrdup(path);
            return 0;
        }
        if (errno != EEXIST)
            return error_errno(err, "cannot create %s", path);
    }
}

static int move_into_place(const struct output_dir *dir, const char *name, bool durable,
                           struct error *err)
{
    AUTO_FREE char *from = xasprintf("%s/%s", dir->staging, name);
    AUTO_FREE char *to = xasprintf("%s/%s", dir->path, name);
    AUTO_CLOSE int fd = durable ? open(from, O_RDONLY | O_CLOEXEC) : -1;

    if (make_parent(to, err) < 0)
        return error_code(err);
    if ((fd >= 0 && fsync(fd) < 0) || rename(from, to) < 0)
        return error_errno(err, "cannot write %s", to);
    return 0;
}

int output_dir_commit(struct output_dir *dir, bool replace, struct error *err)
{
    AUTO_CLOSE int fd = open(dir->path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);

    if (fd < 0)
        return error_errno(err, "cannot open %s", dir->path);
    /* Lock the directory, since two runs may finish at once. Ignore a failure to lock. */
    TEMP_FAILURE_RETRY(flock(fd, LOCK_EX));
    if (!replace && any_name_taken(dir, fd) && switch_to_subdir(dir, err) < 0)
        return error_code(err);
    for (size_t i = dir->names.count; i-- > 0;)
        if (move_into_place(dir, dir->names.items[i], i == 0, err) < 0)
            return error_code(err);
    return 0;
}

void output_dir_clear(struct output_dir *dir)
{
    struct error ignored;

    if (dir->staging)
        tree_remove(dir->staging, &ignored);
    journal_close(&dir->journal, &ignored);
    free(dir->path);
    free(dir->staging);
    strings_clear(&dir->names);
    *dir = (struct output_dir){0};
}
