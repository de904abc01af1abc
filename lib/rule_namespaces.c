/*
 * The rule ns.mismatch, which has two cases. In one, init is not in a namespace that it was
 * configured to have. In the other, a process of the container is in a different namespace from
 * init, and shares that namespace with something outside the container.
 */
#include <inttypes.h>
#include <stdio.h>

#include "check_scan.h"

static bool take_holders(struct check_scan *scan)
{
    struct nsi_query query = NSI_QUERY_INIT;

    query.proc_root = scan->options.proc_root;
    query.failure = scan->options.failure;
    query.max_threads = scan->options.max_threads;
    query.fields = NSI_READ_THREADS | NSI_READ_DESCRIPTORS | NSI_READ_BIND_MOUNTS;
    query.kinds = NSI_ALL_KINDS;
    return scan->holders || nsip_succeeded(scan, nsi_snapshot_take(&query, &scan->holders));
}

/*
 * Whether a live process is outside the container. `later` comes from `scan->holders`, which was
 * taken after the main snapshot. Returns false for a process that started between the two
 * snapshots.
 */
static bool is_outsider(struct check_scan *scan, const struct container_state *container,
                        const struct nsi_task *later)
{
    const struct nsi_task *task = nsi_snapshot_find_process(scan->snapshot, later->pid);

    for (; task && task->pid == later->pid;
         task = nsi_snapshot_task(scan->snapshot, task->index + 1))
        if (nsip_is_inside(scan, container, task))
            return false;
    task = nsi_snapshot_find_process(scan->snapshot, later->pid);
    return task &&
           nsip_succeeded(scan, nsi_snapshot_load(scan->holders, later, NSI_READ_STAT, 0)) &&
           !later->exiting;
}

/* Whether something outside the container holds a namespace, and a description of that holder. */
struct outside_hold {
    uint64_t inode;
    enum {
        HELD_INSIDE,
        HELD_OUTSIDE,
        HELD_UNKNOWN /* a process that cannot be read may hold it */
    } where;
    char by[320];
};

static void find_hold(struct check_scan *scan, const struct container_state *container,
                      enum nsi_kind kind, uint64_t inode, struct outside_hold *hold)
{
    const struct nsi_task *task;

    *hold = (struct outside_hold){inode, HELD_INSIDE};
    if (nsip_is_host_namespace(scan, kind, inode)) {
        *hold = (struct outside_hold){inode, HELD_OUTSIDE, "the host"};
        return;
    }
    if (!take_holders(scan))
        return;
    for (size_t i = 0; (task = nsi_snapshot_task(scan->holders, i)); i++) {
        if (task->namespaces[kind] == inode && is_outsider(scan, container, task)) {
            hold->where = HELD_OUTSIDE;
            snprintf(hold->by, sizeof(hold->by), "process %d", task->pid);
            return;
        }
        /*
         * Even root may be unable to read PID 1, so that does not make the answer unknown. The
         * calling process stands in for the host instead.
         */
        if (task->denied && task->pid != 1)
            hold->where = HELD_UNKNOWN;
    }
    const struct nsi_namespace *ns = nsi_snapshot_find_namespace(scan->holders, inode);
    const struct nsi_holder *at = ns ? ns->holders : NULL;
    while (at && !is_outsider(scan, container, at->task))
        at = at->next;
    if (!at)
        return;
    hold->where = HELD_OUTSIDE;
    if (at->path)
        snprintf(hold->by, sizeof(hold->by), "the mount %s", at->path);
    else
        snprintf(hold->by, sizeof(hold->by), "%s of process %d",
                 at->fd >= 0 ? "a descriptor" : "a thread", at->task->pid);
}

static void check_members(struct check_scan *scan, const struct container_state *container,
                          enum nsi_kind kind)
{
    const char *name = nsi_kind_name(kind);
    uint64_t own = container->init->namespaces[kind];
    struct outside_hold hold = {0};

    for (size_t i = 0; i < container->member_count; i++) {
        const struct nsi_task *task = container->members[i];
        uint64_t inode = task->namespaces[kind];

        if (!inode || inode == own)
            continue;
        if (inode != hold.inode)
            find_hold(scan, container, kind, inode, &hold);
        if (hold.where == HELD_OUTSIDE)
            nsip_report(scan, container, NSI_RULE_NS_MISMATCH, task, kind,
                        "is in %s:[%" PRIu64 "], which %s holds too; init is in %s:[%" PRIu64 "]",
                        name, inode, hold.by, name, own);
        else if (hold.where == HELD_UNKNOWN)
            nsip_report(scan, container, NSI_RULE_UNKNOWN_PERMISSION, task, -1,
                        "is in %s:[%" PRIu64 "], unlike init; run as root to see who shares it",
                        name, inode);
    }
}

/*
 * Finds another container whose init is in the same namespace as this container's init, although it
 * was configured to have a new namespace.
 */
static const struct container_state *find_container_sharing(const struct check_scan *scan,
                                                            const struct container_state *container,
                                                            enum nsi_kind kind)
{
    for (size_t i = 0; i < scan->container_count; i++) {
        const struct container_state *other = &scan->containers[i];

        if (other->init && other->init->pid != container->init->pid &&
            (!other->record.untrusted || container->record.untrusted) &&
            (other->record.created_kinds & NSI_KIND_BIT(kind)) &&
            other->init->namespaces[kind] == container->init->namespaces[kind])
            return other;
    }
    return NULL;
}

unsigned nsip_find_shared_kinds(const struct check_scan *scan,
                                const struct container_state *container)
{
    const struct nsi_task *task;
    unsigned kinds = 0;

    for (size_t i = 0; (task = nsi_snapshot_task(scan->snapshot, i)); i++) {
        if (task->pid != task->tid || scan->owners[i] == (ssize_t)container->index)
            continue;
        for (int kind = 0; kind < NSI_KIND_COUNT; kind++)
            if (task->namespaces[kind] == container->init->namespaces[kind])
                kinds |= NSI_KIND_BIT(kind);
    }
    return kinds;
}

/*
 * Finds a process outside the container that is in init's namespace and started before init. A
 * process that joins a new namespace on purpose, such as nsenter or slirp4netns, starts after init.
 */
static const struct nsi_task *find_older_outsider(struct check_scan *scan,
                                                  const struct container_state *container,
                                                  enum nsi_kind kind)
{
    const struct nsi_task *init = nsi_snapshot_find_process(scan->snapshot, container->init->pid);
    const struct nsi_task *task;

    if (!(container->shared_kinds & NSI_KIND_BIT(kind)))
        return NULL;
    for (size_t i = 0; (task = nsi_snapshot_task(scan->snapshot, i)); i++)
        if (task->pid == task->tid && task->namespaces[kind] == container->init->namespaces[kind] &&
            !nsip_is_inside(scan, container, task) && nsip_is_live(scan, task) &&
            task->start_ticks < init->start_ticks)
            return task;
    return NULL;
}

static void check_init(struct check_scan *scan, const struct container_state *container,
                       enum nsi_kind kind)
{
    const struct nsi_task *init = container->init;
    const char *name = nsi_kind_name(kind);
    uint64_t inode = init->namespaces[kind], joined = container->record.joined[kind];
    bool created = container->record.created_kinds & NSI_KIND_BIT(kind);
    const struct container_state *sharer =
        created ? find_container_sharing(scan, container, kind) : NULL;
    const struct nsi_task *older = created ? find_older_outsider(scan, container, kind) : NULL;

    if ((created || kind == NSI_MNT) && nsip_is_host_namespace(scan, kind, inode))
        nsip_report(scan, container, NSI_RULE_NS_MISMATCH, init, kind,
                    "is the container's init, and is in the host's %s:[%" PRIu64 "]%s", name, inode,
                    created ? " though it is configured to have its own" : "");
    else if (joined && joined != inode)
        nsip_report(scan, container, NSI_RULE_NS_MISMATCH, init, kind,
                    "is the container's init, and is in %s:[%" PRIu64
                    "] though it is configured to join %s:[%" PRIu64 "]",
                    name, inode, name, joined);
    else if (sharer)
        nsip_report(scan, container, NSI_RULE_NS_MISMATCH, init, kind,
                    "shares %s:[%" PRIu64 "] with process %d, the init of another container, "
                    "though each is configured to have its own",
                    name, inode, sharer->init->pid);
    else if (older)
        nsip_report(scan, container, NSI_RULE_NS_MISMATCH, init, kind,
                    "is the container's init, and shares %s:[%" PRIu64 "] with process %d, which "
                    "is older and outside the container, though init is configured to have its own",
                    name, inode, older->pid);
}

void nsip_check_namespaces(struct check_scan *scan, const struct container_state *container)
{
    for (int kind = 0; kind < NSI_KIND_COUNT; kind++) {
        if (kind == NSI_PID || !container->init->namespaces[kind])
            continue;
        check_init(scan, container, kind);
        check_members(scan, container, kind);
    }
}
