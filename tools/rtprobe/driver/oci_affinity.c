/*
 * Keeps a container on its CPUs when we have no cpuset, as is usual without root. The container
 * would inherit the runtime's affinity, but runc 1.2.7 and crun 1.9.2 and later reset that.
 */
#include <dirent.h>

#include "driver/container.h"
#include "driver/oci.h"

static void pin_threads(pid_t pid, const cpu_set_t *cpus)
{
    AUTO_FREE char *path = xasprintf("/proc/%d/task", pid);
    DIR *threads = opendir(path);

    if (!threads)
        return;
    for (const struct dirent *entry; (entry = readdir(threads));)
        if (entry->d_name[0] != '.')
            sched_setaffinity((pid_t)strtol(entry->d_name, NULL, 10), sizeof(*cpus), cpus);
    closedir(threads);
}

void oci_keep_affinity(struct container *container, enum op op)
{
    const struct local *local = &((const struct oci_container *)container->data)->local;
    cpu_set_t actual;

    if (!local->pinned || local->has_cpuset)
        return;
    /* exec and run start their program at once, so we cannot pin it before it runs. */
    container->may_run_unpinned = op == OP_EXEC || op == OP_RUN;
    if (op != OP_CREATE || sched_getaffinity(container->pid, sizeof(actual), &actual) < 0 ||
        CPU_EQUAL(&actual, &local->cpus))
        return;
    pin_threads(container->pid, &local->cpus);
    target_note_affinity_reset(container->target);
}
