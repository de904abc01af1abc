#include "driver/usage.h"

#include <ctype.h>
#include <glob.h>
#include <string.h>
#include <unistd.h>

#include "common/file.h"
#include "driver/container.h"
#include "util/quantity.h"

#define FILE_LIMIT (1 << 20)

struct source {
    const char *file; /* NULL for /proc/PID/io of each process */
    const char *label;
    uint64_t factor;
};

static const struct {
    const char *key; /* NULL keeps it out of a profile */
    const char *controller;
    struct source v1, v2;
    bool is_level; /* and no running total */
} counters[COUNTER_COUNT] = {
    [COUNTER_CPU] = {"cpu_ns", "cpuacct", {"cpuacct.usage", ""}, {"cpu.stat", "usage_usec ", 1000}},
    /* In units of USER_HZ, which is 100 on x86-64 and arm64. */
    [COUNTER_SYSTEM_CPU] = {"system_cpu_ns",
                            "cpuacct",
                            {"cpuacct.stat", "system ", 10 * NS_PER_MS},
                            {"cpu.stat", "system_usec ", 1000}},
    [COUNTER_THROTTLED] = {"throttled_ns",
                           "cpu",
                           {"cpu.stat", "throttled_time "},
                           {"cpu.stat", "throttled_usec ", 1000}},
    [COUNTER_THROTTLES] = {"throttles",
                           "cpu",
                           {"cpu.stat", "nr_throttled "},
                           {"cpu.stat", "nr_throttled "}},
    [COUNTER_MEMORY_PEAK] = {"memory_peak_bytes",
                             "memory",
                             {"memory.max_usage_in_bytes", ""},
                             {"memory.peak", ""},
                             true},
    [COUNTER_FAULTS] = {"faults",
                        "memory",
                        {"memory.stat", "total_pgfault "},
                        {"memory.stat", "pgfault "}},
    [COUNTER_MAJOR_FAULTS] = {"major_faults",
                              "memory",
                              {"memory.stat", "total_pgmajfault "},
                              {"memory.stat", "pgmajfault "}},
    [COUNTER_READ] = {"read_bytes", "", {NULL, "read_bytes:"}, {"io.stat", "rbytes="}},
    [COUNTER_WRITTEN] = {"written_bytes", "", {NULL, "write_bytes:"}, {"io.stat", "wbytes="}},
    [COUNTER_OOM_KILLS] = {"oom_kills",
                           "memory",
                           {"memory.oom_control", "oom_kill "},
                           {"memory.events", "oom_kill "}},
    [COUNTER_KERNEL_MEMORY] = {NULL,
                               "memory",
                               {"memory.kmem.usage_in_bytes", ""},
                               {"memory.stat", "kernel "}},
};

bool usage_sum_after(const char *text, const char *label, uint64_t *sum)
{
    bool found = false;

    *sum = 0;
    for (const char *at = text; (at = strstr(at, label)) && *at; at++) {
        const char *number = at + strlen(label);

        number += strspn(number, " \t");
        if ((at == text || isspace((unsigned char)at[-1])) && isdigit((unsigned char)*number)) {
            *sum += strtoull(number, NULL, 10);
            found = true;
        }
        if (!*label)
            break;
    }
    return found;
}

static uint64_t read_sum(const char *path, const char *label)
{
    AUTO_FREE char *text = NULL;
    struct error ignored;
    uint64_t sum;

    if (file_read(path, FILE_LIMIT, &text, NULL, &ignored) < 0)
        return USAGE_UNKNOWN;
    /* io.stat is empty until the first request. */
    return usage_sum_after(text, label, &sum) || !*text ? sum : USAGE_UNKNOWN;
}

struct pids {
    pid_t *items;
    size_t count;
};

static void add_pid(struct pids *pids, pid_t pid)
{
    for (size_t i = 0; i < pids->count; i++)
        if (pids->items[i] == pid)
            return;
    *ARRAY_APPEND(pids->items, pids->count) = pid;
}

static void add_listed(struct pids *pids, const char *path)
{
    AUTO_FREE char *text = NULL;
    struct error ignored;

    if (file_read(path, FILE_LIMIT, &text, NULL, &ignored) < 0)
        return;
    for (char *rest = text, *word; (word = strtok_r(rest, " \n", &rest));)
        add_pid(pids, (pid_t)strtol(word, NULL, 10));
}

static void add_members(struct pids *pids, const char *dir)
{
    AUTO_FREE char *path = xasprintf("%s/cgroup.procs", dir);
    AUTO_STRINGS struct strings children = {0};

    add_listed(pids, path);
    cgroup_list_children(dir, &children);
    for (size_t i = 0; i < children.count; i++)
        add_members(pids, children.items[i]);
}

static uint64_t process_number(pid_t pid, const char *file, const char *label)
{
    AUTO_FREE char *path = xasprintf("/proc/%d/%s", (int)pid, file);

    return read_sum(path, label);
}

/* v1 charges buffered writes to nobody, so its processes are asked; each answers for those that it
 * has reaped. */
static uint64_t sum_over_members(const struct cgroup_layout *layout, const char *cgroup,
                                 const char *label)
{
    AUTO_FREE char *dir = cgroup_file_path(layout, "memory", cgroup, "");
    struct pids pids = {0};
    uint64_t sum = USAGE_UNKNOWN;

    add_members(&pids, dir);
    for (size_t i = 0; i < pids.count; i++) {
        uint64_t bytes = process_number(pids.items[i], "io", label);

        if (bytes != USAGE_UNKNOWN)
            sum = sum == USAGE_UNKNOWN ? bytes : sum + bytes;
    }
    free(pids.items);
    return sum;
}

static uint64_t read_counter(const struct cgroup_layout *layout, const char *cgroup,
                             enum counter counter)
{
    const struct source *source =
        layout->mode == CGROUP_V2 ? &counters[counter].v2 : &counters[counter].v1;

    if (!source->file)
        return sum_over_members(layout, cgroup, source->label);
    AUTO_FREE char *path =
        cgroup_file_path(layout, counters[counter].controller, cgroup, source->file);
    uint64_t sum = read_sum(path, source->label);

    return sum == USAGE_UNKNOWN || !source->factor ? sum : sum * source->factor;
}

const char *usage_cgroup(const struct container *container)
{
    return container->cgroup ? container->cgroup : container->scope.container_path;
}

uint64_t usage_counter(const struct container *container, enum counter counter)
{
    const char *cgroup = usage_cgroup(container);

    return cgroup ? read_counter(container->layout, cgroup, counter) : USAGE_UNKNOWN;
}

struct usage usage_read(const struct container *container)
{
    struct usage usage;

    for (enum counter counter = 0; counter < COUNTER_COUNT; counter++)
        usage.counters[counter] =
            counters[counter].key ? usage_counter(container, counter) : USAGE_UNKNOWN;
    return usage;
}

json_object *usage_between(const struct usage *before, const struct usage *after)
{
    json_object *profile = json_object_new_object();

    for (enum counter counter = 0; counter < COUNTER_COUNT; counter++) {
        uint64_t first = before->counters[counter], last = after->counters[counter];

        if (counters[counter].is_level)
            first = 0;
        if (last != USAGE_UNKNOWN && first <= last)
            json_set_int(profile, counters[counter].key, (int64_t)(last - first));
    }
    return profile;
}

static void add_children(struct pids *pids, pid_t parent)
{
    AUTO_FREE char *pattern = xasprintf("/proc/%d/task/*/children", (int)parent);
    glob_t found;

    if (glob(pattern, 0, NULL, &found) == 0)
        for (size_t i = 0; i < found.gl_pathc; i++)
            add_listed(pids, found.gl_pathv[i]);
    globfree(&found);
}

/*
 * Under an engine the parent is a shim or a monitor, in a cgroup of the engine's. Its other child
 * is a pod's sandbox.
 */
static void add_supervisor(struct pids *pids, const struct container *container)
{
    uint64_t parent = process_number(container->pid, "status", "PPid:");

    if (target_can(container->target, CAN_TRACK_RUNTIME) || parent == USAGE_UNKNOWN ||
        parent <= 1 || (pid_t)parent == getpid())
        return;
    add_pid(pids, (pid_t)parent);
    add_children(pids, (pid_t)parent);
}

static int add_container(const struct container *container, struct pids *pids,
                         uint64_t *kernel_bytes, struct error *err)
{
    const struct cgroup_layout *layout = container->layout;
    const char *cgroup = container->scope.path ? container->scope.path : container->cgroup;
    size_t known = pids->count;

    if (!cgroup)
        return error_set(err, EOPNOTSUPP, "the containers have no cgroup that we can read");
    uint64_t bytes = read_counter(layout, cgroup, COUNTER_KERNEL_MEMORY);
    if (bytes == USAGE_UNKNOWN)
        return error_set(err, EOPNOTSUPP, "the cgroups do not account for kernel memory");
    *kernel_bytes += bytes;

    AUTO_FREE char *dir = cgroup_file_path(layout, "memory", cgroup, "");
    add_members(pids, dir);
    if (pids->count == known)
        return error_set(err, EOPNOTSUPP, "the containers' processes are out of our sight");
    add_supervisor(pids, container);
    return 0;
}

int usage_footprint(struct container *const *containers, size_t count, uint64_t *bytes,
                    struct error *err)
{
    struct pids pids = {0};
    uint64_t total = 0;
    int r = 0;

    for (size_t i = 0; i < count && r == 0; i++)
        r = add_container(containers[i], &pids, &total, err);
    for (size_t i = 0; i < pids.count && r == 0; i++) {
        uint64_t kib = process_number(pids.items[i], "smaps_rollup", "Pss:");

        if (kib != USAGE_UNKNOWN)
            total += kib * 1024;
        else if (pids.items[i] == 0 || errno == EACCES)
            r = error_set(err, EOPNOTSUPP, "the containers' processes are out of our sight");
    }
    free(pids.items);
    if (r == 0)
        *bytes = total;
    return r;
}
