/* Lists the running containers, by sorting the processes of a snapshot by their cgroups. */
#include <string.h>
#include <sys/stat.h>

#include "resolver.h"
#include "scan.h"

struct container {
    struct nsi_listed_container view;
    struct nsi_identity *identity;
    struct nsi_container record;
    struct nsi_cgroup cgroup;
    const struct nsi_task **members;
    bool skipped;
    bool disputed; /* as in struct placement */
};

struct pod {
    struct nsi_pod view;
    const struct nsi_listed_container **containers;
};

struct nsi_containers {
    struct nsi_snapshot *snapshot;
    bool owns_snapshot;
    struct container **items;
    size_t count;
    const struct nsi_container **records;
    struct pod *pods;
    size_t pod_count;
};

/* The state of making one list. */
struct listing {
    struct nsi_resolver *resolver;
    const struct nsi_list_options *options;
    struct nsi_containers *list;
    const struct nsi_task *host_init; /* PID 1; may be NULL */
    struct nsi_identity *host;        /* the innermost container that PID 1 is in, or NULL */
};

static void container_free(struct container *container)
{
    nsi_identity_free(container->identity);
    free(container->members);
    free(container);
}

/* Ids can be forged, so this compares cgroups. But a Kata sandbox has two, with the same id. */
static bool is_same_container(const struct nsi_identity *a, const struct nsi_identity *b)
{
    return strcmp(a->id, b->id) == 0 &&
           (strcmp(a->cgroup, b->cgroup) == 0 ||
            ((a->engine == NSI_ENGINE_KATA || b->engine == NSI_ENGINE_KATA) &&
             a->certainty == NSI_CERTAIN && b->certainty == NSI_CERTAIN));
}

static bool is_host(const struct listing *listing, const struct nsi_identity *identity)
{
    for (const struct nsi_identity *host = listing->host; host; host = host->enclosing)
        if (is_same_container(host, identity))
            return true;
    return false;
}

/* Returns how many of the containers in the chain, from the outermost, count as the host. */
static size_t count_hosts(const struct listing *listing, const struct nsi_identity *identity)
{
    size_t count = 0;

    for (; identity; identity = identity->enclosing)
        count += count || is_host(listing, identity);
    return count;
}

static int add_container(struct listing *listing, struct placement *placement, size_t depth,
                         const struct nsi_identity *identity, struct container **added)
{
    const struct nsi_list_options *options = listing->options;
    struct nsi_containers *list = listing->list;

    if (nsip_grow(&list->items, list->count, sizeof(struct container *)) < 0 ||
        !(*added = calloc(1, sizeof(**added))))
        return -ENOMEM;
    list->items[list->count++] = *added;
    (*added)->disputed = placement->disputed;
    (*added)->skipped =
        options->skip && options->skip(identity->id, identity->cgroup, options->context);
    if (!(*added)->skipped)
        nsip_check_owner(listing->resolver, placement);
    return nsip_identity_new(placement, depth, &(*added)->identity);
}

/* Finds or adds the container that is `depth` levels deep in the placement. */
static int find_container(struct listing *listing, struct placement *placement, size_t depth,
                          struct container **found)
{
    SCOPED_MEMORY struct nsi_identity *identity = NULL;
    int r = nsip_identity_new(placement, depth, &identity);

    for (size_t i = listing->list->count; r == 0 && i-- > 0;) {
        struct container *known = listing->list->items[i];

        /* A disputed process must not become a member of a container that is certain. */
        if (known->disputed != placement->disputed || !is_same_container(known->identity, identity))
            continue;
        if (identity->pod_uid && !known->identity->pod_uid) { /* the better of Kata's two cgroups */
            nsi_identity_free(known->identity);
            known->identity = identity;
            identity = NULL;
        }
        *found = known;
        return 0;
    }
    return r < 0 ? r : add_container(listing, placement, depth, identity, found);
}

/*
 * Sets `*found` to the task's container or NULL, and `*by_path` if the cgroups alone decided. The
 * cgroups are those of `live`, which is the task itself or another thread of its process.
 */
static int place_task(struct listing *listing, const struct nsi_task *task,
                      const struct nsi_task *live, struct container **found, bool *by_path)
{
    SCOPED_MEMORY struct nsi_identity *chain = NULL;
    struct placement placement;

    *found = NULL;
    *by_path = live == task;
    if (nsip_place(listing->resolver, live->cgroups, live->cgroup_count, &placement) < 0)
        return 0;
    size_t depth = placement.matches.count;
    if (placement.matches.items[depth - 1].may_be_monitor) {
        *by_path = false;
        depth -= nsi_snapshot_load(listing->list->snapshot, task, NSI_READ_STATUS, 0) == -ESRCH ||
                 task->ns_pid_count == 1;
    }
    if (depth && listing->host && nsip_identity_new(&placement, depth, &chain) < 0)
        return -ENOMEM;
    size_t hosts = count_hosts(listing, chain);
    if (depth <= hosts)
        return 0;
    return find_container(listing, &placement, listing->options->nested ? depth : hosts + 1, found);
}

static bool has_more_threads(const struct nsi_snapshot *snapshot, const struct nsi_task *process)
{
    const struct nsi_task *next = nsi_snapshot_task(snapshot, process->index + 1);
    struct stat dir;
    char path[32];

    if (snapshot->query.fields & NSI_READ_THREADS)
        return next && next->pid == process->pid;
    /* The directory has two links, and one for each thread. This is cheaper than reading a file. */
    stpcpy(nsip_put_task_dir(path, process->pid, process->pid), "/task");
    return fstatat(snapshot->proc_fd, path, &dir, 0) == 0 && dir.st_nlink != 3;
}

static int place_by_live_thread(struct listing *listing, const struct nsi_task *process,
                                struct container **found, bool *by_path)
{
    struct nsi_task live = {0};
    int r = nsip_read_live_cgroups(listing->resolver, process->pid, &live);

    if (!nsip_is_fatal(r))
        r = place_task(listing, process, r == 0 ? &live : process, found, by_path);
    nsip_task_clear(&live);
    return r;
}

static int add_members(struct listing *listing)
{
    const struct nsi_task *task, *previous = NULL, *process = NULL;
    struct container *container = NULL;
    bool by_path = false;

    for (size_t i = 0; (task = nsi_snapshot_task(listing->list->snapshot, i)); i++) {
        if (task->pid == task->tid)
            process = task;
        if (!process || !task->cgroup_count)
            continue;
        int r = 0;
        if (task == process && nsip_may_hide_cgroups(task) &&
            has_more_threads(listing->list->snapshot, task))
            r = place_by_live_thread(listing, task, &container, &by_path);
        else if (!by_path || !nsip_same_cgroups(previous, task))
            r = place_task(listing, task, task, &container, &by_path);
        if (r < 0)
            return r;
        previous = task;
        if (!container || container->skipped)
            continue;
        if (nsip_grow(&container->members, container->view.member_count,
                      sizeof(const struct nsi_task *)) < 0)
            return -ENOMEM;
        container->members[container->view.member_count++] = process;
        process = NULL; /* the first of its threads that is in a container decides */
    }
    return 0;
}

/* Drops the members that have exited, and finds the oldest of the rest. */
static int find_init(struct nsi_snapshot *snapshot, struct container *container)
{
    const struct nsi_task *init = NULL;
    size_t kept = 0;

    for (size_t i = 0; i < container->view.member_count; i++) {
        const struct nsi_task *task = container->members[i];
        int r = nsi_snapshot_load(snapshot, task, NSI_READ_STAT, 0);

        if (nsip_is_fatal(r))
            return r;
        if (r < 0 || task->kernel_thread || (task->exiting && task->thread_count <= 1))
            continue;
        container->members[kept++] = task;
        /* Start times are coarse, and after PIDs wrap around a parent can have the higher one. */
        if (!init || task->start_ticks < init->start_ticks ||
            (task->start_ticks == init->start_ticks && task->pid == init->parent_pid))
            init = task;
    }
    container->view.init = init;
    container->view.member_count = kept;
    return 0;
}

static bool is_in_host_mount_namespace(const struct listing *listing, const struct nsi_task *task)
{
    const struct nsi_task *host_init = listing->host_init;
    struct nsi_snapshot *snapshot = listing->list->snapshot;

    return host_init && nsi_snapshot_load(snapshot, task, 0, NSI_KIND_BIT(NSI_MNT)) == 0 &&
           nsi_snapshot_load(snapshot, host_init, 0, NSI_KIND_BIT(NSI_MNT)) == 0 &&
           task->namespaces[NSI_MNT] && task->namespaces[NSI_MNT] == host_init->namespaces[NSI_MNT];
}

static void describe(const struct listing *listing, struct container *container)
{
    const struct nsi_identity *identity = container->identity;
    const struct nsi_task *init = container->view.init;
    struct nsi_container *record = &container->record;

    container->cgroup = (struct nsi_cgroup){NULL, identity->cgroup};
    *record = (struct nsi_container)NSI_CONTAINER_INIT;
    record->init_pid = init->pid;
    record->init_start_ticks = init->start_ticks;
    record->cgroups = &container->cgroup;
    record->cgroup_count = 1;
    record->untrusted = identity->certainty != NSI_CERTAIN;
    record->sandboxed =
        identity->engine == NSI_ENGINE_KATA || is_in_host_mount_namespace(listing, init);
    container->view.identity = identity;
    container->view.record = record;
    container->view.members = container->members;
}

/* A UID can be forged, so the containers' cgroups must also have the same parent. */
static bool is_same_pod(const struct nsi_identity *a, const struct nsi_identity *b)
{
    size_t length = (size_t)(strrchr(a->cgroup, '/') + 1 - a->cgroup);

    if (strcmp(a->pod_uid, b->pod_uid) != 0)
        return false;
    /* Seen from a cgroup namespace, the paths of one pod's containers can differ in depth. */
    return (a->certainty == NSI_CERTAIN && b->certainty == NSI_CERTAIN) ||
           (strncmp(a->cgroup, b->cgroup, length) == 0 && !strchr(b->cgroup + length, '/'));
}

static int join_pod(struct nsi_containers *list, struct container *container)
{
    struct pod *pod = list->pods; /* it ends with an empty one */

    while (pod->containers && !is_same_pod(pod->containers[0]->identity, container->identity))
        pod++;
    if (nsip_grow(&pod->containers, pod->view.container_count,
                  sizeof(const struct nsi_listed_container *)) < 0)
        return -ENOMEM;
    list->pod_count += !pod->view.container_count;
    pod->containers[pod->view.container_count++] = &container->view;
    pod->view.containers = pod->containers;
    pod->view.uid = container->identity->pod_uid;
    container->view.pod = &pod->view;
    return 0;
}

/* Drops the containers that have no live member, and completes the others. */
static int finish(struct listing *listing)
{
    struct nsi_containers *list = listing->list;
    size_t kept = 0;
    int r = 0;

    for (size_t i = 0; i < list->count; i++) {
        if (r == 0)
            r = find_init(list->snapshot, list->items[i]);
        if (list->items[i]->view.init)
            list->items[kept++] = list->items[i];
        else
            container_free(list->items[i]);
    }
    list->count = kept;
    list->records = calloc(kept + 1, sizeof(const struct nsi_container *));
    list->pods = calloc(kept + 1, sizeof(*list->pods));
    if (!list->records || !list->pods)
        return -ENOMEM;
    for (size_t i = 0; r == 0 && i < kept; i++) {
        describe(listing, list->items[i]);
        list->records[i] = &list->items[i]->record;
        if (list->items[i]->identity->pod_uid)
            r = join_pod(list, list->items[i]);
    }
    return r;
}

static int find_host(struct listing *listing)
{
    struct nsi_snapshot *snapshot = listing->list->snapshot;
    const struct nsi_task *init = listing->host_init = nsi_snapshot_find_process(snapshot, 1);
    struct placement placement;

    if (!init || nsi_snapshot_load(snapshot, init, NSI_READ_CGROUPS, 0) < 0 ||
        nsip_place(listing->resolver, init->cgroups, init->cgroup_count, &placement) < 0)
        return 0;
    return nsip_identity_new(&placement, placement.matches.count, &listing->host);
}

static int fill(struct listing *listing)
{
    struct nsi_containers *list = listing->list;
    struct nsi_query query = NSI_QUERY_INIT;

    query.proc_root = listing->resolver->proc_root;
    query.fields = NSI_READ_CGROUPS;
    query.max_threads = listing->options->max_threads;
    list->snapshot = listing->options->snapshot;
    list->owns_snapshot = !list->snapshot;
    int r = list->owns_snapshot ? nsi_snapshot_take(&query, &list->snapshot) : 0;
    if (r == 0)
        r = find_host(listing);
    if (r == 0)
        r = add_members(listing);
    return r < 0 ? r : finish(listing);
}

int nsi_containers_list(struct nsi_resolver *resolver, const struct nsi_list_options *options,
                        struct nsi_containers **list)
{
    struct nsi_list_options ours = NSI_LIST_OPTIONS_INIT;
    int r = options ? nsip_copy_sized(&ours, sizeof(ours), options) : 0;

    if (r < 0)
        return r;
    struct listing listing = {resolver, &ours, calloc(1, sizeof(struct nsi_containers))};
    r = listing.list ? fill(&listing) : -ENOMEM;
    nsi_identity_free(listing.host);
    if (r < 0)
        nsi_containers_free(listing.list);
    else
        *list = listing.list;
    return r;
}

void nsi_containers_free(struct nsi_containers *list)
{
    if (!list)
        return;
    for (size_t i = 0; i < list->count; i++)
        container_free(list->items[i]);
    for (size_t i = 0; i < list->pod_count; i++)
        free(list->pods[i].containers);
    if (list->owns_snapshot)
        nsi_snapshot_free(list->snapshot);
    free(list->items);
    free(list->records);
    free(list->pods);
    free(list);
}

const struct nsi_listed_container *nsi_containers_get(const struct nsi_containers *list,
                                                      size_t index)
{
    return index < list->count ? &list->items[index]->view : NULL;
}

size_t nsi_containers_count(const struct nsi_containers *list)
{
    return list->count;
}

static int compare_pid(const void *key, const void *member)
{
    pid_t wanted = *(const pid_t *)key, pid = (*(const struct nsi_task *const *)member)->pid;

    return (wanted > pid) - (wanted < pid);
}

const struct nsi_listed_container *nsi_containers_find(const struct nsi_containers *list, pid_t pid)
{
    for (size_t i = 0; i < list->count; i++) {
        const struct nsi_listed_container *container = &list->items[i]->view;

        if (bsearch(&pid, container->members, container->member_count,
                    sizeof(const struct nsi_task *), compare_pid))
            return container;
    }
    return NULL;
}

const struct nsi_pod *nsi_containers_pod(const struct nsi_containers *list, size_t index)
{
    return index < list->pod_count ? &list->pods[index].view : NULL;
}

const struct nsi_container *const *nsi_containers_records(const struct nsi_containers *list)
{
    return list->records;
}

struct nsi_snapshot *nsi_containers_snapshot(const struct nsi_containers *list)
{
    return list->snapshot;
}
