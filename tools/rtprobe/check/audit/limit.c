/*
 * The limit.* rules. A limit on an ancestor of the container's cgroup, such as a pod's, counts. A
 * limit for the whole node, or a default of systemd, does not: nobody chose it for this container.
 */
#include <fnmatch.h>
#include <string.h>
#include <unistd.h>

#include "check/audit/audit.h"
#include "common/cgroup.h"
#include "common/counter.h"
#include "util/text.h"

/* systemd's own defaults for TasksMax, as percentages of what the host allows. */
#define UNIT_TASKS_PERCENT 15
#define USER_TASKS_PERCENT 33

static const struct limit {
    enum rule_id rule;
    enum cgroup_limit kind;
    const char *what;
} limits[] = {
    {RULE_LIMIT_MEMORY, CGROUP_LIMIT_MEMORY, "memory limit"},
    {RULE_LIMIT_CPU, CGROUP_LIMIT_CPU, "CPU quota"},
    {RULE_LIMIT_PIDS, CGROUP_LIMIT_PIDS, "limit on processes"},
};

/* Whether the kubelet keeps all pods, or all those of one QoS class, in this cgroup. */
static bool holds_all_pods(const char *dir)
{
    static const char *const patterns[] = {
        "*/kubepods",      "*/kubepods/burstable",      "*/kubepods/besteffort",
        "*kubepods.slice", "*kubepods-burstable.slice", "*kubepods-besteffort.slice",
    };

    for (size_t i = 0; strstr(dir, "kubepods") && i < ARRAY_SIZE(patterns); i++)
        if (fnmatch(patterns[i], dir, 0) == 0)
            return true;
    return false;
}

static uint64_t host_task_limit(void)
{
    uint64_t pids = counter_read("/proc/sys/kernel/pid_max", "") - 1;
    uint64_t threads = counter_read("/proc/sys/kernel/threads-max", "");

    return pids < threads ? pids : threads;
}

/* Whether `value` is that percentage of the host's limit on tasks, allowing for rounding. */
static bool is_share_of_tasks(uint64_t value, uint64_t percent)
{
    uint64_t share = host_task_limit() * percent / 100;

    return value + 1 >= share && value <= share + 1;
}

/*
 * The DefaultTasksMax of the systemd that manages the cgroup, which the host may have configured.
 * systemd applies it to its own unit too, so it is read from the nearest init.scope above.
 */
static uint64_t configured_default_tasks(const char *unit_dir)
{
    AUTO_FREE char *dir = xstrdup(unit_dir);

    for (char *slash; (slash = strrchr(dir, '/'));) {
        *slash = '\0';
        AUTO_FREE char *own = xasprintf("%s/init.scope", dir);
        struct error ignored;
        uint64_t value;

        if (cgroup_read_limit(own, CGROUP_LIMIT_PIDS, &value, &ignored) == 0)
            return value;
    }
    return CGROUP_UNLIMITED;
}

static bool is_systemd_default(struct container_audit *audit, const char *dir, uint64_t tasks)
{
    json_object *resources = json_get(audit_linux_config(audit), "resources", json_type_object);

    if (fnmatch("user-*.slice", basename(dir), 0) == 0)
        return is_share_of_tasks(tasks, USER_TASKS_PERCENT);
    if ((!text_ends_with(dir, ".scope") && !text_ends_with(dir, ".service")) ||
        (uint64_t)json_get_int(json_get(resources, "pids", json_type_object), "limit") == tasks)
        return false;
    return is_share_of_tasks(tasks, UNIT_TASKS_PERCENT) || tasks == configured_default_tasks(dir);
}

static bool exceeds_host(const char *dir, enum cgroup_limit kind, uint64_t value)
{
    if (kind == CGROUP_LIMIT_PIDS)
        return value > host_task_limit();
    if (kind == CGROUP_LIMIT_MEMORY)
        return value / (uint64_t)sysconf(_SC_PAGESIZE) > (uint64_t)sysconf(_SC_PHYS_PAGES);
    uint64_t period_us = cgroup_read_cpu_period(dir);
    return period_us && value > period_us * (uint64_t)sysconf(_SC_NPROCESSORS_CONF);
}

/* Why the limit that `dir` has does not count, or NULL if it counts. */
static const char *why_ignored(struct container_audit *audit, const char *dir,
                               enum cgroup_limit kind, uint64_t value)
{
    if (exceeds_host(dir, kind, value))
        return "is more than the host has";
    if (kind == CGROUP_LIMIT_PIDS && is_systemd_default(audit, dir, value))
        return "is systemd's default";
    return NULL;
}

struct limit_reading {
    char *dir;
    enum cgroup_limit kind;
    int result;
    uint64_t value;
};

/* Containers have most ancestors in common, so each of those is read once. */
static int read_ancestor(struct ancestor_limits *known, const char *dir, enum cgroup_limit kind,
                         uint64_t *value)
{
    struct limit_reading *reading = NULL;
    struct error ignored;

    pthread_mutex_lock(&known->lock);
    for (size_t i = 0; i < known->count && !reading; i++)
        if (known->items[i].kind == kind && strcmp(known->items[i].dir, dir) == 0)
            reading = &known->items[i];
    if (!reading) {
        reading = ARRAY_APPEND(known->items, known->count);
        *reading = (struct limit_reading){xstrdup(dir), kind};
        reading->result = cgroup_read_limit(dir, kind, &reading->value, &ignored);
    }
    int r = reading->result;
    *value = reading->value;
    pthread_mutex_unlock(&known->lock);
    return r;
}

void ancestor_limits_clear(struct ancestor_limits *known)
{
    for (size_t i = 0; i < known->count; i++)
        free(known->items[i].dir);
    free(known->items);
}

/*
 * Searches `dir` and its ancestors. Returns 1 if one has a limit that counts, 0 if none has, or a
 * negative errno. Sets `*ignored` to a description of the nearest limit that does not count.
 */
static int find_limit(struct container_audit *audit, char *dir, enum cgroup_limit kind,
                      char **ignored)
{
    bool above_pods = false, own = true;

    for (char *slash; dir && (slash = strrchr(dir, '/')); *slash = '\0', own = false) {
        struct error err;
        uint64_t value;
        int r = own ? cgroup_read_limit(dir, kind, &value, &err)
                    : read_ancestor(audit->host->ancestor_limits, dir, kind, &value);

        above_pods |= holds_all_pods(dir);
        if (r < 0 && r != -ENOENT) /* -ENOENT: the cgroup lacks that controller */
            return r;
        if (r < 0 && strcmp(slash, "/cgroup") == 0)
            break;
        if (r < 0 || value == CGROUP_UNLIMITED)
            continue;
        const char *why =
            above_pods ? "is shared by the node's pods" : why_ignored(audit, dir, kind, value);
        if (!why)
            return 1;
        if (!*ignored)
            *ignored = xasprintf("the one on %s %s", slash + 1, why);
    }
    return 0;
}

/*
 * The directory of init's cgroup if init has left the container's cgroup `own_dir`, else NULL. The
 * caller frees it.
 */
static char *dir_of_moved_init(const struct container_audit *audit, const char *controller,
                               const char *own_dir)
{
    const struct nsi_task *init = nsi_snapshot_find_process(
        audit->inspection->snapshot, audit->inspected->container->record.init_pid);

    /* On cgroup v1, the kernel shows an exiting task in the root cgroup. */
    if (!init || init->exiting || !own_dir ||
        !finding_find(audit->inspected, RULE_PID_INTRUDER, ""))
        return NULL;
    const struct found_container moved = {
        .record = {.cgroups = init->cgroups, .cgroup_count = init->cgroup_count}};
    char *dir = found_cgroup_dir(&audit->inspection->discovery, &moved, controller);
    if (dir && !path_below(dir, own_dir))
        return dir;
    free(dir);
    return NULL;
}

void audit_limits(struct container_audit *audit)
{
    const struct found_container *container = audit->inspected->container;

    /* A container with no recorded cgroup is already reported as unknown.cgroup. */
    for (size_t i = 0; container->record.cgroup_count && i < ARRAY_SIZE(limits); i++) {
        AUTO_FREE char *dir = found_cgroup_dir(&audit->inspection->discovery, container,
                                               cgroup_limit_controller(limits[i].kind));
        AUTO_FREE char *moved =
            dir_of_moved_init(audit, cgroup_limit_controller(limits[i].kind), dir);
        AUTO_FREE char *ignored = NULL;
        int r = find_limit(audit, dir, limits[i].kind, &ignored);

        if (r > 0 && moved && find_limit(audit, moved, limits[i].kind, &ignored) == 0)
            finding_add(audit->inspected, limits[i].rule, NULL,
                        "init has left the container's cgroup for one with no %s", limits[i].what);
        audit_note_error(audit, r, "its limits");
        if (r == 0 && ignored)
            finding_add(audit->inspected, limits[i].rule, NULL,
                        "the container has no %s of its own: %s", limits[i].what, ignored);
        else if (r == 0)
            finding_add(audit->inspected, limits[i].rule, NULL,
                        "neither the container's cgroup nor an ancestor has a %s", limits[i].what);
    }
}
