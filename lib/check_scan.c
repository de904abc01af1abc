/* One scan of a check: takes a snapshot, finds each container's members and applies the rules. */
#include "check_scan.h"

#include "scan.h"

static void check_container(struct check_scan *scan, const struct container_state *container)
{
    const struct nsi_container *record = &container->record;
    bool partial = nsi_snapshot_is_partial(scan->snapshot);

    if (partial)
        nsip_report(scan, container, NSI_RULE_UNKNOWN_HIDEPID, NULL, -1,
                    "procfs hides other users' processes (hidepid); run as root");
    if (record->sandboxed && (container->init || !record->init_pid))
        nsip_report(scan, container, NSI_RULE_UNKNOWN_SANDBOX, NULL, -1,
                    "the container runs in a sandbox that the host cannot see into");
    else if (!container->init && !partial)
        nsip_report(scan, container, NSI_RULE_UNKNOWN_STOPPED, NULL, -1,
                    "the container is not running");
    if (!container->init)
        return;

    if (!container->cgroup_count && !record->sandboxed)
        nsip_report(
            scan, container, NSI_RULE_UNKNOWN_CGROUP, NULL, -1,
            "the container has no recorded cgroup of its own, so intruders cannot be detected");
    for (size_t i = 0; i < container->member_count; i++) {
        if (container->members[i]->denied) {
            nsip_report(scan, container, NSI_RULE_UNKNOWN_PERMISSION, NULL, -1,
                        "no permission to read the namespaces of process %d; run as root",
                        container->members[i]->pid);
            break;
        }
    }
    if (container->init->denied)
        return;
    if (!scan->hosts[0] && !scan->hosts[1])
        nsip_report(scan, container, NSI_RULE_UNKNOWN_PERMISSION, NULL, -1,
                    "no permission to read the host's namespaces; run as root");

    nsip_check_pids(scan, container);
    if (!record->sandboxed) {
        nsip_check_namespaces(scan, container);
        if (!container->roots_are_inside)
            nsip_check_roots(scan, container);
    }
}

static int prepare_rules(size_t index, void *context)
{
    struct check_scan *scan = context;
    struct container_state *container = &scan->containers[index];

    if (container->record.context_only || container->record.sandboxed || !container->init ||
        container->init->denied)
        return 0;
    container->shared_kinds = nsip_find_shared_kinds(scan, container);
    container->roots_are_inside = nsip_roots_are_plainly_inside(scan, container);
    return 0;
}

static int copy_records(struct check_scan *scan, const struct nsi_container *const *containers,
                        size_t count)
{
    int r = (scan->containers = calloc(count + 1, sizeof(*scan->containers))) ? 0 : -ENOMEM;

    for (; r == 0 && scan->container_count < count; scan->container_count++) {
        struct container_state *container = &scan->containers[scan->container_count];

        *container = (struct container_state){NSI_CONTAINER_INIT, scan->container_count};
        r = nsip_copy_sized(&container->record, sizeof(container->record),
                            containers[container->index]);
    }
    return r;
}

static int take_snapshot(struct check_scan *scan)
{
    struct nsi_query query = NSI_QUERY_INIT;
    unsigned created_kinds = 0; /* ns.mismatch needs these namespaces of every process */

    query.proc_root = scan->options.proc_root;
    query.failure = scan->options.failure;
    query.max_threads = scan->options.max_threads;
    query.fields = NSI_READ_THREADS | NSI_READ_CGROUPS | NSI_READ_RELATIONS;
    query.kinds = NSI_KIND_BIT(NSI_PID);
    for (size_t i = 0; i < scan->container_count; i++)
        if (!scan->containers[i].record.context_only)
            created_kinds |= scan->containers[i].record.created_kinds & NSI_ALL_KINDS;
    int r = nsip_snapshot_take(&query, created_kinds, &scan->snapshot);
    if (r < 0)
        return r;
    scan->owners = calloc(scan->snapshot->task_count + 1, sizeof(*scan->owners));
    return scan->owners ? 0 : -ENOMEM;
}

int nsip_check_scan_take(struct check_scan *scan, const struct nsi_container *const *containers,
                         size_t count, const struct nsi_check_options *options)
{
    *scan = (struct check_scan){*options};
    int r = copy_records(scan, containers, count);

    if (r == 0)
        r = take_snapshot(scan);
    /* After the snapshot: if init is still alive now, its PID was not reused during the scan. */
    for (size_t i = 0; r == 0 && i < count; i++) {
        struct nsi_container *record = &scan->containers[i].record;

        if (record->init_pidfd >= 0)
            r = nsip_pid_of_pidfd(scan->snapshot->proc_fd, record->init_pidfd, &record->init_pid);
    }
    if (r < 0)
        return r;

    nsip_find_members(scan);
    nsi_for_each(count, CONTAINERS_PER_THREAD, scan->options.max_threads, prepare_rules, scan);
    for (size_t i = 0; i < count; i++)
        if (!scan->containers[i].record.context_only)
            check_container(scan, &scan->containers[i]);
    return scan->failure;
}

void nsip_check_scan_clear(struct check_scan *scan)
{
    for (size_t i = 0; i < scan->container_count; i++) {
        free(scan->containers[i].cgroups);
        free(scan->containers[i].members);
    }
    for (size_t i = 0; i < scan->finding_count; i++)
        free((char *)scan->findings[i].evidence);
    free(scan->findings);
    free(scan->containers);
    free(scan->owners);
    nsi_snapshot_free(scan->holders);
    nsi_snapshot_free(scan->snapshot);
    *scan = (struct check_scan){0};
}
