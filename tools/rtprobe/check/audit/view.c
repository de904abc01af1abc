/* Collects the distinct root directories of a container's threads, and the mounts below each. */
#include <fcntl.h>
#include <pthread.h>
#include <sched.h>

#include "check/audit/audit.h"
#include "common/file.h"

struct visit {
    struct container_audit *audit;
    const struct nsi_task *task;
    int mount_ns_fd, result;
};

static bool is_known(const struct container_audit *audit, const struct statx *root)
{
    for (size_t i = 0; i < audit->view_count; i++)
        if (file_is_same(&audit->views[i].root, root))
            return true;
    return false;
}

/*
 * Adds a view of the task's root directory, unless that directory already has a view. `task_fd` is
 * the task's directory in /proc.
 */
static int append(struct container_audit *audit, const struct nsi_task *task, int task_fd)
{
    struct view view = {task};
    AUTO_CLOSE int root_fd = openat(task_fd, "root", O_PATH | O_DIRECTORY | O_CLOEXEC);
    int r = root_fd < 0 ? -errno : file_identify(root_fd, "", 0, &view.root);

    if (r < 0 || is_known(audit, &view.root))
        return r;
    r = audit->view_count == MAX_VIEWS ? -E2BIG : nsi_mounts_read(task_fd, &view.mounts);
    if (r < 0)
        return r;
    view.root_fd = fd_take(&root_fd);
    *ARRAY_APPEND(audit->views, audit->view_count) = view;
    return 0;
}

/*
 * Runs in its own thread, because joining a mount namespace replaces the root directory. It opens
 * no path in that namespace.
 */
static void *visit_namespace(void *data)
{
    struct visit *visit = data;
    AUTO_CLOSE int self_fd = open("/proc/thread-self", O_PATH | O_DIRECTORY | O_CLOEXEC);

    if (self_fd < 0 || unshare(CLONE_FS) < 0 || setns(visit->mount_ns_fd, CLONE_NEWNS) < 0)
        visit->result = -EPERM;
    else
        visit->result = append(visit->audit, visit->task, self_fd);
    return NULL;
}

static int append_whole_namespace(struct container_audit *audit, const struct nsi_task *task,
                                  int task_fd)
{
    AUTO_CLOSE int mount_ns_fd = openat(task_fd, "ns/mnt", O_RDONLY | O_CLOEXEC);
    struct visit visit = {audit, task, mount_ns_fd};
    pthread_t thread;

    if (mount_ns_fd < 0)
        return -errno;
    int r = pthread_create(&thread, NULL, visit_namespace, &visit);
    if (r)
        return -r;
    pthread_join(thread, NULL);
    return visit.result;
}

/*
 * After a chroot, mountinfo omits the mounts outside the new root, but the container still has
 * them.
 */
static int add_view_outside_chroot(struct container_audit *audit, const struct nsi_task *task,
                                   int task_fd, const struct statx *root)
{
    struct statx above;
    int r = file_identify(task_fd, "root/..", 0, &above);

    if (r == 0 && (file_is_same(root, &above) || is_known(audit, &above)))
        return 0;
    return append_whole_namespace(audit, task, task_fd);
}

void audit_add_views(struct container_audit *audit, const struct nsi_task *task)
{
    AUTO_CLOSE int task_fd = audit_open_task(audit, task);
    struct statx root;
    int r = task_fd < 0 ? task_fd : file_identify(task_fd, "root", 0, &root);

    if (r == 0 && !is_known(audit, &root)) {
        audit_note_task_error(audit, task, add_view_outside_chroot(audit, task, task_fd, &root),
                              "the mounts outside a chroot");
        r = append(audit, task, task_fd);
    }
    audit_note_task_error(audit, task, r, "its mounts");
}
