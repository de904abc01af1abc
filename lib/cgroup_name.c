/*
 * The names that engines give to cgroups. A path is read from the top down, because whoever
 * controls a cgroup can name everything below it. docs/library.md lists the layouts.
 */
#include "cgroup_name.h"

#include <string.h>

#define ID_LENGTH 64
#define MIN_POD_UID_LENGTH 32 /* a static pod's UID has no dashes */
#define MAX_POD_UID_LENGTH 36
#define GARDEN_ID_LENGTH 28
#define HEX_DIGITS "0123456789abcdef"

#define COUNT(array) (sizeof(array) / sizeof(*(array)))
#define SPAN(literal)                                                                              \
    {                                                                                              \
        literal, sizeof(literal) - 1                                                               \
    }

struct named_engine {
    struct span name;
    enum nsi_engine engine;
};

/* What comes before an id and its separator. Monitors have other prefixes, such as crio-conmon. */
static const struct named_engine id_prefixes[] = {
    {SPAN("docker"), NSI_ENGINE_DOCKER},
    {SPAN("cri-containerd"), NSI_ENGINE_CONTAINERD},
    {SPAN("containerd"), NSI_ENGINE_CONTAINERD},
    {SPAN("nerdctl"), NSI_ENGINE_CONTAINERD},
    {SPAN("crio"), NSI_ENGINE_CRIO},
    {SPAN("libpod"), NSI_ENGINE_PODMAN},
    {SPAN("libpod-payload"), NSI_ENGINE_PODMAN},
    {SPAN("kata"), NSI_ENGINE_KATA},
};

/* How the containers directly below a cgroup are named. */
enum children {
    BY_ID,
    BY_NAME,
    /* By name, if the parent is at the top of the path. Its own name is too common to go by. */
    BY_NAME_AT_TOP,
};

/* Besides systemd's slices and pods, these are the cgroups that engines put containers below. */
static const struct parent {
    struct span name;
    enum nsi_engine engine; /* of a child whose own name does not tell */
    enum children children;
} parents[] = {
    {SPAN("docker"), NSI_ENGINE_DOCKER},
    {SPAN("kubepods")},
    {SPAN("burstable")},
    {SPAN("besteffort")},
    {SPAN("kubelet")},
    {SPAN("libpod_parent"), NSI_ENGINE_PODMAN},
    {SPAN("default"), NSI_ENGINE_CONTAINERD, BY_NAME_AT_TOP}, /* containerd's namespaces */
    {SPAN("k8s.io"), NSI_ENGINE_CONTAINERD, BY_NAME},
    {SPAN("moby"), NSI_ENGINE_DOCKER},
    {SPAN("buildkit"), NSI_ENGINE_DOCKER, BY_NAME},
    {SPAN("buildx"), NSI_ENGINE_DOCKER},
    {SPAN("actions_job"), NSI_ENGINE_DOCKER}, /* GitHub Actions */
    {SPAN("azpl_job"), NSI_ENGINE_DOCKER},    /* Azure Pipelines */
    {SPAN("ecs")},
    {SPAN("kata_overhead"), NSI_ENGINE_KATA, BY_NAME},
    {SPAN("vc"), NSI_ENGINE_KATA},
    {SPAN("lxc"), NSI_ENGINE_LXC, BY_NAME},
    {SPAN("lxc.payload"), NSI_ENGINE_LXC, BY_NAME},
    {SPAN("machine")},
    {SPAN("garden"), NSI_ENGINE_GARDEN},
};

/* The state of reading one path. */
struct walk {
    const char *path;
    size_t trusted_length;
    struct span previous, part, next;
    const struct parent *parent; /* the row for `previous`, or NULL */
    size_t depth;                /* of `part`, below the root or the last container */
    struct match above;          /* what the cgroups above `part` say of a container there */
};

static bool equals(struct span a, struct span b)
{
    return a.length == b.length && memcmp(a.text, b.text, a.length) == 0;
}

static bool is(struct span span, const char *text)
{
    return equals(span, (struct span){text, strlen(text)});
}

/* If the span starts with `prefix` and ends with `suffix`, removes both and returns true. */
static inline bool strip(struct span *span, const char *prefix, const char *suffix)
{
    size_t before = strlen(prefix), after = strlen(suffix);

    if (span->length <= before + after || memcmp(span->text, prefix, before) != 0 ||
        memcmp(span->text + span->length - after, suffix, after) != 0)
        return false;
    *span = (struct span){span->text + before, span->length - before - after};
    return true;
}

static inline bool has(struct span span, const char *prefix, const char *suffix)
{
    return strip(&span, prefix, suffix);
}

static bool consists_of(struct span span, const char *characters)
{
    return strspn(span.text, characters) >= span.length;
}

/* What follows the last `separator`, or the whole span if it has none. */
static struct span after_last(struct span span, char separator)
{
    const char *at = memrchr(span.text, separator, span.length);

    return at ? (struct span){at + 1, (size_t)(span.text + span.length - at - 1)} : span;
}

/* Splits a name that ends with an id. `*before` keeps the separator. */
static bool split_id(struct span name, struct span *before, struct span *id)
{
    if (name.length < ID_LENGTH)
        return false;
    *before = (struct span){name.text, name.length - ID_LENGTH};
    *id = (struct span){name.text + before->length, ID_LENGTH};
    return consists_of(*id, HEX_DIGITS);
}

static size_t end_of(const struct walk *walk, struct span part)
{
    return (size_t)(part.text + part.length - walk->path);
}

static void lower(enum nsi_certainty *certainty, enum nsi_certainty most)
{
    if (*certainty > most)
        *certainty = most;
}

/* Lowers the certainty of every container below the current part. */
static void distrust(struct walk *walk, enum nsi_certainty most)
{
    if (end_of(walk, walk->part) > walk->trusted_length)
        lower(&walk->above.certainty, most);
}

static bool is_pod_uid(struct span uid)
{
    return uid.length >= MIN_POD_UID_LENGTH && uid.length <= MAX_POD_UID_LENGTH &&
           consists_of(uid, HEX_DIGITS "-_");
}

/* `name` is the pod's parent: the cgroup above it, or the word before it in its slice's name. */
static enum nsi_qos qos_below(struct span name)
{
    return is(name, "burstable")    ? NSI_QOS_BURSTABLE
           : is(name, "besteffort") ? NSI_QOS_BEST_EFFORT
           : is(name, "kubepods")   ? NSI_QOS_GUARANTEED
                                    : NSI_QOS_UNKNOWN;
}

/* Reads kubepods-burstable-podUID or machine-libpod_pod_ID, a slice's name without ".slice". */
static bool read_pod_slice(struct span name, struct match *match)
{
    struct span before, id;

    if (split_id(name, &before, &id) && has(before, "", "-libpod_pod_")) {
        match->pod = id;
        return true;
    }
    for (size_t length = MIN_POD_UID_LENGTH; length <= MAX_POD_UID_LENGTH && length < name.length;
         length++) {
        before = (struct span){name.text, name.length - length};
        id = (struct span){name.text + before.length, length};
        if (strip(&before, "", "-pod") && is_pod_uid(id)) {
            match->pod = id;
            match->qos = qos_below(after_last(before, '-'));
            return true;
        }
    }
    return false;
}

/*
 * Matches ID, PREFIX-ID and PREFIX-ID.scope. Also matches SLICE:PREFIX:ID, which is meant for
 * systemd, but becomes the directory's name if the runtime uses the cgroupfs driver.
 */
static bool match_id(const struct walk *walk, struct span name, struct match *match)
{
    struct span prefix;

    strip(&name, "", ".scope");
    if (!split_id(name, &prefix, &match->id))
        return false;
    if (!prefix.length) {
        match->engine = walk->parent ? walk->parent->engine : NSI_ENGINE_UNKNOWN;
        return true;
    }
    bool for_systemd = strip(&prefix, "", ":");
    if (for_systemd) {
        struct span slice = prefix;

        prefix = after_last(prefix, ':');
        slice.length -= prefix.length;
        if (strip(&slice, "", ".slice:"))
            read_pod_slice(slice, match);
    } else if (!strip(&prefix, "", "-") && !strip(&prefix, "", "_")) {
        return false;
    }
    for (size_t i = 0; i < COUNT(id_prefixes); i++) {
        if (equals(prefix, id_prefixes[i].name)) {
            match->engine = id_prefixes[i].engine;
            return true;
        }
    }
    return for_systemd && !has(prefix, "", "-conmon");
}

/* systemd-nspawn puts the container in `payload`, below its unit and beside its own process. */
static bool match_machine(const struct walk *walk, struct match *match)
{
    /* A user's service manager is no machine, whatever the user calls the cgroups below it. */
    if (!is(walk->next, "payload") || has(walk->part, "user@", ".service"))
        return false;
    match->engine = NSI_ENGINE_NSPAWN;
    match->end = end_of(walk, walk->next);
    match->escaped = strip(&match->id, "systemd-nspawn@", ".service") ||
                     strip(&match->id, "machine-", ".scope") ||
                     (is(walk->previous, "machine.slice") && strip(&match->id, "", ".scope"));
    /* With --keep-unit it can be any unit, but another program may use the name `payload` too. */
    match->ambiguous = !match->escaped;
    return true;
}

/* libvirt registers its containers as machines named lxc-PID-NAME. */
static bool is_libvirt_domain(struct span name)
{
    return has(name, "", ".libvirt-lxc") ||
           (strip(&name, "machine-lxc\\x2d", ".scope") && *name.text >= '0' && *name.text <= '9');
}

/* AWS Fargate has /ecs/TASK/TASK-NUMBER. */
static bool is_fargate_container(struct span task, struct span name)
{
    return name.length > task.length + 1 && name.text[task.length] == '-' && is_pod_uid(task) &&
           memcmp(name.text, task.text, task.length) == 0;
}

/* Whether the current part is a container because of its parent alone. */
static bool is_named_child(const struct walk *walk)
{
    const struct parent *parent = walk->parent;

    /* LXC and BuildKit add these cgroups below whichever parent they are configured to use. */
    if (!parent || has(walk->part, "lxc.monitor.", "") || has(walk->part, "lxc.payload.", "") ||
        (is(walk->previous, "buildkit") && is(walk->part, "buildkit")))
        return false;
    return parent->children == BY_NAME || (parent->children == BY_NAME_AT_TOP && walk->depth == 1);
}

/* Matches the containers whose cgroups have names other than an id of 64 digits. */
static bool match_name(const struct walk *walk, struct match *match)
{
    const struct parent *parent = walk->parent;
    struct span *id = &match->id;

    *id = walk->part;
    if (is_named_child(walk)) {
        match->engine = parent->engine;
        if (parent->children == BY_NAME_AT_TOP)
            lower(&match->certainty, NSI_UNVERIFIED);
    } else if (strip(id, "lxc.payload.", "")) {
        match->engine = NSI_ENGINE_LXC;
    } else if (strip(id, "system.slice:docker:", "")) { /* a step of `docker build` */
        match->engine = NSI_ENGINE_DOCKER;
    } else if (is_libvirt_domain(*id)) {
        match->engine = NSI_ENGINE_LIBVIRT;
        match->may_be_monitor = true; /* libvirt_lxc joins the container's cgroup */
        match->escaped = strip(id, "machine-", ".scope") || !strip(id, "", ".libvirt-lxc");
    } else if (id->length == GARDEN_ID_LENGTH && consists_of(*id, HEX_DIGITS "-") &&
               (is(walk->previous, "garden") || is(walk->previous, "good") ||
                is(walk->previous, "bad"))) {
        match->engine = NSI_ENGINE_GARDEN;
    } else {
        return is_fargate_container(walk->previous, *id) || match_machine(walk, match);
    }
    return true;
}

/*
 * With the cgroupfs driver, a Podman pod's cgroup is named by its id alone, as a container's can
 * be. Below libpod_parent it is a pod. Elsewhere, only what is below it can tell.
 */
static bool is_podman_pod(struct walk *walk, struct match *match)
{
    struct match child;

    if (walk->part.length != ID_LENGTH || match->pod.length)
        return false;
    if (match->engine != NSI_ENGINE_UNKNOWN)
        return match->engine == NSI_ENGINE_PODMAN;
    if (is_pod_uid(walk->previous)) /* an ECS task, whose children are containers */
        return false;
    match->ambiguous = is(walk->next, "conmon");
    if (!has(walk->next, "libpod-", "") || !match_id(walk, walk->next, &child))
        return false;
    distrust(walk, NSI_UNVERIFIED);
    return true;
}

static const struct parent *find_parent(struct span name)
{
    for (size_t i = 0; i < COUNT(parents); i++)
        if (equals(name, parents[i].name))
            return &parents[i];
    return NULL;
}

/* Notes what a cgroup that is no container says about the containers below it. */
static void read_parent(struct walk *walk)
{
    struct match *above = &walk->above;
    struct span name = walk->part;

    if (has(name, "", ".partition")) /* libvirt's equivalent of a slice */
        return;
    if (strip(&name, "", ".slice")) {
        read_pod_slice(name, above);
    } else if (strip(&name, "user@", ".service") && consists_of(name, "0123456789")) {
        /* The user can make a cgroup named after another user, so only the first one counts. */
        if (!above->owner_uid)
            above->owner_uid = (uid_t)strtoul(name.text, NULL, 10);
        distrust(walk, above->owner_uid ? NSI_CLAIMED : NSI_UNVERIFIED);
    } else if (strip(&name, "pod", "") && is_pod_uid(name)) {
        above->pod = name;
        above->qos = qos_below(walk->previous);
    } else if (!(walk->parent = find_parent(walk->part)) &&
               !(is(walk->previous, "ecs") && is_pod_uid(walk->part))) { /* an ECS task */
        distrust(walk, NSI_UNVERIFIED);
    }
}

static void add_match(struct walk *walk, struct match *match, struct matches *matches)
{
    if (match->ambiguous) {
        match->may_be_monitor = true;
        lower(&match->certainty, NSI_UNVERIFIED);
    }
    /* On v1, an engine in a container may repeat that container's path below it. */
    if (!matches->count || !equals(matches->items[matches->count - 1].id, match->id) ||
        match->id.length != ID_LENGTH)
        matches->items[matches->count++] = *match;
    distrust(walk, NSI_CLAIMED);
    walk->depth = 0;
}

static void read_part(struct walk *walk, struct matches *matches)
{
    struct match match = walk->above;

    match.end = end_of(walk, walk->part);
    bool by_id = match_id(walk, walk->part, &match);
    bool is_pod = by_id && is_podman_pod(walk, &match);
    bool is_container = by_id ? !is_pod : match_name(walk, &match);

    /* A pod's containers are its direct children. */
    walk->above.pod = is_pod ? match.id : (struct span){"", 0};
    walk->above.qos = NSI_QOS_UNKNOWN;
    walk->parent = NULL;
    walk->depth += !is(walk->part, "..");
    if (is_container)
        add_match(walk, &match, matches);
    else if (!is_pod)
        read_parent(walk);
}

static struct span part_at(const char *text)
{
    while (*text == '/')
        text++;
    struct span part = {text, (size_t)(strchrnul(text, '/') - text)};

    /* The kernel adds this to the path of a zombie whose cgroup has been removed. */
    if (!text[part.length])
        strip(&part, "", " (deleted)");
    return part;
}

void nsip_match_path(const char *path, size_t trusted_length, enum nsi_certainty certainty,
                     struct matches *matches)
{
    struct walk walk = {path,
                        trusted_length,
                        {"", 0},
                        part_at(path),
                        .above = {.pod = {"", 0}, .certainty = certainty}};

    for (matches->count = 0; walk.part.length && matches->count < MAX_NESTING;) {
        walk.next = part_at(strchrnul(walk.part.text + walk.part.length, '/'));
        read_part(&walk, matches);
        walk.previous = walk.part;
        walk.part = walk.next;
    }
}
