#include "run/checkpoint.h"

#include <fcntl.h>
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

int checkpoint_save(struct checkpoint *checkpoint, struct result *result, struct error *err)
{
    int fd = -1;

    result_analyse(result);
    AUTO_JSON json_object *json = result_to_json(result);
    json_set_bool(json, "interrupted", true);
    const char *text = json_compact(json);

    if (file_save_locked(checkpoint->path, text, strlen(text), &fd, err) < 0) {
        checkpoint->has_failed = true;
        return error_code(err);
    }
    if (fd >= 0) { /* otherwise the file was written in place, and our lock on it still holds */
        fd_close(&checkpoint->fd);
        checkpoint->fd = fd;
    }
    checkpoint->holds_cells = true;
    return 0;
}

void checkpoint_close(struct checkpoint *checkpoint, bool keep)
{
    if (!checkpoint->path)
        return;
    if (!keep || !checkpoint->holds_cells)
        unlink(checkpoint->path);
    fd_close(&checkpoint->fd);
    free(checkpoint->path);
    checkpoint->path = NULL;
}
