/* Finds containers that have no readable state file, from the names of their cgroups. */
#include <string.h>

#include "check/discovery.h"
#include "util/text.h"

/*
 * The prefixes that engines put before an id. "libpod-conmon-" and "crio-conmon-" are left out,
 * because they name a container's monitor.
 */
static const char *const prefixes[] = {
    "", "docker-", "libpod-", "libpod-payload-", "crio-", "cri-containerd-", "nerdctl-",
};

static const char *id_in_part(const char *part, size_t length)
{
    /* The cgroupfs driver uses systemd's "slice:prefix:name" literally as a directory name. */
    const char *colon = memrchr(part, ':', length);
    const char *start = colon ? colon + 1 : part;

    for (size_t i = 0; i < ARRAY_SIZE(prefixes); i++) {
        if (!text_starts_with(start, prefixes[i]))
            continue;
        const char *id = start + strlen(prefixes[i]);
        if (strspn(id, "0123456789abcdef") != ID_LENGTH)
            continue;
        size_t rest = (size_t)(part + length - id) - ID_LENGTH;
        if (rest == 0 || (rest == strlen(".scope") && text_starts_with(id + ID_LENGTH, ".scope")))
            return id;
    }
    return NULL;
}

char *cgroup_container_id(const char *path, size_t from, size_t *length)
{
    for (const char *part = path + from; *(part += strspn(part, "/"));) {
        size_t part_length = strcspn(part, "/");
        const char *id = id_in_part(part, part_length);

        part += part_length;
        if (id) {
            *length = (size_t)(part - path);
            return xstrndup(id, ID_LENGTH);
        }
    }
    return NULL;
}

/*
 * Whether this container was already found, either by its id or because `path` is inside the cgroup
 * of a running container. A container can give its child cgroups any name, so an id in such a name
 * does not mean another container.
 */
static bool is_recorded(const struct discovery *discovery, const char *id, const char *path)
{
    for (size_t i = 0; i < discovery->count; i++) {
        const struct found_container *known = discovery->items[i];

        if (strcmp(known->id, id) == 0)
            return true;
        for (size_t j = 0; known->running && j < known->record.cgroup_count; j++)
            if (path_below(path, known->record.cgroups[j].path))
                return true;
    }
    return false;
}

/*
 * If rtprobe itself runs in a container, returns the length of the prefix of `path` that is that
 * container's cgroup. Otherwise returns 0.
 */
static size_t own_container_length(const struct nsi_task *host_init, const char *path)
{
    size_t longest = 0;

    for (size_t i = 0; host_init && i < host_init->cgroup_count; i++) {
        const char *own = host_init->cgroups[i].path;
        size_t length = 0;

        for (char *id; (id = cgroup_container_id(own, length, &length)); free(id))
            if (length > longest && strncmp(own, path, length) == 0)
                longest = length;
    }
    return longest;
}

static const struct nsi_task *oldest_process_in(struct nsi_snapshot *snapshot, const char *top)
{
    const struct nsi_task *task, *oldest = NULL;

    for (size_t i = 0; (task = nsi_snapshot_task(snapshot, i)); i++)
        if (task->pid == task->tid && task_is_in_cgroup(task, top) &&
            nsi_snapshot_load(snapshot, task, NSI_READ_STAT, 0) == 0 && !task->exiting &&
            (!oldest || task->start_ticks < oldest->start_ticks))
            oldest = task;
    return oldest;
}

/* A runtime creates the state directory, then the cgroup, and writes the state file last. */
static bool is_being_created(const struct discovery *discovery, const char *id)
{
    for (size_t i = 0; i < discovery->unfinished.count; i++)
        if (text_ends_with(discovery->unfinished.items[i], id))
            return true;
    return false;
}

static bool is_accounted_for(const struct discovery *discovery, const char *id, const char *path)
{
    return is_recorded(discovery, id, path) || is_being_created(discovery, id);
}

static void add_guess(struct discovery *discovery, struct nsi_snapshot *snapshot, const char *id,
                      const char *top)
{
    const struct nsi_task *init = oldest_process_in(snapshot, top);
    const struct nsi_task *host_init = nsi_snapshot_find_process(snapshot, 1);

    if (!init)
        return;
    struct found_container *container = discovery_add(discovery, id);
    container->running = container->record.untrusted = true;
    container->listed = !discovery->limited;
    container->record.init_pid = init->pid;
    container->record.init_start_ticks = init->start_ticks;
    found_add_cgroup(container, NULL, top);

    /*
     * If this process is in the host's mount namespace, it is not the container's init but a
     * hypervisor or a runtime. The container then counts as sandboxed.
     */
    nsi_snapshot_load(snapshot, init, 0, NSI_KIND_BIT(NSI_MNT));
    container->record.sandboxed =
        host_init && nsi_snapshot_load(snapshot, host_init, 0, NSI_KIND_BIT(NSI_MNT)) == 0 &&
        host_init->namespaces[NSI_MNT] == init->namespaces[NSI_MNT];
}

/*
 * With the cgroupfs driver, a Podman pod's cgroup is named by its id alone, as Docker's containers
 * are. `rest` is the part of the task's path below that cgroup. Returns true if the task is a pod's
 * monitor, which unlike a container's processes is in the host's PID namespace.
 */
static bool is_pods_monitor(struct nsi_snapshot *snapshot, const struct nsi_task *task,
                            const char *rest)
{
    return strcmp(rest, "/conmon") == 0 &&
           (nsi_snapshot_load(snapshot, task, NSI_READ_STATUS, 0) == -ESRCH ||
            task->ns_pid_count == 1);
}

static void guess_by_id(struct discovery *discovery, struct nsi_snapshot *snapshot,
                        const struct nsi_task *task, const char *path, size_t from)
{
    size_t length = 0, inner_length = 0;
    AUTO_FREE char *id = cgroup_container_id(path, from, &length);

    if (!id || is_accounted_for(discovery, id, path) ||
        is_pods_monitor(snapshot, task, path + length))
        return;
    if (text_starts_with(path + length, "/libpod-")) { /* `id` is that of a pod */
        AUTO_FREE char *inner = cgroup_container_id(path, length, &inner_length);

        if (inner) {
            guess_by_id(discovery, snapshot, task, path, length);
            return;
        }
    }
    discovery_read_late(discovery, id);
    AUTO_FREE char *top = xstrndup(path, length);
    if (!is_accounted_for(discovery, id, path))
        add_guess(discovery, snapshot, id, top);
}

/* Finds a machine of `systemd-nspawn --register=no`. Its systemd unit's name is used as its id. */
static void guess_machine(struct discovery *discovery, struct nsi_snapshot *snapshot,
                          const struct nsi_task *task, const char *path)
{
    size_t length = cgroup_length_to(path, NSPAWN_PAYLOAD);

    if (length <= strlen("/" NSPAWN_PAYLOAD) ||
        nsi_snapshot_load(snapshot, task, NSI_READ_STAT, 0) < 0)
        return;
    const struct nsi_task *parent = nsi_snapshot_find_process(snapshot, task->parent_pid);
    if (!parent || nsi_snapshot_load(snapshot, parent, NSI_READ_STAT, 0) < 0 ||
        strcmp(parent->name, NSPAWN) != 0)
        return;
    AUTO_FREE char *top = xstrndup(path, length);
    AUTO_FREE char *unit = xstrndup(path, length - strlen("/" NSPAWN_PAYLOAD));
    size_t known = discovery->count;

    if (!is_recorded(discovery, basename(unit), path))
        add_guess(discovery, snapshot, basename(unit), top);
    if (discovery->count > known)
        discovery->items[known]->is_machine = true;
}

void discovery_guess_from(struct discovery *discovery, struct nsi_snapshot *snapshot)
{
    const struct nsi_task *task, *host_init = nsi_snapshot_find_process(snapshot, 1);

    discovery->guessed = true;
    if (host_init)
        nsi_snapshot_load(snapshot, host_init, NSI_READ_CGROUPS, 0);
    for (size_t i = 0; (task = nsi_snapshot_task(snapshot, i)); i++) {
        for (size_t j = 0; j < task->cgroup_count; j++) {
            const char *path = task->cgroups[j].path;

            if (j && strcmp(path, task->cgroups[j - 1].path) == 0)
                continue;
            if (strlen(path) >= ID_LENGTH)
                guess_by_id(discovery, snapshot, task, path, own_container_length(host_init, path));
            guess_machine(discovery, snapshot, task, path);
        }
    }
}

int discovery_guess(struct discovery *discovery, struct error *err)
{
    AUTO_SNAPSHOT struct nsi_snapshot *snapshot = NULL;
    struct nsi_query query = NSI_QUERY_INIT;

    if (discovery->guessed)
        return 0;
    query.fields = NSI_READ_CGROUPS;
    query.max_threads = scan_thread_count();
    int r = nsi_snapshot_take(&query, &snapshot);
    if (r < 0)
        return error_set(err, EIO, "cannot read /proc: %s", strerror(-r));
    if (nsi_snapshot_is_partial(snapshot) && !discovery->limited)
        strings_add(&discovery->unreadable, "/proc hides other users' processes (hidepid)");
    discovery_guess_from(discovery, snapshot);
    return 0;
}
