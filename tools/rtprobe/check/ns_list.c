/* Takes a snapshot of all namespaces, and assigns each to its containers. */
#include "check/ns_list.h"

#include <malloc.h>
#include <string.h>
#include <unistd.h>

#define LOADS_PER_THREAD 32
#define HEAP_STEP_BYTES (4 << 20)

static int compare_inode(const void *key, const void *entry)
{
    uint64_t wanted = *(const uint64_t *)key;
    uint64_t inode = ((const struct ns_list_entry *)entry)->ns->inode;

    return (wanted > inode) - (wanted < inode);
}

struct ns_list_entry *ns_list_find(const struct ns_list *ns_list, uint64_t inode)
{
    return bsearch(&inode, ns_list->entries, ns_list->count, sizeof(*ns_list->entries),
                   compare_inode);
}

struct loading {
    struct nsi_snapshot *snapshot;
    const struct nsi_task **tasks;
    size_t count;
};

static int load(size_t index, void *context)
{
    const struct loading *loading = context;

    nsi_snapshot_load(loading->snapshot, loading->tasks[index], NSI_READ_STAT | NSI_READ_CGROUPS,
                      0);
    return 0;
}

/* Loads the name and cgroups of each namespace's first process. */
static void load_first_processes(const struct ns_list *ns_list)
{
    AUTO_FREE bool *seen = xcalloc(nsi_snapshot_task_count(ns_list->snapshot) + 1, sizeof(*seen));
    struct loading loading = {ns_list->snapshot};

    for (size_t i = 0; i < ns_list->count; i++) {
        const struct nsi_task *first = ns_list->entries[i].ns->first_process;

        if (first && !seen[first->index]) {
            seen[first->index] = true;
            *ARRAY_APPEND(loading.tasks, loading.count) = first;
        }
    }
    nsi_for_each(loading.count, LOADS_PER_THREAD, scan_thread_count(), load, &loading);
    free(loading.tasks);
}

static int take_snapshot(struct ns_list *ns_list, const struct ns_list_request *request,
                         struct error *err)
{
    struct nsi_query query = NSI_QUERY_INIT;
    const struct nsi_task *task;
    struct nsi_failure failure;

    query.fields = NSI_READ_THREADS | NSI_READ_RELATIONS;
    if (!request->members_only)
        query.fields |= NSI_READ_DESCRIPTORS | NSI_READ_BIND_MOUNTS |
                        (request->kinds & NSI_KIND_BIT(NSI_NET) ? NSI_READ_SOCKETS : 0);
    if (request->for_children)
        query.fields |= NSI_READ_FOR_CHILDREN;
    /* A user namespace with no processes is found only as the owner of another namespace. */
    query.kinds = request->kinds & NSI_KIND_BIT(NSI_USER) ? NSI_ALL_KINDS : request->kinds;
    query.failure = &failure;
    query.max_threads = scan_thread_count();
    int r = nsi_snapshot_take(&query, &ns_list->snapshot);
    if (r < 0)
        return error_set(err, EIO, "cannot read /proc/%s: %s", failure.path, strerror(-r));

    for (size_t i = 0; (task = nsi_snapshot_task(ns_list->snapshot, i)); i++)
        ns_list->denied += task->denied && task->pid == task->tid;
    ns_list->count = nsi_snapshot_namespace_count(ns_list->snapshot);
    ns_list->entries = xcalloc(ns_list->count + 1, sizeof(*ns_list->entries));
    for (size_t i = 0; i < ns_list->count; i++)
        ns_list->entries[i].ns = nsi_snapshot_namespace(ns_list->snapshot, i);
    load_first_processes(ns_list);
    return 0;
}

static void add_container(struct ns_list *ns_list, struct ns_list_entry *entry,
                          struct found_container *container)
{
    discovery_name(&ns_list->discovery, container);
    *ARRAY_APPEND(entry->containers, entry->container_count) = container;
    if (!entry->container ||
        container->record.init_start_ticks < entry->container->record.init_start_ticks ||
        (container->record.init_start_ticks == entry->container->record.init_start_ticks &&
         container->record.init_pid < entry->container->record.init_pid))
        entry->container = container;
}

const struct nsi_task *ns_list_init_of(const struct ns_list *ns_list,
                                       const struct found_container *container)
{
    return container->running
               ? nsi_snapshot_find_process(ns_list->snapshot, container->record.init_pid)
               : NULL;
}

/*
 * A namespace belongs to each container whose init is in it. If no container's init is in it, it
 * belongs to the container of its first process.
 */
static void assign_containers(struct ns_list *ns_list)
{
    const struct nsi_task *host = nsi_snapshot_find_process(ns_list->snapshot, 1);

    if (!host || host->denied)
        host = nsi_snapshot_find_process(ns_list->snapshot, getpid());
    for (size_t i = 0; i < ns_list->discovery.count; i++) {
        const struct nsi_task *init = ns_list_init_of(ns_list, ns_list->discovery.items[i]);

        for (int kind = 0; init && kind < NSI_KIND_COUNT; kind++) {
            struct ns_list_entry *entry = ns_list_find(ns_list, init->namespaces[kind]);
            if (entry && (!host || host->namespaces[kind] != init->namespaces[kind]))
                add_container(ns_list, entry, ns_list->discovery.items[i]);
        }
    }
    for (struct ns_list_entry *entry = ns_list->entries; entry < ns_list->entries + ns_list->count;
         entry++) {
        const struct nsi_namespace *ns = entry->ns;

        if (entry->container_count || !ns->first_process ||
            (host && host->namespaces[ns->kind] == ns->inode))
            continue;
        struct found_container *container =
            discovery_container_of(&ns_list->discovery, ns->first_process);
        if (container)
            add_container(ns_list, entry, container);
    }
}

static void show_container(struct ns_list *ns_list, const struct found_container *container)
{
    const struct nsi_task *init = ns_list_init_of(ns_list, container);

    for (struct ns_list_entry *entry = ns_list->entries; entry < ns_list->entries + ns_list->count;
         entry++) {
        entry->shown |= init && init->namespaces[entry->ns->kind] == entry->ns->inode;
        for (size_t i = 0; i < entry->container_count; i++)
            entry->shown |= entry->containers[i] == container;
    }
}

static int show_named(struct ns_list *ns_list, const char *word, struct error *err)
{
    struct found_list found = {0};
    int r = discovery_select(&ns_list->discovery, word, &found, err);

    for (size_t i = 0; r == 0 && i < found.count; i++) {
        if (found.items[i]->running)
            show_container(ns_list, found.items[i]);
        else
            r = error_set(err, ESRCH, "%s is not running", found.items[i]->id);
    }
    free(found.items);
    return r;
}

int ns_list_build(struct ns_list *ns_list, const struct ns_list_request *request, struct error *err)
{
    /* By default a thread's heap grows one page per system call, which stalls the other threads. */
    mallopt(M_TOP_PAD, HEAP_STEP_BYTES);
    if (discovery_read(&ns_list->discovery, request->roots, err) < 0 ||
        take_snapshot(ns_list, request, err) < 0)
        return error_code(err);
    discovery_guess_from(&ns_list->discovery, ns_list->snapshot);
    discovery_name_all(&ns_list->discovery);
    assign_containers(ns_list);

    for (size_t i = 0; i < request->names->count; i++)
        if (show_named(ns_list, request->names->items[i], err) < 0)
            return error_code(err);
    for (struct ns_list_entry *entry = ns_list->entries; entry < ns_list->entries + ns_list->count;
         entry++)
        entry->shown = (entry->shown || !request->names->count) &&
                       (request->kinds & NSI_KIND_BIT(entry->ns->kind));
    return 0;
}

void ns_list_clear(struct ns_list *ns_list)
{
    for (size_t i = 0; i < ns_list->count; i++)
        free(ns_list->entries[i].containers);
    free(ns_list->entries);
    nsi_snapshot_free(ns_list->snapshot);
    discovery_clear(&ns_list->discovery);
}
