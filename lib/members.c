/*
 * Decides which container each task belongs to: by cgroup, else by ancestry, else by PID namespace.
 */
#include <string.h>

#include "check_scan.h"
#include "scan.h"

#define UNDECIDED ((ssize_t)-2)
#define AS_PREVIOUS ((ssize_t)-3)
#define COMPARISONS_PER_THREAD 20000 /* of a task with a container */
#define HASHED_BYTES 16
/* The kernel's initial namespaces have inode numbers below this, and all others at or above it. */
#define FIRST_DYNAMIC_INODE 0xF0000000U

bool nsip_succeeded(struct check_scan *scan, int r)
{
    if (nsip_is_fatal(r) && !scan->failure)
        scan->failure = r;
    return r >= 0;
}

bool nsip_is_live(struct check_scan *scan, const struct nsi_task *task)
{
    return nsip_succeeded(scan, nsi_snapshot_load(scan->snapshot, task, NSI_READ_STAT, 0)) &&
           !task->exiting && !task->kernel_thread;
}

static const struct nsi_task *parent_of(struct check_scan *scan, const struct nsi_task *task)
{
    if (!nsip_succeeded(scan, nsi_snapshot_load(scan->snapshot, task, NSI_READ_STAT, 0)))
        return NULL;
    return nsi_snapshot_find_process(scan->snapshot, task->parent_pid);
}

bool nsip_is_host_namespace(const struct check_scan *scan, enum nsi_kind kind, uint64_t inode)
{
    for (size_t i = 0; i < 2; i++)
        if (inode && scan->hosts[i] && scan->hosts[i]->namespaces[kind] == inode)
            return true;
    return inode && inode < FIRST_DYNAMIC_INODE;
}

int nsip_levels_below(const struct check_scan *scan, uint64_t inner, uint64_t outer)
{
    const struct nsi_namespace *at = nsi_snapshot_find_namespace(scan->snapshot, inner);

    for (int levels = 0; at; at = at->parent, levels++)
        if (at->inode == outer)
            return levels;
    return -1;
}

const struct nsi_cgroup *nsip_cgroup_of(const struct nsi_task *task, const char *controllers)
{
    for (size_t i = 0; i < task->cgroup_count; i++)
        if (strcmp(task->cgroups[i].controllers, controllers) == 0)
            return &task->cgroups[i];
    return NULL;
}

const struct nsi_cgroup *nsip_outside_cgroup(const struct container_state *container,
                                             const struct nsi_task *task)
{
    for (size_t i = 0; i < container->cgroup_count; i++) {
        const struct nsi_cgroup *own = &container->cgroups[i];
        const struct nsi_cgroup *line = nsip_cgroup_of(task, own->controllers);

        /*
         * If the container has a cgroup in a v1 hierarchy with a controller, ignore the hierarchies
         * without one, such as name=systemd. Not every runtime moves its processes in those.
         */
        if (line && (nsip_names_controller(own->controllers) || !container->has_controllers) &&
            !nsip_path_is_within(line->path, own->path))
            return line;
    }
    return NULL;
}

/* The length of the longest of the container's cgroup paths that contains the task, or 0. */
static size_t cgroup_match(const struct container_state *container, const struct nsi_task *task)
{
    size_t longest = 0;

    for (size_t i = 0; i < container->cgroup_count; i++) {
        const struct nsi_cgroup *own = &container->cgroups[i];
        /*
         * A container's cgroups are usually listed in the kernel's order, so try the same index
         * first.
         */
        const struct nsi_cgroup *line =
            i < task->cgroup_count && strcmp(task->cgroups[i].controllers, own->controllers) == 0
                ? &task->cgroups[i]
                : nsip_cgroup_of(task, own->controllers);

        if (line && nsip_path_is_within(line->path, own->path) && strlen(own->path) > longest)
            longest = strlen(own->path);
    }
    return longest;
}

/* Hashes one part of a path to one bit. The ends of names differ most, so only those are read. */
static uint64_t name_bit(const char *name, size_t length)
{
    unsigned hash = 0;

    for (size_t i = length > HASHED_BYTES ? length - HASHED_BYTES : 0; i < length; i++)
        hash = hash * 31 + (unsigned char)name[i];
    return UINT64_C(1) << hash % 61;
}

/* A task can be in a container's cgroup only if this has one of the container's `name_bits`. */
static uint64_t task_name_bits(const struct nsi_task *task)
{
    uint64_t bits = 0;

    for (size_t i = 0; i < task->cgroup_count; i++) {
        for (const char *name = task->cgroups[i].path, *end = name; *end; name = end + 1) {
            end = strchrnul(name, '/');
            bits |= name_bit(name, (size_t)(end - name));
        }
    }
    return bits;
}

static void add_cgroup(struct check_scan *scan, struct container_state *container,
                       struct nsi_cgroup cgroup)
{
    if (strcmp(cgroup.path, "/") == 0 ||
        !nsip_succeeded(scan,
                        nsip_grow(&container->cgroups, container->cgroup_count, sizeof(cgroup))))
        return;
    container->cgroups[container->cgroup_count++] = cgroup;
    container->name_bits |= name_bit(basename(cgroup.path), strlen(basename(cgroup.path)));
    container->has_controllers |= nsip_names_controller(cgroup.controllers);
}

static void find_cgroups(struct check_scan *scan, struct container_state *container)
{
    const struct nsi_task *init = container->init;

    for (size_t i = 0; i < container->record.cgroup_count; i++) {
        struct nsi_cgroup recorded = container->record.cgroups[i];

        if (recorded.controllers) {
            add_cgroup(scan, container, recorded);
            continue;
        }
        for (size_t j = 0; j < init->cgroup_count; j++)
            if (nsip_path_is_within(init->cgroups[j].path, recorded.path))
                add_cgroup(scan, container,
                           (struct nsi_cgroup){init->cgroups[j].controllers, recorded.path});
    }
}

static const struct nsi_task *live_thread(struct check_scan *scan, const struct nsi_task *process)
{
    const struct nsi_task *task = process;

    for (; task && task->pid == process->pid;
         task = nsi_snapshot_task(scan->snapshot, task->index + 1))
        if (nsip_is_live(scan, task))
            return task;
    return NULL;
}

static void find_init(struct check_scan *scan, struct container_state *container)
{
    const struct nsi_task *process =
        nsi_snapshot_find_process(scan->snapshot, container->record.init_pid);
    const struct nsi_task *init = live_thread(scan, process);
    uint64_t start_ticks = container->record.init_start_ticks;

    if (!init || (start_ticks && start_ticks != process->start_ticks))
        return;
    nsip_succeeded(scan, nsi_snapshot_load(scan->snapshot, init, 0, NSI_ALL_KINDS));
    if (!init->denied && !init->namespaces[NSI_MNT])
        return;
    container->init = init;
    container->pid_namespace = init->namespaces[NSI_PID];
    find_cgroups(scan, container);
}

/*
 * Returns the index of the container whose cgroup contains the task, or NO_OWNER. If several do,
 * prefers one that is not `untrusted`, then the one with the deepest cgroup, then the one whose PID
 * namespace is nearest to the task's.
 */
static ssize_t owner_by_cgroup(const struct check_scan *scan, const struct nsi_task *task)
{
    ssize_t owner = NO_OWNER;
    uint64_t best = 0, name_bits = task_name_bits(task);

    for (size_t i = 0; i < scan->container_count; i++) {
        const struct container_state *container = &scan->containers[i];
        uint64_t length = container->name_bits & name_bits ? cgroup_match(container, task) : 0;

        if (!length)
            continue;
        int levels = nsip_levels_below(scan, task->namespaces[NSI_PID], container->pid_namespace);
        uint64_t rank = (uint64_t)!container->record.untrusted << 48 | length << 8 |
                        (levels < 0 ? 0 : 255U - (unsigned)levels);
        if (rank > best) {
            best = rank;
            owner = (ssize_t)i;
        }
    }
    return owner;
}

/*
 * Consecutive tasks often match in both. They then belong to the same container, which saves a
 * search.
 */
static bool has_same_cgroups_and_pid_namespace(const struct nsi_task *a, const struct nsi_task *b)
{
    return a->namespaces[NSI_PID] == b->namespaces[NSI_PID] && nsip_same_cgroups(a, b);
}

/*
 * A descendant of a container's init is always in init's PID namespace or below it. That rules out
 * most tasks without reading their ancestors.
 */
static bool may_descend(const struct check_scan *scan, const struct nsi_task *task)
{
    for (size_t i = 0; i < scan->container_count; i++)
        if (scan->containers[i].init &&
            (task->denied || nsip_levels_below(scan, task->namespaces[NSI_PID],
                                               scan->containers[i].pid_namespace) >= 0))
            return true;
    return false;
}

/* `*unrelated_namespace` is the last PID namespace that was ruled out, usually the host's. */
static ssize_t owner_by_descent(struct check_scan *scan, const struct nsi_task *task,
                                uint64_t *unrelated_namespace)
{
    if (!task->denied && task->namespaces[NSI_PID] == *unrelated_namespace)
        return NO_OWNER;
    if (!may_descend(scan, task)) {
        *unrelated_namespace = task->namespaces[NSI_PID];
        return NO_OWNER;
    }
    /* Parents are read at different times and may form a loop, so limit the steps. */
    for (size_t left = scan->snapshot->task_count; task && left; left--) {
        if (scan->owners[task->index] != UNDECIDED)
            return scan->owners[task->index];
        task = task->tid != task->pid ? nsi_snapshot_find_process(scan->snapshot, task->pid)
                                      : parent_of(scan, task);
    }
    return NO_OWNER;
}

/*
 * A container with no recorded cgroup owns every task in its PID namespace, unless that namespace
 * is the host's.
 */
static ssize_t owner_by_namespace(const struct check_scan *scan, const struct nsi_task *task)
{
    for (size_t i = 0; i < scan->container_count; i++) {
        const struct container_state *container = &scan->containers[i];

        if (!container->cgroup_count && container->pid_namespace &&
            container->pid_namespace == task->namespaces[NSI_PID] &&
            !nsip_is_host_namespace(scan, NSI_PID, container->pid_namespace))
            return (ssize_t)i;
    }
    return NO_OWNER;
}

static void claim_init(struct check_scan *scan, const struct container_state *container)
{
    const struct nsi_task *task = nsi_snapshot_find_process(scan->snapshot, container->init->pid);

    for (; task && task->pid == container->init->pid;
         task = nsi_snapshot_task(scan->snapshot, task->index + 1)) {
        ssize_t *owner = &scan->owners[task->index];
        if (*owner < 0 || !container->record.untrusted || scan->containers[*owner].record.untrusted)
            *owner = (ssize_t)container->index;
    }
}

static int find_owner_by_cgroup(size_t index, void *context)
{
    struct check_scan *scan = context;
    const struct nsi_task *task = nsi_snapshot_task(scan->snapshot, index);

    scan->owners[index] = index && has_same_cgroups_and_pid_namespace(
                                       nsi_snapshot_task(scan->snapshot, index - 1), task)
                              ? AS_PREVIOUS
                              : owner_by_cgroup(scan, task);
    return 0;
}

static void assign_owners(struct check_scan *scan)
{
    const struct nsi_task *task;
    size_t task_count = scan->snapshot->task_count;
    uint64_t unrelated_namespace = UINT64_MAX;

    nsi_for_each(task_count, 1 + COMPARISONS_PER_THREAD / (scan->container_count + 1),
                 scan->options.max_threads, find_owner_by_cgroup, scan);
    for (size_t i = 0; i < task_count; i++) {
        if (scan->owners[i] == AS_PREVIOUS)
            scan->owners[i] = scan->owners[i - 1];
        else if (scan->owners[i] == NO_OWNER)
            scan->owners[i] = UNDECIDED;
    }
    for (size_t i = 0; i < scan->container_count; i++)
        if (scan->containers[i].init)
            claim_init(scan, &scan->containers[i]);
    for (size_t i = 0; (task = nsi_snapshot_task(scan->snapshot, i)); i++) {
        if (scan->owners[i] == UNDECIDED)
            scan->owners[i] = owner_by_descent(scan, task, &unrelated_namespace);
        if (scan->owners[i] == NO_OWNER)
            scan->owners[i] = owner_by_namespace(scan, task);
    }
}

static void add_member(struct check_scan *scan, struct container_state *container,
                       const struct nsi_task *task)
{
    if (!container->record.context_only) {
        int r = nsi_snapshot_load(scan->snapshot, task, NSI_READ_STAT, NSI_ALL_KINDS);

        nsip_succeeded(scan, r);
        if (r == -ESRCH || task->exiting || task->kernel_thread) {
            scan->owners[task->index] = NO_OWNER;
            return;
        }
    }
    if (nsip_succeeded(scan, nsip_grow(&container->members, container->member_count,
                                       sizeof(const struct nsi_task *))))
        container->members[container->member_count++] = task;
}

static const struct nsi_task *host_process(struct check_scan *scan, pid_t pid)
{
    const struct nsi_task *task = nsi_snapshot_find_process(scan->snapshot, pid);

    if (task)
        nsip_succeeded(scan, nsi_snapshot_load(scan->snapshot, task, 0, NSI_ALL_KINDS));
    return task && !task->denied ? task : NULL;
}

/*
 * Returns the calling process, or NULL if it is in a container. The caller's namespaces count as
 * the host's along with PID 1's, because PID 1 may be unreadable.
 */
static const struct nsi_task *caller_on_host(struct check_scan *scan)
{
    char link[16] = "";

    if (readlinkat(scan->snapshot->proc_fd, "self", link, sizeof(link) - 1) < 0)
        return NULL;
    const struct nsi_task *self = host_process(scan, (pid_t)strtol(link, NULL, 10));
    if (!self || owner_by_cgroup(scan, self) != NO_OWNER ||
        nsi_snapshot_load(scan->snapshot, self, NSI_READ_STATUS, 0) < 0)
        return NULL;
    return self->ns_pid_count == 1 ? self : NULL;
}

static int load_init(size_t index, void *context)
{
    struct check_scan *scan = context;
    pid_t pid = scan->containers[index].record.init_pid;
    const struct nsi_task *init = nsi_snapshot_find_process(scan->snapshot, pid);

    /* Two records may name one process, which two threads must not load at once. */
    for (size_t i = 0; i < index; i++)
        if (scan->containers[i].record.init_pid == pid)
            return 0;
    if (init)
        nsi_snapshot_load(scan->snapshot, init, NSI_READ_STAT, NSI_ALL_KINDS);
    return 0;
}

void nsip_find_members(struct check_scan *scan)
{
    const struct nsi_task *task;

    /* This only reads ahead. If it fails, find_init() tries again and sees the error. */
    nsi_for_each(scan->container_count, CONTAINERS_PER_THREAD, scan->options.max_threads, load_init,
                 scan);
    for (size_t i = 0; i < scan->container_count; i++)
        find_init(scan, &scan->containers[i]);
    scan->hosts[0] = host_process(scan, 1);
    scan->hosts[1] = caller_on_host(scan);
    assign_owners(scan);
    for (size_t i = 0; (task = nsi_snapshot_task(scan->snapshot, i)); i++)
        if (scan->owners[i] >= 0)
            add_member(scan, &scan->containers[scan->owners[i]], task);
}

bool nsip_is_inside(struct check_scan *scan, const struct container_state *container,
                    const struct nsi_task *task)
{
    ssize_t owner = scan->owners[task->index];

    if (owner < 0 || (size_t)owner == container->index)
        return owner >= 0;
    const struct container_state *other = &scan->containers[owner];
    size_t own_match = cgroup_match(container, task);
    if (own_match && cgroup_match(other, task) > own_match)
        return true;
    return !nsip_is_host_namespace(scan, NSI_PID, container->pid_namespace) &&
           nsip_levels_below(scan, other->pid_namespace, container->pid_namespace) > 0;
}
