#include "run/checkpoint.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/file.h"

#define OPEN_FLAGS (O_WRONLY | O_CREAT | O_NOFOLLOW | O_NONBLOCK)

int checkpoint_open(struct checkpoint *checkpoint, const char *path, struct error *err)
{
    AUTO_CLOSE int fd = open(path, OPEN_FLAGS | O_CLOEXEC, 0666);
    struct stat status;

    if (fd < 0)
        return error_errno(err, "cannot write %s", path);
    bool locked_by_other = flock(fd, LOCK_EX | LOCK_NB) < 0 && errno == EWOULDBLOCK;
    if (fstat(fd, &status) < 0)
        return error_errno(err, "cannot read %s", path);
    /* A link count of 0 means that another run has replaced the file since open(). */
    if (locked_by_other || status.st_nlink == 0)
        return error_set(err, EBUSY, "another run is writing %s", path);
    *checkpoint = (struct checkpoint){xstrdup(path), fd_take(&fd), status.st_size > 0};
    return 0;
}

static char *temporary_path(const struct checkpoint *checkpoint)
{
    return xasprintf("%s.part", checkpoint->path);
}

int checkpoint_save(struct checkpoint *checkpoint, struct result *result, struct error *err)
{
    AUTO_FREE char *temporary = temporary_path(checkpoint);

    result_analyse(result);
    AUTO_JSON json_object *json = result_to_json(result);
    json_set_bool(json, "interrupted", true);
    const char *text = json_compact(json);

    AUTO_CLOSE int fd = open(temporary, OPEN_FLAGS | O_TRUNC | O_CLOEXEC, 0666);
    if (fd >= 0) /* lock before the rename, so that the file at `path` is always locked */
        flock(fd, LOCK_EX | LOCK_NB);
    if (fd < 0 || fd_write_all(fd, text, strlen(text)) < 0 || fsync(fd) < 0 ||
        rename(temporary, checkpoint->path) < 0)
        return error_errno(err, "cannot write %s", checkpoint->path);
    fd_close(&checkpoint->fd);
    checkpoint->fd = fd_take(&fd);
    checkpoint->holds_cells = true;
    return 0;
}

void checkpoint_close(struct checkpoint *checkpoint, bool keep)
{
    if (!checkpoint->path)
        return;

    AUTO_FREE char *temporary = temporary_path(checkpoint);
    unlink(temporary);
    if (!keep || !checkpoint->holds_cells)
        unlink(checkpoint->path);
    fd_close(&checkpoint->fd);
    free(checkpoint->path);
    checkpoint->path = NULL;
}
