/* Finds the container of a process or a cgroup, and decides how certain that is. */
#include <ctype.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#include "resolver.h"

#define NAME_IN(names, value)                                                                      \
    ((unsigned)(value) < sizeof(names) / sizeof(*(names)) ? (names)[value] : NULL)

const char *nsi_engine_name(enum nsi_engine engine)
{
    static const char *const names[] = {
        [NSI_ENGINE_UNKNOWN] = "unknown", [NSI_ENGINE_DOCKER] = "docker",
        [NSI_ENGINE_PODMAN] = "podman",   [NSI_ENGINE_CONTAINERD] = "containerd",
        [NSI_ENGINE_CRIO] = "cri-o",      [NSI_ENGINE_KATA] = "kata",
        [NSI_ENGINE_LXC] = "lxc",         [NSI_ENGINE_NSPAWN] = "systemd-nspawn",
        [NSI_ENGINE_LIBVIRT] = "libvirt", [NSI_ENGINE_GARDEN] = "garden",
    };

    return NAME_IN(names, engine);
}

const char *nsi_qos_name(enum nsi_qos qos)
{
    static const char *const names[] = {"unknown", "guaranteed", "burstable", "besteffort"};

    return NAME_IN(names, qos);
}

const char *nsi_certainty_name(enum nsi_certainty certainty)
{
    static const char *const names[] = {"claimed", "unverified", "certain"};

    return NAME_IN(names, certainty);
}

/* `is_inside` tells whether the process is within the root of the caller's cgroup namespace. */
static void place_one(struct nsi_resolver *resolver, const struct nsi_cgroup *cgroup,
                      bool is_inside, struct placement *placement)
{
    enum nsi_certainty certainty = NSI_CERTAIN;
    size_t trusted_length = 0;

    placement->controllers = cgroup->controllers;
    placement->full_path = cgroup->path;
    placement->root = NULL;
    if (resolver->in_cgroup_namespace) {
        const struct hierarchy *hierarchy = nsip_find_hierarchy(resolver, cgroup->controllers);
        const char *root = hierarchy ? hierarchy->namespace_root : NULL;

        if (!root || !hierarchy->is_whole)
            certainty = NSI_UNVERIFIED;
        if (!root && is_inside && *resolver->own_container)
            root = resolver->own_container;
        const char *full = nsip_full_path(root, cgroup->path, placement->buffer);
        if (full) {
            placement->full_path = full;
            placement->root = root;
        } else {
            certainty = NSI_UNVERIFIED;
        }
    }
    for (size_t i = 0; i < resolver->trusted_count; i++) {
        const char *parent = resolver->trusted_parents[i];

        if (placement->root != resolver->own_container && strlen(parent) >= trusted_length &&
            nsip_path_is_within(placement->full_path, parent)) {
            trusted_length = strlen(parent);
            certainty = NSI_CERTAIN;
        }
    }
    nsip_match_path(placement->full_path, trusted_length, certainty, &placement->matches);
}

/*
 * On v1, a process has a cgroup in each hierarchy, and engines do not use them all. Prefer the one
 * that is hardest to forge, then the one that says most, and then one that has a controller.
 */
static unsigned rank_of(const struct placement *placement)
{
    const struct matches *matches = &placement->matches;

    if (!matches->count)
        return 0;
    return (unsigned)matches->items[0].certainty << 8 | (unsigned)matches->count << 2 |
           (unsigned)(matches->items[matches->count - 1].pod.length > 0) << 1 |
           (unsigned)nsip_names_controller(placement->controllers);
}

static bool names_other_container(const struct match *a, const struct match *b)
{
    return a->id.length != b->id.length || memcmp(a->id.text, b->id.text, a->id.length) != 0;
}

/*
 * Whether the outermost container of this cgroup casts doubt on a different answer from another
 * hierarchy. It does not if a user named it, or if a cgroup namespace may hide one further out.
 */
static bool can_dispute(const struct nsi_resolver *resolver, const struct placement *placement)
{
    const struct match *outermost = placement->matches.items;

    if (!placement->matches.count || outermost->certainty == NSI_CLAIMED || outermost->ambiguous)
        return false;
    return outermost->certainty == NSI_CERTAIN || !resolver->in_cgroup_namespace ||
           (placement->root && placement->root != resolver->own_container);
}

int nsip_place(struct nsi_resolver *resolver, const struct nsi_cgroup *cgroups, size_t count,
               struct placement *placement)
{
    const struct nsi_cgroup *best = NULL;
    bool is_inside = resolver->in_cgroup_namespace, root_is_known = false, disagree = false;
    unsigned best_rank = 0;
    struct placement other;

    for (size_t i = 0; is_inside && i < count; i++)
        is_inside = !nsip_path_is_within(cgroups[i].path, "/..");
    for (const struct nsi_cgroup *cgroup = cgroups; cgroup < cgroups + count; cgroup++) {
        struct placement *tried = best ? &other : placement;

        /*
         * Most hierarchies have the same path. But from a cgroup namespace, more of it may be known
         * in one than in another.
         */
        if (best && strcmp(cgroup->path, best->path) == 0 &&
            (!resolver->in_cgroup_namespace ||
             placement->matches.items[0].certainty == NSI_CERTAIN)) {
            if (!nsip_names_controller(placement->controllers) &&
                nsip_names_controller(cgroup->controllers)) {
                placement->controllers = cgroup->controllers;
                best_rank = rank_of(placement);
            }
            continue;
        }
        place_one(resolver, cgroup, is_inside, tried);
        root_is_known |= tried->root && *tried->root;
        if (best && can_dispute(resolver, &other) && can_dispute(resolver, placement))
            disagree |= names_other_container(other.matches.items, placement->matches.items);
        if (rank_of(tried) <= best_rank)
            continue;
        if (best)
            place_one(resolver, cgroup, is_inside, placement);
        best = cgroup;
        best_rank = rank_of(placement);
    }
    if (!best)
        return is_inside && !root_is_known ? -ENODATA : -ENOENT;
    placement->disputed = disagree;
    for (size_t i = 0; disagree && i < placement->matches.count; i++)
        if (placement->matches.items[i].certainty == NSI_CERTAIN)
            placement->matches.items[i].certainty = NSI_UNVERIFIED;
    return 0;
}

void nsip_check_owner(struct nsi_resolver *resolver, struct placement *placement)
{
    struct matches *matches = &placement->matches;
    char parent[PATH_MAX];
    struct stat dir;

    if (matches->items[0].certainty != NSI_UNVERIFIED || placement->root == resolver->own_container)
        return;
    const struct hierarchy *hierarchy = nsip_find_hierarchy(resolver, placement->controllers);
    const char *full = placement->full_path;
    size_t length = (size_t)((const char *)memrchr(full, '/', matches->items[0].end) - full);
    if (!hierarchy || length >= sizeof(parent))
        return;
    /* The container's own cgroup would not tell: runtimes may give it to the container's user. */
    *(char *)mempcpy(parent, full, length) = '\0';
    const char *below = nsip_path_in_mount(hierarchy, parent);
    if (!below || fstatat(hierarchy->fd, below, &dir, 0) < 0 || !dir.st_uid ||
        dir.st_uid == hierarchy->owner_uid)
        return;
    for (size_t i = 0; i < matches->count; i++) {
        matches->items[i].certainty = NSI_CLAIMED;
        matches->items[i].owner_uid = dir.st_uid;
    }
}

/* Copies an id, and decodes the \xNN escapes of a systemd unit's name. Returns the end. */
static char *copy_id(char *to, const struct match *match)
{
    const char *from = match->id.text, *end = from + match->id.length;

    if (!match->escaped)
        return mempcpy(to, from, match->id.length);
    while (from < end) {
        bool is_escape = end - from >= 4 && from[0] == '\\' && from[1] == 'x' &&
                         isxdigit((unsigned char)from[2]) && isxdigit((unsigned char)from[3]);
        long byte = is_escape ? strtol((char[]){from[2], from[3], '\0'}, NULL, 16) : 0;

        *to++ = (char)(byte ? byte : *from);
        from += byte ? 4 : 1;
    }
    return to;
}

/* Copies a pod's UID. A slice's name has "_" for each "-". Returns the end. */
static char *copy_pod(char *to, struct span pod)
{
    char *end = mempcpy(to, pod.text, pod.length);

    while ((to = memchr(to, '_', (size_t)(end - to))))
        *to = '-';
    return end;
}

int nsip_identity_new(const struct placement *placement, size_t count,
                      struct nsi_identity **identity)
{
    const struct match *matches = placement->matches.items;
    size_t text_bytes = 0;

    if (!count)
        return -ENOENT;
    for (size_t i = 0; i < count; i++)
        text_bytes += matches[i].id.length + matches[i].pod.length + 2 +
                      nsip_namespace_path_bytes(placement->root, matches[i].end);
    struct nsi_identity *chain = malloc(count * sizeof(*chain) + text_bytes);
    if (!chain)
        return -ENOMEM;

    char *text = (char *)(chain + count);
    for (size_t i = 0; i < count; i++) {
        const struct match *match = &matches[count - 1 - i];

        chain[i] = (struct nsi_identity){
            .id = text,
            .enclosing = i + 1 < count ? &chain[i + 1] : NULL,
            .engine = match->engine,
            .qos = match->qos,
            .certainty = match->certainty,
            .owner_uid = match->owner_uid,
            .rootless = match->owner_uid != 0,
        };
        text = stpcpy(copy_id(text, match), "") + 1;
        chain[i].pod_uid = match->pod.length ? text : NULL;
        text = stpcpy(copy_pod(text, match->pod), "") + 1;
        chain[i].cgroup = text;
        text = nsip_namespace_path(placement->root, placement->full_path, match->end, text) + 1;
    }
    *identity = chain;
    return 0;
}

void nsi_identity_free(struct nsi_identity *identity)
{
    free(identity);
}

static bool is_in_host_pid_namespace(const struct nsi_resolver *resolver, pid_t pid)
{
    SCOPED_FD int fd = nsip_task_dir_open(resolver->proc_fd, pid, pid);
    struct nsi_task task = {0};
    bool on_host = nsip_task_read((struct task_dir){fd}, &task, NSI_READ_STATUS, 0) == 0 &&
                   task.ns_pid_count == 1;

    nsip_task_clear(&task);
    return on_host;
}

/* `pid` is the process that has these cgroups, or 0. */
static int identify(struct nsi_resolver *resolver, const struct nsi_cgroup *cgroups, size_t count,
                    pid_t pid, struct nsi_identity **identity)
{
    struct placement placement;
    struct matches *matches = &placement.matches;
    int r = nsip_place(resolver, cgroups, count, &placement);

    if (r < 0)
        return r;
    if (pid && matches->items[matches->count - 1].may_be_monitor &&
        is_in_host_pid_namespace(resolver, pid) && --matches->count == 0)
        return -ENOENT;
    nsip_check_owner(resolver, &placement);
    return nsip_identity_new(&placement, matches->count, identity);
}

/* For a task whose v1 cgroups are all "/", which may only mean that it is exiting. */
static int identify_by_live_thread(struct nsi_resolver *resolver, const struct nsi_task *task,
                                   pid_t pid, struct nsi_identity **identity)
{
    struct nsi_task live = {0};
    int r = nsip_read_live_cgroups(resolver, pid, &live);

    if (r == 0)
        r = identify(resolver, live.cgroups, live.cgroup_count, pid, identity);
    nsip_task_clear(&live);
    /* An exiting process keeps its v2 cgroup, but on such a host an engine need not use v2. */
    for (size_t i = 0; r == -ESRCH && i < task->cgroup_count; i++)
        if (!*task->cgroups[i].controllers &&
            identify(resolver, &task->cgroups[i], 1, pid, identity) == 0)
            r = 0;
    return r;
}

int nsi_container_identify(struct nsi_resolver *resolver, pid_t pid, struct nsi_identity **identity)
{
    SCOPED_MEMORY char *text = NULL;
    struct nsi_task task = {0};
    char path[32];

    if (pid <= 0)
        return -EINVAL;
    stpcpy(nsip_put_task_dir(path, pid, pid), "/cgroup");
    int r = nsip_read_record(resolver->proc_fd, path, &text);
    if (r == 0)
        r = nsip_parse_cgroups(text, &task);
    if (r == 0)
        r = nsip_may_hide_cgroups(&task)
                ? identify_by_live_thread(resolver, &task, pid, identity)
                : identify(resolver, task.cgroups, task.cgroup_count, pid, identity);
    nsip_task_clear(&task);
    return r;
}

int nsi_container_identify_pidfd(struct nsi_resolver *resolver, int pidfd,
                                 struct nsi_identity **identity)
{
    struct nsi_identity *found = NULL;
    pid_t pid, pid_after;
    int r = nsip_pid_of_pidfd(resolver->proc_fd, pidfd, &pid);

    if (r < 0 || pid <= 0)
        return r < 0 ? r : -ESRCH;
    r = nsi_container_identify(resolver, pid, &found);
    /* If the process still has its PID, then no other process had that PID in between. */
    if (nsip_pid_of_pidfd(resolver->proc_fd, pidfd, &pid_after) < 0 || pid_after != pid)
        r = -ESRCH;
    if (r < 0)
        nsi_identity_free(found);
    else
        *identity = found;
    return r;
}

int nsi_container_identify_cgroup(struct nsi_resolver *resolver, const char *controller,
                                  const char *path, struct nsi_identity **identity)
{
    const struct nsi_cgroup cgroup = {controller ? controller : "", path};

    return *path == '/' ? identify(resolver, &cgroup, 1, 0, identity) : -EINVAL;
}

int nsi_container_identify_cgroup_id(struct nsi_resolver *resolver, const char *controller,
                                     uint64_t id, struct nsi_identity **identity)
{
    const struct hierarchy *hierarchy = nsip_find_hierarchy(resolver, controller);
    char full[PATH_MAX];
    int r = hierarchy ? nsip_find_cgroup(hierarchy, id, full) : -ENODEV;

    if (r < 0)
        return r;
    const char *root = hierarchy->namespace_root;
    SCOPED_MEMORY char *path = malloc(nsip_namespace_path_bytes(root, strlen(full)));
    if (!path)
        return -ENOMEM;
    nsip_namespace_path(root, full, strlen(full), path);
    return nsi_container_identify_cgroup(resolver, controller, path, identity);
}
