/* Builds a snapshot's table of namespaces, with each one's holders, parent and owner. */
#include <linux/nsfs.h>
#include <sys/ioctl.h>
#include <sys/stat.h>

#include "scan.h"

#define NAMESPACES_PER_THREAD 64

static struct namespace_node **bucket_for(const struct nsi_snapshot *snapshot, uint64_t inode)
{
    size_t mask = snapshot->bucket_count - 1;
    size_t at = (inode * UINT64_C(0x9e3779b97f4a7c15)) >> 32 & mask;

    while (snapshot->buckets[at] && snapshot->buckets[at]->view.inode != inode)
        at = (at + 1) & mask;
    return &snapshot->buckets[at];
}

static struct namespace_node *find(const struct nsi_snapshot *snapshot, uint64_t inode)
{
    return snapshot->bucket_count ? *bucket_for(snapshot, inode) : NULL;
}

static int make_room(struct nsi_snapshot *snapshot)
{
    size_t count = snapshot->namespace_count;

    if (2 * count >= snapshot->bucket_count) {
        size_t bucket_count = snapshot->bucket_count < 64 ? 64 : 2 * snapshot->bucket_count;
        struct namespace_node **buckets = calloc(bucket_count, sizeof(struct namespace_node *));
        if (!buckets)
            return -ENOMEM;
        free(snapshot->buckets);
        snapshot->buckets = buckets;
        snapshot->bucket_count = bucket_count;
        for (size_t i = 0; i < count; i++)
            *bucket_for(snapshot, snapshot->namespaces[i]->view.inode) = snapshot->namespaces[i];
    }
    return nsip_grow(&snapshot->namespaces, count, sizeof(struct namespace_node *));
}

/* Finds or adds the namespace. Returns NULL if out of memory. */
static struct namespace_node *ensure(struct nsi_snapshot *snapshot, enum nsi_kind kind,
                                     uint64_t inode)
{
    struct namespace_node *node = find(snapshot, inode);

    if (node)
        return node;
    if (make_room(snapshot) < 0 || !(node = calloc(1, sizeof(*node))))
        return NULL;
    node->view = (struct nsi_namespace){inode, kind, .creator_uid = (uid_t)-1};
    *bucket_for(snapshot, inode) = snapshot->namespaces[snapshot->namespace_count++] = node;
    return node;
}

static int relate(struct nsi_snapshot *snapshot, struct namespace_node *node, int fd);

/* Sets `*relative` to the parent or owner that the ioctl `request` returns for namespace `fd`. */
static int follow(struct nsi_snapshot *snapshot, int fd, unsigned long request, enum nsi_kind kind,
                  const struct nsi_namespace **relative)
{
    SCOPED_FD int relative_fd = ioctl(fd, request);
    struct stat file;

    if (relative_fd < 0 || fstat(relative_fd, &file) < 0)
        return errno == EPERM || errno == ENOTTY ? 0 : nsip_errno();
    struct namespace_node *node = ensure(snapshot, kind, file.st_ino);
    if (!node)
        return -ENOMEM;
    /* An inode number may be reused during the scan. Do not let that create a cycle of parents. */
    for (const struct nsi_namespace *above = &node->view; above; above = above->parent)
        if (&above->parent == relative)
            return 0;
    node->view.held_by |= NSI_HELD_BY_NAMESPACE;
    *relative = &node->view;
    return node->related ? 0 : relate(snapshot, node, relative_fd);
}

/* Reads a namespace's parent and owner, recursively. Namespaces nest at most 32 deep. */
static int relate(struct nsi_snapshot *snapshot, struct namespace_node *node, int fd)
{
    struct nsi_namespace *view = &node->view;
    int r = 0;

    node->related = true;
    if (view->kind == NSI_PID || view->kind == NSI_USER)
        r = follow(snapshot, fd, NS_GET_PARENT, view->kind, &view->parent);
    if (view->kind != NSI_USER)
        return r < 0 ? r : follow(snapshot, fd, NS_GET_USERNS, NSI_USER, &view->owner);
    view->owner = view->parent;
    ioctl(fd, NS_GET_OWNER_UID, &view->creator_uid);
    return r;
}

static bool wants_relations(const struct nsi_snapshot *snapshot, const struct namespace_node *node)
{
    return (snapshot->query.fields & NSI_READ_RELATIONS) && !node->related;
}

/*
 * Reads the parent and owner of each namespace of the first `count` tasks. If a task has exited, a
 * later task in the same namespace is used.
 */
static int relate_through_tasks(struct nsi_snapshot *snapshot, size_t count)
{
    for (size_t i = 0; i < count && i < snapshot->task_count; i++) {
        const struct nsi_task *task = &snapshot->tasks[i]->view;

        for (int kind = 0; kind < NSI_KIND_COUNT; kind++) {
            struct namespace_node *node = find(snapshot, task->namespaces[kind]);
            if (!node || node->related)
                continue;
            SCOPED_FD int fd = nsip_open_through_task(snapshot, &node->view, task);
            int r = fd < 0 ? fd : relate(snapshot, node, fd);
            if (nsip_is_fatal(r))
                return r;
        }
    }
    return 0;
}

/*
 * Returns the parent or owner of namespace `fd`, as `request` selects. Returns NULL unless that
 * namespace's own parent and owner have been read, so that no cycle can form.
 */
static struct nsi_namespace *known_relative(const struct nsi_snapshot *snapshot, int fd,
                                            unsigned long request, enum nsi_kind kind)
{
    SCOPED_FD int relative_fd = fd < 0 ? -1 : ioctl(fd, request);
    struct stat file;

    if (relative_fd < 0 || fstat(relative_fd, &file) < 0)
        return NULL;
    struct namespace_node *node = find(snapshot, file.st_ino);
    if (!node || node->view.kind != kind || !node->related)
        return NULL;
    __atomic_fetch_or(&node->view.held_by, NSI_HELD_BY_NAMESPACE, __ATOMIC_RELAXED);
    return &node->view;
}

/*
 * Handles the usual case, in which the parent and owner are already in the table. It adds nothing
 * to the table, so it can run in parallel.
 */
static void relate_to_known(const struct nsi_snapshot *snapshot, struct namespace_node *node,
                            int fd)
{
    struct nsi_namespace *view = &node->view;
    bool is_user = view->kind == NSI_USER, nests = is_user || view->kind == NSI_PID;
    const struct nsi_namespace *parent =
        nests ? known_relative(snapshot, fd, NS_GET_PARENT, view->kind) : NULL;
    const struct nsi_namespace *owner =
        is_user ? parent : known_relative(snapshot, fd, NS_GET_USERNS, NSI_USER);

    if (!owner || (nests && !parent))
        return;
    if (is_user)
        ioctl(fd, NS_GET_OWNER_UID, &view->creator_uid);
    view->parent = parent;
    view->owner = owner;
    node->related = true;
}

/*
 * Handles the namespaces that were first seen in one task, if `index` is the first of them. They
 * are next to each other in the table.
 */
static int relate_task_to_known(size_t index, void *context)
{
    const struct nsi_snapshot *snapshot = context;
    struct namespace_node *const *nodes = snapshot->namespaces;
    const struct nsi_task *task = nodes[index]->first_task;

    if (!task || (index && nodes[index - 1]->first_task == task))
        return 0;
    /* The user namespace often owns the others. While it is open, the kernel reuses its inode. */
    struct namespace_node *user = find(snapshot, task->namespaces[NSI_USER]);
    SCOPED_FD int user_fd = user ? nsip_open_through_task(snapshot, &user->view, task) : -1;
    if (user && user->first_task == task && !user->related)
        relate_to_known(snapshot, user, user_fd);

    for (size_t i = index; i < snapshot->namespace_count && nodes[i]->first_task == task; i++) {
        if (nodes[i]->related || nodes[i] == user)
            continue;
        SCOPED_FD int fd = nsip_open_through_task(snapshot, &nodes[i]->view, task);
        relate_to_known(snapshot, nodes[i], fd);
    }
    return 0;
}

static int for_each_namespace(struct nsi_snapshot *snapshot, int (*step)(size_t, void *))
{
    return nsi_for_each(snapshot->namespace_count, NAMESPACES_PER_THREAD,
                        snapshot->query.max_threads, step, snapshot);
}

static bool has_unrelated(const struct nsi_snapshot *snapshot)
{
    for (size_t i = 0; i < snapshot->namespace_count; i++)
        if (!snapshot->namespaces[i]->related)
            return true;
    return false;
}

/*
 * Reads the parent and owner of every namespace, in three steps. The first task's namespaces come
 * first, because they are the parents and owners of most others. The usual cases come next, in
 * parallel, and then all the rest.
 */
static int relate_members(struct nsi_snapshot *snapshot)
{
    int r = relate_through_tasks(snapshot, 1);

    /* The parallel step looks up owners in the table, so it needs that to list user namespaces. */
    if (r == 0 && (snapshot->query.kinds & NSI_KIND_BIT(NSI_USER)))
        for_each_namespace(snapshot, relate_task_to_known);
    return r == 0 && has_unrelated(snapshot) ? relate_through_tasks(snapshot, SIZE_MAX) : r;
}

static void attach(struct namespace_node *node, struct holder *holder)
{
    holder->view.next = node->view.holders;
    node->view.holders = &holder->view;
    node->view.held_by |= holder->view.how;
}

static int add_member(struct namespace_node *node, struct task *task,
                      const struct nsi_task *process)
{
    if (node->last_pid == process->pid)
        return 0;
    node->last_pid = process->pid;

    /* Once the main thread has exited, the other threads represent the process. */
    if (&task->view == process || !process->namespaces[node->view.kind]) {
        node->view.held_by |= NSI_HELD_BY_PROCESS;
        if (node->view.process_count++ == 0)
            node->view.first_process = process;
        return 0;
    }
    struct holder *holder = malloc(sizeof(*holder));
    if (!holder)
        return -ENOMEM;
    *holder = (struct holder){{NSI_HELD_BY_THREAD, &task->view, -1}, .next_of_task = task->holders};
    task->holders = holder;
    attach(node, holder);
    return 0;
}

static int join_task(struct nsi_snapshot *snapshot, struct task *task,
                     const struct nsi_task *process)
{
    for (int kind = 0; kind < NSI_KIND_COUNT; kind++) {
        if (!task->view.namespaces[kind] || !(snapshot->query.kinds & NSI_KIND_BIT(kind)))
            continue;
        struct namespace_node *node = ensure(snapshot, kind, task->view.namespaces[kind]);
        int r = node ? add_member(node, task, process) : -ENOMEM;

        if (node && !node->first_task)
            node->first_task = &task->view;
        if (node && kind == NSI_MNT && !node->searcher)
            node->searcher = task;
        if (nsip_is_fatal(r))
            return r;
    }
    return 0;
}

static int search_mounts(size_t index, void *context)
{
    const struct nsi_snapshot *snapshot = context;
    struct task *task = snapshot->namespaces[index]->searcher;

    if (!task)
        return 0;
    int r = nsip_note_failure(snapshot, &task->view, "mountinfo",
                              nsip_find_bind_mounts(snapshot, task));
    task->mounts_read = r == 0;
    return r;
}

/* Reads each mount namespace through its first task, or through the next if that has exited. */
static int find_bind_mounts(struct nsi_snapshot *snapshot)
{
    int r = for_each_namespace(snapshot, search_mounts);

    for (size_t i = 0; i < snapshot->task_count && !nsip_is_fatal(r); i++) {
        struct task *task = snapshot->tasks[i];
        struct namespace_node *node = find(snapshot, task->view.namespaces[NSI_MNT]);

        if (!node || !node->searcher || node->searcher == task || node->searcher->mounts_read)
            continue;
        node->searcher = task;
        r = nsip_note_failure(snapshot, &task->view, "mountinfo",
                              nsip_find_bind_mounts(snapshot, task));
        task->mounts_read = r == 0;
    }
    return nsip_is_fatal(r) ? r : 0;
}

static int kind_of(int fd)
{
    int flag = ioctl(fd, NS_GET_NSTYPE);

    for (int kind = 0; kind < NSI_KIND_COUNT; kind++)
        if (nsip_kind_clone_flag(kind) == flag)
            return kind;
    return -1;
}

static int join_holder(struct nsi_snapshot *snapshot, struct holder *holder)
{
    struct namespace_node *node = find(snapshot, holder->inode);

    if (node && !wants_relations(snapshot, node)) {
        attach(node, holder);
        return 0;
    }
    SCOPED_FD int fd = nsip_holder_open(snapshot, holder);
    if (nsip_is_fatal(fd))
        return fd;
    int kind = fd >= 0 ? kind_of(fd) : holder->kind;
    if (kind < 0)
        return 0;
    if (!(node = ensure(snapshot, kind, holder->inode)))
        return -ENOMEM;
    attach(node, holder);
    return fd >= 0 && wants_relations(snapshot, node) ? relate(snapshot, node, fd) : 0;
}

static int by_inode(const void *a, const void *b)
{
    uint64_t first = (*(struct namespace_node *const *)a)->view.inode;
    uint64_t second = (*(struct namespace_node *const *)b)->view.inode;

    return (first > second) - (first < second);
}

int nsip_join_namespaces(struct nsi_snapshot *snapshot)
{
    const struct nsi_task *process = NULL;
    int r = 0;

    for (size_t i = 0; i < snapshot->task_count && r == 0; i++) {
        struct task *task = snapshot->tasks[i];

        if (!process || process->pid != task->view.pid)
            process = &task->view;
        r = join_task(snapshot, task, process);
    }
    if (r == 0 && (snapshot->query.fields & NSI_READ_RELATIONS))
        r = relate_members(snapshot);
    if (r == 0 && (snapshot->query.fields & NSI_READ_BIND_MOUNTS))
        r = find_bind_mounts(snapshot);
    for (size_t i = 0; i < snapshot->task_count; i++)
        for (struct holder *at = snapshot->tasks[i]->holders; at && r == 0; at = at->next_of_task)
            if (at->view.how != NSI_HELD_BY_THREAD)
                r = join_holder(snapshot, at);
    if (snapshot->namespace_count)
        qsort(snapshot->namespaces, snapshot->namespace_count, sizeof(struct namespace_node *),
              by_inode);
    return r;
}

const struct nsi_namespace *nsi_snapshot_namespace(const struct nsi_snapshot *snapshot,
                                                   size_t index)
{
    return index < snapshot->namespace_count ? &snapshot->namespaces[index]->view : NULL;
}

size_t nsi_snapshot_namespace_count(const struct nsi_snapshot *snapshot)
{
    return snapshot->namespace_count;
}

const struct nsi_namespace *nsi_snapshot_find_namespace(const struct nsi_snapshot *snapshot,
                                                        uint64_t inode)
{
    const struct namespace_node *node = find(snapshot, inode);

    return node ? &node->view : NULL;
}
