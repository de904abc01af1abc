#include "host/journal.h"

#include <dirent.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <inttypes.h>
#include <poll.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/file.h"

#define JOURNAL_LIMIT ((size_t)256 << 20)
#define LOCK_PAUSE_MS 10
#define LOCK_PAUSES 200

const char *journal_dir(void)
{
    const char *dir = getenv("RTPROBE_WORK_DIR");

    return dir && *dir ? dir : "/var/tmp";
}

int journal_choose_name(char name[JOURNAL_NAME_SIZE], struct error *err)
{
    uint64_t bits;

    if (getrandom(&bits, sizeof(bits), 0) < 0)
        return error_errno(err, "cannot choose a name for the run");
    snprintf(name, JOURNAL_NAME_SIZE, "rtprobe-%012" PRIx64, bits >> 16);
    return 0;
}

/* False if another process undid and deleted the journal between our open() and flock(). */
static bool is_linked(int fd)
{
    struct stat status;

    return fstat(fd, &status) == 0 && status.st_nlink == 1;
}

int journal_open(struct journal *journal, const char *run_name, struct error *err)
{
    AUTO_FREE char *path = xasprintf("%s/%s.journal", journal_dir(), run_name);
    int fd = -1;

    do {
        fd_close(&fd);
        fd = open(path, O_RDWR | O_APPEND | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
        if (fd < 0 || flock(fd, LOCK_EX) < 0) {
            fd_close(&fd);
            return error_errno(
                err, "cannot start a journal in %s (RTPROBE_WORK_DIR names another directory)",
                journal_dir());
        }
    } while (!is_linked(fd));
    fcntl(fd, F_SETLK, &(struct flock){.l_type = F_WRLCK}); /* see lock_if_abandoned() */
    *journal = (struct journal){fd, xstrdup(path)};
    return 0;
}

int journal_add(struct journal *journal, const struct journal_kind *kind, json_object *entry,
                struct error *err)
{
    json_set_text(entry, "kind", kind->name);
    AUTO_FREE char *line = xasprintf("%s\n", json_compact(entry));

    json_object_put(entry);
    if (fd_write_all(journal->fd, line, strlen(line)) < 0)
        return error_errno(err, "cannot write %s", journal->path);
    return 0;
}

static int undo_line(const char *line, struct error *err)
{
    AUTO_JSON json_object *entry = NULL;

    if (json_parse(line, strlen(line), &entry, err) < 0)
        return error_code(err);
    const char *name = json_get_text(entry, "kind");
    for (const struct journal_kind *const *kind = journal_kinds; name && *kind; kind++)
        if (strcmp((*kind)->name, name) == 0)
            return (*kind)->undo(entry, err);
    return error_set(err, EINVAL, "this version cannot undo an entry of kind \"%s\"",
                     name ? name : "");
}

/* Continues after a failure, to leave as little as possible behind. Returns the first failure. */
static int undo_all(const struct journal *journal, struct error *err)
{
    AUTO_FREE char *text = NULL;
    int result = 0;

    if (lseek(journal->fd, 0, SEEK_SET) < 0 ||
        fd_read_all(journal->fd, JOURNAL_LIMIT, &text, NULL) < 0)
        return error_set(err, EIO, "cannot read it");

    /* Text after the last newline is an unfinished entry, so its resource was never created. */
    for (char *end = strrchr(text, '\n'); end;) {
        struct error failure;

        *end = '\0';
        end = strrchr(text, '\n');
        if (undo_line(end ? end + 1 : text, &failure) < 0 && result == 0) {
            *err = failure;
            result = error_code(err);
        }
    }
    return result;
}

int journal_close(struct journal *journal, struct error *err)
{
    if (!journal->path)
        return 0;

    int r = undo_all(journal, err);
    if (r < 0)
        error_prefix(err, "cannot undo all of %s (rtprobe clean tries again)", journal->path);
    else
        unlink(journal->path);
    fd_close(&journal->fd);
    free(journal->path);
    journal->path = NULL;
    return r;
}

/* Anyone can put a file in the directory, so obey a journal only if no other user can write it. */
static bool is_ours(int fd)
{
    struct stat status;

    return fstat(fd, &status) == 0 && S_ISREG(status.st_mode) && status.st_uid == geteuid() &&
           (status.st_mode & 022) == 0;
}

/*
 * A child shares a run's flock() until it executes its program, and so may hold it for a moment
 * after the run was killed. No child inherits the run's record lock. So if that one is gone, the
 * other is worth waiting for.
 */
static bool lock_if_abandoned(int fd)
{
    for (unsigned pauses = 0; flock(fd, LOCK_EX | LOCK_NB) < 0; pauses++) {
        struct flock record = {.l_type = F_RDLCK};

        if (pauses == LOCK_PAUSES || fcntl(fd, F_OFD_GETLK, &record) < 0 ||
            record.l_type != F_UNLCK)
            return false;
        poll(NULL, 0, LOCK_PAUSE_MS);
    }
    return true;
}

static int recover_one(const char *name, size_t *recovered, size_t *alive, struct error *err)
{
    AUTO_FREE char *path = xasprintf("%s/%s", journal_dir(), name);
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);

    if (fd < 0 || !is_ours(fd))
        return 0;
    if (!lock_if_abandoned(fd)) {
        ++*alive;
        return 0;
    }
    if (!is_linked(fd))
        return 0;

    struct journal journal = {fd_take(&fd), xstrdup(path)};
    int r = journal_close(&journal, err);
    *recovered += r == 0;
    return r;
}

int journal_recover(size_t *recovered, size_t *alive, struct error *err)
{
    DIR *dir = opendir(journal_dir());
    int result = 0;

    *recovered = *alive = 0;
    if (!dir)
        return errno == ENOENT ? 0 : error_errno(err, "cannot open %s", journal_dir());
    for (const struct dirent *entry; (entry = readdir(dir));) {
        struct error failure;

        if (fnmatch("rtprobe-*.journal", entry->d_name, 0) == 0 &&
            recover_one(entry->d_name, recovered, alive, &failure) < 0) {
            *err = failure;
            result = error_code(err);
        }
    }
    closedir(dir);
    return result;
}
