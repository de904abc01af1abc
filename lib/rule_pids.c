/* The rules pid.host-namespace, pid.outside, pid.nested and pid.intruder. */
#include <inttypes.h>

#include "check_scan.h"
#include "scan.h"

static bool is_first_in_namespace(const struct container_state *container, size_t member)
{
    for (size_t i = member; i-- > 0;)
        if (container->members[i]->namespaces[NSI_PID] ==
            container->members[member]->namespaces[NSI_PID])
            return false;
    return true;
}

static void check_member(struct check_scan *scan, const struct container_state *container,
                         size_t member)
{
    const struct nsi_task *task = container->members[member];
    uint64_t inode = task->namespaces[NSI_PID], own = container->pid_namespace;
    int levels = nsip_levels_below(scan, inode, own);

    if (!inode || levels == 0)
        return;
    if (levels < 0)
        nsip_report(
            scan, container, NSI_RULE_PID_OUTSIDE, task, -1,
            "is in %s PID namespace, pid:[%" PRIu64 "]; the container's is pid:[%" PRIu64 "]",
            nsip_is_host_namespace(scan, NSI_PID, inode) ? "the host's" : "another", inode, own);
    else if (is_first_in_namespace(container, member))
        nsip_report(scan, container, NSI_RULE_PID_NESTED, task, -1,
                    "is in pid:[%" PRIu64 "], nested %d deep in the container's pid:[%" PRIu64 "]",
                    inode, levels, own);
}

enum other_owner {
    OTHER_OWNER_NONE,
    OTHER_OWNER_UNCERTAIN,
    OTHER_OWNER_CERTAIN
};

/*
 * A task is not an intruder if it is in the cgroups of another container whose PID namespace is the
 * same as this container's, or nested in it. The answer is uncertain if the other container has no
 * recorded cgroup, or if it is `untrusted` and this container is not.
 */
static enum other_owner find_other_owner(const struct check_scan *scan,
                                         const struct container_state *container,
                                         const struct nsi_task *task)
{
    enum other_owner best = OTHER_OWNER_NONE;

    for (size_t i = 0; i < scan->container_count; i++) {
        const struct container_state *other = &scan->containers[i];
        bool owns = scan->owners[task->index] == (ssize_t)i;

        if (other == container || !other->init ||
            nsip_levels_below(scan, other->pid_namespace, container->pid_namespace) < 0 ||
            nsip_levels_below(scan, task->namespaces[NSI_PID], other->pid_namespace) < 0 ||
            (other->cgroup_count ? nsip_outside_cgroup(other, task) != NULL : !owns))
            continue;
        if (other->cgroup_count && (!other->record.untrusted || container->record.untrusted))
            return OTHER_OWNER_CERTAIN;
        best = OTHER_OWNER_UNCERTAIN;
    }
    return best;
}

/* Whether a readable process is PID 1 of the container's namespace. */
static bool has_readable_pid_1(struct check_scan *scan, const struct container_state *container)
{
    const struct nsi_task *task;

    for (size_t i = 0; (task = nsi_snapshot_task(scan->snapshot, i)); i++)
        if (task->namespaces[NSI_PID] == container->pid_namespace &&
            nsi_snapshot_load(scan->snapshot, task, NSI_READ_STATUS, 0) == 0 &&
            task->ns_pid_count && task->ns_pids[task->ns_pid_count - 1] == 1)
            return true;
    return false;
}

/*
 * Whether the task descends from PID 1 of another namespace that is nested as deeply as the
 * container's. It is then in that namespace or below it, and so not in the container's.
 */
static bool descends_from_other_pid_1(struct check_scan *scan,
                                      const struct container_state *container,
                                      const struct nsi_task *task)
{
    size_t depth = container->init->ns_pid_count;

    /* Parents are read at different times and may form a loop, so limit the steps. */
    for (size_t left = scan->snapshot->task_count; task && depth && left; left--) {
        if (nsi_snapshot_load(scan->snapshot, task, NSI_READ_STATUS | NSI_READ_STAT, 0) < 0 ||
            task->ns_pid_count < depth)
            return false;
        if (task->ns_pids[depth - 1] == 1)
            return task->namespaces[NSI_PID] != container->pid_namespace &&
                   has_readable_pid_1(scan, container);
        task = nsi_snapshot_find_process(scan->snapshot,
                                         task->tid != task->pid ? task->pid : task->parent_pid);
    }
    return false;
}

/*
 * Whether a task whose namespaces are unreadable could be inside the container. Anyone may read
 * NSpid, and a task that is nested less deeply than init cannot be inside.
 */
static bool may_be_inside(struct check_scan *scan, const struct container_state *container,
                          const struct nsi_task *task)
{
    int r = nsi_snapshot_load(scan->snapshot, task, NSI_READ_STATUS | NSI_READ_STAT, 0);

    if (!nsip_succeeded(scan, r))
        return r == -EACCES;
    if (task->exiting)
        return false;
    nsip_succeeded(scan, nsi_snapshot_load(scan->snapshot, container->init, NSI_READ_STATUS, 0));
    if (task->ns_pid_count < container->init->ns_pid_count)
        return false;
    r = nsip_ask_if_visible(scan->snapshot->proc_fd, container->init->tid, task->tid);
    return r >= 0 ? r : !descends_from_other_pid_1(scan, container, task);
}

static void check_cgroups(struct check_scan *scan, const struct container_state *container,
                          const struct nsi_task *task)
{
    const struct nsi_cgroup *outside = nsip_outside_cgroup(container, task);

    if (!outside || !nsip_is_live(scan, task))
        return;
    enum other_owner other_owner = find_other_owner(scan, container, task);
    if (other_owner == OTHER_OWNER_UNCERTAIN)
        nsip_report(scan, container, NSI_RULE_UNKNOWN_CGROUP, task, -1,
                    "is in the container's PID namespace, and seems to belong to a container "
                    "with no trusted record of its cgroup");
    else if (other_owner == OTHER_OWNER_NONE)
        nsip_report(scan, container, NSI_RULE_PID_INTRUDER, task, -1, "%s: in %s%s%s",
                    task->pid == container->init->pid
                        ? "is the container's init, but has left its cgroups"
                        : "is in the container's PID namespace, but outside its cgroups",
                    outside->controllers, *outside->controllers ? ":" : "", outside->path);
}

static void find_intruders(struct check_scan *scan, const struct container_state *container)
{
    const struct nsi_task *task;
    uint64_t last_inode = 0;
    bool within = false, reported_denied = false;

    for (size_t i = 0; (task = nsi_snapshot_task(scan->snapshot, i)); i++) {
        if (task->namespaces[NSI_PID] != last_inode) {
            last_inode = task->namespaces[NSI_PID];
            within = nsip_levels_below(scan, last_inode, container->pid_namespace) >= 0;
        }
        if (within) {
            check_cgroups(scan, container, task);
        } else if (task->denied && !reported_denied &&
                   scan->owners[i] != (ssize_t)container->index &&
                   may_be_inside(scan, container, task)) {
            reported_denied = true;
            nsip_report(scan, container, NSI_RULE_UNKNOWN_PERMISSION, NULL, -1,
                        "no permission to see whether process %d is inside; run as root",
                        task->pid);
        }
    }
}

void nsip_check_pids(struct check_scan *scan, const struct container_state *container)
{
    bool on_host = nsip_is_host_namespace(scan, NSI_PID, container->pid_namespace);

    if (!on_host && container->cgroup_count)
        find_intruders(scan, container);
    /* The host sees only the sandbox's own processes, and the sandbox chooses their namespaces. */
    if (container->record.sandboxed)
        return;
    if (on_host)
        nsip_report(scan, container, NSI_RULE_PID_HOST_NAMESPACE, container->init, -1,
                    "is the container's init, and is in the host's PID namespace, pid:[%" PRIu64
                    "]",
                    container->pid_namespace);
    for (size_t i = 0; i < container->member_count; i++) {
        check_member(scan, container, i);
        if (on_host)
            check_cgroups(scan, container, container->members[i]);
    }
}
