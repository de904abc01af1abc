/* Finds the cgroups of a process whose main thread has exited. */
#include <fcntl.h>

#include "resolver.h"

bool nsip_may_hide_cgroups(const struct nsi_task *task)
{
    bool has_v1 = false;

    for (size_t i = 0; i < task->cgroup_count; i++) {
        if (!*task->cgroups[i].controllers)
            continue;
        if (strcmp(task->cgroups[i].path, "/") != 0)
            return false;
        has_v1 = true;
    }
    return has_v1;
}

static int read_if_live(struct task_dir dir, struct nsi_task *live)
{
    nsip_task_clear(live);
    *live = (struct nsi_task){0};
    int r = nsip_task_read(dir, live, NSI_READ_CGROUPS | NSI_READ_STAT, 0);

    return r == 0 && live->exiting ? -ESRCH : r;
}

int nsip_read_live_cgroups(const struct nsi_resolver *resolver, pid_t pid, struct nsi_task *live)
{
    SCOPED_DIR struct task_dir process = {nsip_task_dir_open(resolver->proc_fd, pid, pid),
                                          .is_fixture = resolver->is_fixture};
    SCOPED_MEMORY int *tids = NULL;
    size_t count = 0;
    int r = process.fd < 0 ? process.fd : read_if_live(process, live);

    if (r != -ESRCH || process.fd < 0)
        return r;
    SCOPED_FD int list_fd = openat(process.fd, "task", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if ((r = list_fd < 0 ? nsip_errno() : nsip_list_numbers(list_fd, &tids, &count)) < 0)
        return r;
    for (size_t i = 0; i < count; i++) {
        SCOPED_DIR struct task_dir thread = {nsip_task_dir_open(list_fd, tids[i], tids[i]),
                                             .is_fixture = resolver->is_fixture};

        if ((r = thread.fd < 0 ? thread.fd : read_if_live(thread, live)) != -ESRCH)
            return r;
    }
    return -ESRCH;
}
