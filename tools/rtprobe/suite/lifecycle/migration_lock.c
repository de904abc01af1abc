#include "suite/lifecycle/migration_lock.h"

#include <fcntl.h>
#include <poll.h>
#include <unistd.h>

#include "common/cgroup_process.h"
#include "common/file.h"

#define PERIOD_MS 1

/* Moves rtprobe into the cgroup that it is already in, which takes the lock and changes nothing. */
static bool take_lock(int procs_fd)
{
    return write(procs_fd, "0", 1) == 1;
}

static void *take_until_cancelled(void *argument)
{
    const struct migration_lock *lock = argument;
    struct pollfd cancel = {lock->thread.cancel_fd, POLLIN};

    while (poll(&cancel, 1, PERIOD_MS) <= 0 && take_lock(lock->procs_fd))
        continue;
    return NULL;
}

static int open_own_procs(const struct cgroup_layout *layout, int *fd, struct error *err)
{
    AUTO_PROCESS_CGROUPS struct process_cgroups cgroups = {0};
    const char *controller = layout->mode == CGROUP_V2 ? "" : "pids";

    if (process_cgroups_read(0, &cgroups, err) < 0)
        return error_code(err);

    const char *listed = process_cgroups_path(&cgroups, controller);
    AUTO_FREE char *own = listed ? process_cgroups_mounted_path(layout, controller, listed) : NULL;
    if (!own)
        return error_set(err, ENOENT, "rtprobe's own cgroup is not mounted");

    AUTO_FREE char *path = cgroup_file_path(layout, "pids", own, "cgroup.procs");
    *fd = open(path, O_WRONLY | O_CLOEXEC);
    return *fd < 0 || !take_lock(*fd) ? error_errno(err, "cannot write to %s", path) : 0;
}

int migration_lock_keep_ready(struct migration_lock *lock, const struct cgroup_layout *layout,
                              struct error *err)
{
    *lock = (struct migration_lock){.procs_fd = -1};
    if (open_own_procs(layout, &lock->procs_fd, err) < 0 ||
        cancellable_thread_start(&lock->thread, take_until_cancelled, lock, err) < 0) {
        fd_close(&lock->procs_fd);
        return error_code(err);
    }
    return 0;
}

void migration_lock_release(struct migration_lock *lock)
{
    cancellable_thread_end(&lock->thread);
    fd_close(&lock->procs_fd);
}
