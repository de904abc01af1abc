#include "check/atlas.h"

#include <string.h>
#include <unistd.h>

#define LOADS_PER_THREAD 32

static int compare_inode(const void *key, const void *entry)
{
    uint64_t wanted = *(const uint64_t *)key;
    uint64_t inode = ((const struct atlas_entry *)entry)->ns->inode;

    return (wanted > inode) - (wanted < inode);
}

static struct atlas_entry *find_entry(const struct atlas *atlas, uint64_t inode)
{
    return bsearch(&inode, atlas->entries, atlas->count, sizeof(*atlas->entries), compare_inode);
}

struct atlas_entry *atlas_entry_of(const struct atlas *atlas, const struct nsi_namespace *ns)
{
    return ns ? find_entry(atlas, ns->inode) : NULL;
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

/* For their names and containers. */
static void load_first_processes(const struct atlas *atlas)
{
    AUTO_FREE bool *seen = xcalloc(nsi_snapshot_task_count(atlas->snapshot) + 1, sizeof(*seen));
    struct loading loading = {atlas->snapshot};

    for (size_t i = 0; i < atlas->count; i++) {
        const struct nsi_task *first = atlas->entries[i].ns->first_process;

        if (first && !seen[first->index]) {
            seen[first->index] = true;
            *ARRAY_APPEND(loading.tasks, loading.count) = first;
        }
    }
    nsi_for_each(loading.count, LOADS_PER_THREAD, scan_thread_count(), load, &loading);
    free(loading.tasks);
}

static int take_snapshot(struct atlas *atlas, const struct atlas_request *request,
                         struct error *err)
{
    struct nsi_query query = NSI_QUERY_INIT;
    const struct nsi_task *task;

    query.fields = NSI_READ_THREADS | NSI_READ_RELATIONS;
    if (!request->members_only)
        query.fields |= NSI_READ_DESCRIPTORS | NSI_READ_BIND_MOUNTS |
                        (request->kinds & NSI_KIND_BIT(NSI_NET) ? NSI_READ_SOCKETS : 0);
    if (request->for_children)
        query.fields |= NSI_READ_FOR_CHILDREN;
    /* A user namespace may be known only as the owner of one of another kind. */
    query.kinds = request->kinds & NSI_KIND_BIT(NSI_USER) ? NSI_ALL_KINDS : request->kinds;
    query.max_threads = scan_thread_count();
    int r = nsi_snapshot_take(&query, &atlas->snapshot);
    if (r < 0)
        return error_set(err, EIO, "cannot read /proc: %s", strerror(-r));

    for (size_t i = 0; (task = nsi_snapshot_task(atlas->snapshot, i)); i++)
        atlas->denied += task->denied && task->pid == task->tid;
    atlas->count = nsi_snapshot_namespace_count(atlas->snapshot);
    atlas->entries = xcalloc(atlas->count + 1, sizeof(*atlas->entries));
    for (size_t i = 0; i < atlas->count; i++)
        atlas->entries[i].ns = nsi_snapshot_namespace(atlas->snapshot, i);
    load_first_processes(atlas);
    return 0;
}

static void add_container(struct atlas *atlas, struct atlas_entry *entry,
                          struct found_container *container)
{
    discovery_name(&atlas->discovery, container);
    *ARRAY_APPEND(entry->containers, entry->container_count) = container;
}

static const struct nsi_task *init_of(const struct atlas *atlas,
                                      const struct found_container *container)
{
    return container->running
               ? nsi_snapshot_find_process(atlas->snapshot, container->record.init_pid)
               : NULL;
}

/* A namespace is a container's if its init is in it, or else if its first process is a member. */
static void assign_containers(struct atlas *atlas)
{
    const struct nsi_task *host = nsi_snapshot_find_process(atlas->snapshot, 1);

    if (!host || host->denied)
        host = nsi_snapshot_find_process(atlas->snapshot, getpid());
    for (size_t i = 0; i < atlas->discovery.count; i++) {
        const struct nsi_task *init = init_of(atlas, atlas->discovery.items[i]);

        for (int kind = 0; init && kind < NSI_KIND_COUNT; kind++) {
            struct atlas_entry *entry = find_entry(atlas, init->namespaces[kind]);
            if (entry && (!host || host->namespaces[kind] != init->namespaces[kind]))
                add_container(atlas, entry, atlas->discovery.items[i]);
        }
    }
    for (struct atlas_entry *entry = atlas->entries; entry < atlas->entries + atlas->count;
         entry++) {
        const struct nsi_namespace *ns = entry->ns;

        if (entry->container_count || !ns->first_process ||
            (host && host->namespaces[ns->kind] == ns->inode))
            continue;
        struct found_container *container =
            discovery_container_of(&atlas->discovery, ns->first_process);
        if (container)
            add_container(atlas, entry, container);
    }
}

static void show_container(struct atlas *atlas, const struct found_container *container)
{
    const struct nsi_task *init = init_of(atlas, container);

    for (struct atlas_entry *entry = atlas->entries; entry < atlas->entries + atlas->count;
         entry++) {
        entry->shown |= init && init->namespaces[entry->ns->kind] == entry->ns->inode;
        for (size_t i = 0; i < entry->container_count; i++)
            entry->shown |= entry->containers[i] == container;
    }
}

int atlas_build(struct atlas *atlas, const struct atlas_request *request, struct error *err)
{
    if (discovery_read(&atlas->discovery, request->roots, err) < 0 ||
        take_snapshot(atlas, request, err) < 0)
        return error_code(err);
    discovery_guess_from(&atlas->discovery, atlas->snapshot);
    discovery_name_all(&atlas->discovery);
    assign_containers(atlas);

    for (size_t i = 0; i < request->names->count; i++) {
        struct found_container *container;

        if (discovery_find(&atlas->discovery, request->names->items[i], &container, err) < 0)
            return error_code(err);
        if (!container->running)
            return error_set(err, ESRCH, "%s is not running", container->id);
        show_container(atlas, container);
    }
    for (struct atlas_entry *entry = atlas->entries; entry < atlas->entries + atlas->count; entry++)
        entry->shown = (entry->shown || !request->names->count) &&
                       (request->kinds & NSI_KIND_BIT(entry->ns->kind));
    return 0;
}

void atlas_clear(struct atlas *atlas)
{
    for (size_t i = 0; i < atlas->count; i++)
        free(atlas->entries[i].containers);
    free(atlas->entries);
    nsi_snapshot_free(atlas->snapshot);
    discovery_clear(&atlas->discovery);
}
