#include "result/output_dir.h"

#include <fcntl.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/file.h"

#define LOCK_TRIES 200
#define LOCK_PAUSE_US 10000

/* A file between output_dir_create() and output_dir_close(). Its text is in memory. */
struct open_file {
    struct draft draft;
    char *name;
    struct open_file *next;
};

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

int output_dir_add(struct output_dir *dir, const char *name, const void *bytes, size_t length,
                   struct error *err)
{
    AUTO_FREE char *path = xasprintf("%s/%s", dir->staging, name);

    /* The user knows the file by its final name. */
    if (make_parent(path, err) < 0 || file_save(path, bytes, length, err) < 0)
        return error_set(err, err->code, "cannot write %s/%s: %s", dir->path, name,
                         strerror(err->code));
    strings_add(&dir->names, name);
    return 0;
}

int output_dir_create(struct output_dir *dir, const char *name, FILE **out, struct error *err)
{
    if (strings_contain(&dir->names, name))
        return error_set(err, EEXIST, "cannot write %s/%s twice", dir->path, name);

    struct open_file *file = xcalloc(1, sizeof(*file));
    *file = (struct open_file){.name = xstrdup(name), .next = dir->open_files};
    dir->open_files = file;
    *out = draft_open(&file->draft);
    return 0;
}

static void remove_open_file(struct open_file **link)
{
    struct open_file *file = *link;

    *link = file->next;
    draft_clear(&file->draft);
    free(file->name);
    free(file);
}

int output_dir_close(struct output_dir *dir, FILE *out, struct error *err)
{
    struct open_file **link = &dir->open_files;

    while ((*link)->draft.out != out)
        link = &(*link)->next;

    const struct open_file *file = *link;
    int r = fflush(out) != 0 || ferror(out)
                ? error_errno(err, "cannot write %s/%s", dir->path, file->name)
                : output_dir_add(dir, file->name, file->draft.bytes, file->draft.length, err);
    remove_open_file(link);
    return r;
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

static int move_into_place(const struct output_dir *dir, const char *name, struct error *err)
{
    AUTO_FREE char *from = xasprintf("%s/%s", dir->staging, name);
    AUTO_FREE char *to = xasprintf("%s/%s", dir->path, name);

    if (make_parent(to, err) < 0)
        return error_code(err);
    if (rename(from, to) < 0)
        return error_errno(err, "cannot write %s", to);
    return 0;
}

int output_dir_commit(struct output_dir *dir, bool replace, struct error *err)
{
    AUTO_CLOSE int fd = open(dir->path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);

    if (fd < 0)
        return error_errno(err, "cannot open %s", dir->path);
    /* Two runs may finish at once. But the lock may be another program's, so give up on it soon. */
    for (int i = 0; i < LOCK_TRIES && flock(fd, LOCK_EX | LOCK_NB) < 0 && errno == EWOULDBLOCK; i++)
        usleep(LOCK_PAUSE_US);
    if (!replace && any_name_taken(dir, fd) && switch_to_subdir(dir, err) < 0)
        return error_code(err);

    int r = 0;
    for (size_t i = dir->names.count; i-- > 0;)
        if (move_into_place(dir, dir->names.items[i], err) < 0)
            r = error_code(err);
    if (r == 0 && dir->omission.code) {
        *err = dir->omission;
        return error_code(err);
    }
    return r;
}

void output_dir_clear(struct output_dir *dir)
{
    struct error ignored;

    while (dir->open_files)
        remove_open_file(&dir->open_files);
    if (dir->staging)
        tree_remove(dir->staging, &ignored);
    journal_close(&dir->journal, &ignored);
    free(dir->path);
    free(dir->staging);
    strings_clear(&dir->names);
    *dir = (struct output_dir){0};
}
