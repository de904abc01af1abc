/* Adds the containers that the library finds by their cgroups, but that have no readable state. */
#include <string.h>

#include "check/discovery.h"
#include "util/text.h"

/*
 * Whether this container was already found, either by its id or because `cgroup` is inside the
 * cgroup of a running container. A container can give its child cgroups any name, so an id in such
 * a name does not mean another container.
 */
static bool is_recorded(const struct discovery *discovery, const char *id, const char *cgroup)
{
    for (size_t i = 0; i < discovery->count; i++) {
        const struct found_container *known = discovery->items[i];

        /* Two engines may each have a container of one name, but not of one random id. */
        if (strcmp(known->id, id) == 0 && (strlen(id) == ID_LENGTH || !known->record.cgroup_count))
            return true;
    }
    for (size_t i = 0; i < discovery->count; i++) {
        const struct found_container *known = discovery->items[i];

        for (size_t j = 0; known->running && j < known->record.cgroup_count; j++)
            if (path_below(cgroup, known->record.cgroups[j].path))
                return true;
    }
    return false;
}

/* A runtime creates the state directory, then the cgroup, and writes the state file last. */
static bool is_being_created(const struct discovery *discovery, const char *id)
{
    for (size_t i = 0; i < discovery->unfinished.count; i++)
        if (strcmp(basename(discovery->unfinished.items[i]), id) == 0)
            return true;
    return false;
}

static bool is_accounted_for(const struct discovery *discovery, const char *id, const char *cgroup)
{
    return is_recorded(discovery, id, cgroup) || is_being_created(discovery, id);
}

static bool needs_no_guess(const char *id, const char *cgroup, void *discovery)
{
    /* A path such as "/" is that of rtprobe's own container, and would seem to hold every task. */
    if (!cgroup[strspn(cgroup, "/.")] || is_accounted_for(discovery, id, cgroup))
        return true;
    if (*id != '.' && !strchr(id, '/')) /* the id becomes part of a path */
        discovery_read_late(discovery, id);
    return is_accounted_for(discovery, id, cgroup);
}

static void add_guess(struct discovery *discovery, const struct nsi_listed_container *listed)
{
    const struct nsi_identity *identity = listed->identity;
    struct found_container *container = discovery_add(discovery, identity->id);

    container->running = container->record.untrusted = true;
    container->listed = !discovery->limited;
    container->cgroup_engine = identity->engine;
    container->is_machine = identity->engine == NSI_ENGINE_NSPAWN ||
                            identity->engine == NSI_ENGINE_LXC ||
                            identity->engine == NSI_ENGINE_LIBVIRT;
    container->record.init_pid = listed->record->init_pid;
    container->record.init_start_ticks = listed->record->init_start_ticks;
    container->record.sandboxed = listed->record->sandboxed;
    found_add_cgroup(container, NULL, identity->cgroup);
}

/* `snapshot` may be NULL. */
static int guess(struct discovery *discovery, struct nsi_snapshot *snapshot)
{
    struct nsi_list_options options = NSI_LIST_OPTIONS_INIT;
    const struct nsi_listed_container *listed;
    struct nsi_containers *list;
    int r = discovery->resolver ? 0 : nsi_resolver_new(NULL, &discovery->resolver);

    options.max_threads = scan_thread_count();
    options.snapshot = snapshot;
    options.skip = needs_no_guess;
    options.context = discovery;
    if (r < 0 || (r = nsi_containers_list(discovery->resolver, &options, &list)) < 0)
        return r;
    discovery->guessed = true;
    if (!snapshot && nsi_snapshot_is_partial(nsi_containers_snapshot(list)) && !discovery->limited)
        strings_add(&discovery->unreadable, "/proc hides other users' processes (hidepid)");
    for (size_t i = 0; (listed = nsi_containers_get(list, i)); i++)
        add_guess(discovery, listed);
    nsi_containers_free(list);
    return 0;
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
