/* Adds the containers that the library finds by their cgroups, but that have no readable state. */
#include <string.h>

#include "check/discovery.h"
#include "util/text.h"

/*
 * A container can give its child cgroups any name, so an id in such a name does not mean another
 * container.
 */
static bool is_in_known_cgroup(const struct discovery *discovery, const char *cgroup)
{
    for (size_t i = 0; i < discovery->count; i++) {
        const struct found_container *known = discovery->items[i];

        for (size_t j = 0; known->running && j < known->record.cgroup_count; j++)
            if (path_below(cgroup, known->record.cgroups[j].path))
                return true;
    }
    return false;
}

static bool is_known_id(const struct discovery *discovery, const char *id, bool is_machine)
{
    for (size_t i = 0; i < discovery->count; i++) {
        const struct found_container *known = discovery->items[i];

        /* Two engines may each have a container of one name, but not of one random id. */
        if (strcmp(known->id, id) == 0 &&
            (strlen(id) == ID_LENGTH ||
             (!known->record.cgroup_count && known->is_machine == is_machine)))
            return true;
    }
    /* An OCI runtime creates the state directory, then the cgroup, and the state file last. */
    for (size_t i = 0; !is_machine && i < discovery->unfinished.count; i++)
        if (strcmp(basename(discovery->unfinished.items[i]), id) == 0)
            return true;
    return false;
}

/* Whether a shorter id is known depends on the engine, so needs_guess() decides that later. */
static bool is_accounted_for(const struct discovery *discovery, const char *id, const char *cgroup)
{
    return (strlen(id) == ID_LENGTH && is_known_id(discovery, id, false)) ||
           is_in_known_cgroup(discovery, cgroup);
}

static bool can_skip(const char *id, const char *cgroup, void *discovery)
{
    /* A path such as "/" is that of rtprobe's own container, and would seem to hold every task. */
    if (!cgroup[strspn(cgroup, "/.")] || is_accounted_for(discovery, id, cgroup))
        return true;
    if (*id != '.' && !strchr(id, '/')) /* the id becomes part of a path */
        discovery_read_late(discovery, id);
    return is_accounted_for(discovery, id, cgroup);
}

static bool is_machine(const struct nsi_identity *identity)
{
    return identity->engine == NSI_ENGINE_NSPAWN || identity->engine == NSI_ENGINE_LXC ||
           identity->engine == NSI_ENGINE_LIBVIRT;
}

static bool needs_guess(const struct discovery *discovery, struct nsi_snapshot *snapshot,
                        const struct nsi_listed_container *listed)
{
    const struct nsi_identity *identity = listed->identity;
    const struct nsi_task *parent = nsi_snapshot_find_process(snapshot, listed->init->parent_pid);

    /* Other sandboxes name a cgroup `payload` too. */
    if (identity->engine == NSI_ENGINE_NSPAWN && identity->certainty != NSI_CERTAIN && parent &&
        nsi_snapshot_load(snapshot, parent, NSI_READ_STAT, 0) == 0 &&
        strcmp(parent->name, NSPAWN) != 0)
        return false;
    return !is_known_id(discovery, identity->id, is_machine(identity));
}

/* Whether this is an engine's container in an LXC guest or the like, and in no other container. */
static bool runs_in_machine(const struct nsi_identity *identity)
{
    for (const struct nsi_identity *outer = identity->enclosing; outer; outer = outer->enclosing)
        if (!is_machine(outer))
            return false;
    return identity->enclosing && strlen(identity->id) == ID_LENGTH;
}

static void add_guess(struct discovery *discovery, const struct nsi_listed_container *listed)
{
    const struct nsi_identity *identity = listed->identity;
    struct found_container *container = discovery_add(discovery, identity->id);

    container->running = container->record.untrusted = true;
    container->listed = !discovery->limited;
    container->cgroup_engine = identity->engine;
    container->is_machine = is_machine(identity);
    container->record.init_pid = listed->record->init_pid;
    container->record.init_start_ticks = listed->record->init_start_ticks;
    container->record.sandboxed = listed->record->sandboxed;
    found_add_cgroup(container, NULL, identity->cgroup);
}

/* Adds the outermost containers, which are in `list`, and the containers that run in machines. */
static int add_guesses(struct discovery *discovery, const struct nsi_containers *list,
                       struct nsi_list_options options)
{
    AUTO_FREE bool *needed = xcalloc(nsi_containers_count(list) + 1, sizeof(*needed));
    const struct nsi_listed_container *listed;
    struct nsi_containers *nested = NULL;
    bool has_machine = false;

    options.snapshot = nsi_containers_snapshot(list);
    options.nested = true;
    /* Decide on all before adding any, so that one guess cannot hide another. */
    for (size_t i = 0; (listed = nsi_containers_get(list, i)); i++) {
        needed[i] = needs_guess(discovery, options.snapshot, listed);
        has_machine |= is_machine(listed->identity);
    }
    int r = has_machine ? nsi_containers_list(discovery->resolver, &options, &nested) : 0;
    for (size_t i = 0; (listed = nsi_containers_get(list, i)); i++)
        if (needed[i])
            add_guess(discovery, listed);
    for (size_t i = 0; nested && (listed = nsi_containers_get(nested, i)); i++)
        if (runs_in_machine(listed->identity) && !discovery_with_init(discovery, listed->init->pid))
            add_guess(discovery, listed);
    nsi_containers_free(nested);
    return r;
}

/* A process whose cgroup is not known may be in a container that was not found. */
static void note_hidden_processes(struct discovery *discovery, const struct nsi_snapshot *snapshot)
{
    const struct nsi_task *task;

    if (nsi_snapshot_is_partial(snapshot)) {
        strings_add(&discovery->unreadable, "/proc hides other users' processes (hidepid)");
        return;
    }
    for (size_t i = 0; (task = nsi_snapshot_task(snapshot, i)); i++) {
        if (task->denied && !task->cgroup_count) {
            strings_addf(
                &discovery->unreadable,
                "cannot read /proc/%d/cgroup: access is denied, or a path in it is too long",
                task->pid);
            return;
        }
    }
}

/* `snapshot` may be NULL. */
static int guess(struct discovery *discovery, struct nsi_snapshot *snapshot)
{
    struct nsi_list_options options = NSI_LIST_OPTIONS_INIT;
    struct nsi_containers *list;
    int r = discovery->resolver ? 0 : nsi_resolver_new(NULL, &discovery->resolver);

    options.max_threads = scan_thread_count();
    options.snapshot = snapshot;
    options.skip = can_skip;
    options.context = discovery;
    if (r < 0 || (r = nsi_containers_list(discovery->resolver, &options, &list)) < 0)
        return r;
    discovery->guessed = true;
    if (!snapshot && !discovery->limited)
        note_hidden_processes(discovery, nsi_containers_snapshot(list));
    r = add_guesses(discovery, list, options);
    nsi_containers_free(list);
    return r;
}

void discovery_guess_from(struct discovery *discovery, struct nsi_snapshot *snapshot)
{
    int r = guess(discovery, snapshot);

    if (r < 0)
        strings_addf(&discovery->unreadable, "cannot read /proc: %s", strerror(-r));
}

int discovery_guess(struct discovery *discovery, struct error *err)
{
    int r = discovery->guessed ? 0 : guess(discovery, NULL);

    return r < 0 ? error_set(err, EIO, "cannot read /proc: %s", strerror(-r)) : 0;
}
