/*
 * Finds the cgroup that a runtime really gave a container. A runtime may ignore cgroupsPath, or
 * hand the container to systemd, which chooses a cgroup of its own.
 */
#include <string.h>
#include <unistd.h>

#include "common/cgroup_process.h"
#include "driver/oci.h"
#include "util/text.h"

/* We are a subreaper, so every process that a runtime starts remains our descendant. */
static bool is_our_descendant(pid_t pid)
{
    while (pid > 1 && pid != getpid())
        pid = process_parent(pid);
    return pid == getpid();
}

static bool holds_only_our_processes(const struct cgroup_layout *layout, const char *cgroup)
{
    AUTO_PIDS struct pids pids = {0};

    for (size_t i = 0; i < layout->count; i++)
        cgroup_list_pids(layout, layout->hierarchies[i], cgroup, &pids);
    for (size_t i = 0; i < pids.count; i++) {
        pid_t pid = pids.items[i];

        /*
         * A PID of 0 stands for a process in another PID namespace. A process that has just exited
         * is ignored.
         */
        if (pid == 0 || (!is_our_descendant(pid) && process_start_ticks(pid)))
            return false;
    }
    return true;
}

/* The cgroup that is named after the container. Init may be in a cgroup below that one. */
static char *find_own(const struct container *container, const struct process_cgroups *cgroups)
{
    char *own = process_cgroups_find_own(cgroups, container->layout, container->id);

    if (own)
        *strchrnul(strstr(own, container->id), '/') = '\0';
    return own;
}

static int locate(struct container *container, struct error *err)
{
    struct oci_container *oci = container->data;
    const char *ours = container->bill.ours;
    AUTO_PROCESS_CGROUPS struct process_cgroups cgroups = {0};
    struct error ignored;

    if (!ours)
        return 0;
    process_cgroups_read(container->pid, &cgroups, &ignored);
    AUTO_FREE char *own = find_own(container, &cgroups);

    if (process_cgroups_counted_in(&cgroups, container->layout, ours)) {
        oci->runtime->seen_inside = true;
        container->cgroup = own ? xstrdup(own) : NULL;
        return 0;
    }
    oci->runtime->seen_outside = true;

    /*
     * The container's ID is random and new, so a cgroup with that name was made for this container.
     * Any other cgroup may have earlier usage or other members, so we neither read its counters nor
     * kill its processes.
     */
    if (!own || !holds_only_our_processes(container->layout, own)) {
        container->bill.unknown_why = "the runtime put the container outside our cgroup, in one "
                                      "that may count other processes too";
        return 0;
    }
    container->cgroup = xstrdup(own);
    container->bill.outside = xstrdup(own);
    return journal_add_cgroup(oci->local.journal, own, err);
}

int oci_locate(struct container *container, struct error *err)
{
    if (locate(container, err) < 0)
        return error_code(err);
    /* A runtime that ignores the flag takes "SLICE:PREFIX:ID" for the name of a directory. */
    if (container->uses_systemd &&
        !(container->cgroup && text_ends_with(container->cgroup, ".scope")))
        return error_set(err, EIO,
                         "it exited with 0, but the container is in no scope of its own, so it "
                         "did not use systemd's cgroup driver");
    return 0;
}

/*
 * `run` gives us no PID whose cgroup we could look up. So assume that the runtime placed this
 * container as it did earlier ones, or else tell from the cgroups' CPU counters.
 */
void oci_locate_after_run(struct container *container)
{
    const struct oci_container *oci = container->data;

    if (!container->bill.ours)
        return;
    if (oci->runtime->seen_outside)
        container->bill.unknown_why =
            "the runtime puts containers outside our cgroup, and `run` does not say where";
    else if (!oci->runtime->seen_inside && !container_cgroups_were_used(&oci->local.cgroups))
        container->bill.unknown_why =
            "nothing shows that `run` put the container in the cgroup that we asked for";
}
