#include "driver/usage.h"

#include <unistd.h>

#include "common/cgroup_members.h"
#include "common/path.h"
#include "driver/container.h"
#include "host/systemd.h"

/* Each counter's JSON key in a resource profile. A counter without a key is left out. */
static const char *const keys[COUNTER_COUNT] = {
    [COUNTER_CPU] = "cpu_ns",
    [COUNTER_SYSTEM_CPU] = "system_cpu_ns",
    [COUNTER_THROTTLED] = "throttled_ns",
    [COUNTER_THROTTLES] = "throttles",
    [COUNTER_MEMORY_PEAK] = "memory_peak_bytes",
    [COUNTER_FAULTS] = "faults",
    [COUNTER_MAJOR_FAULTS] = "major_faults",
    [COUNTER_READ] = "read_bytes",
    [COUNTER_WRITTEN] = "written_bytes",
    [COUNTER_OOM_KILLS] = "oom_kills",
};

/*
 * systemd or an engine removes a container's cgroup once an OOM kill has emptied it. On v2 the
 * cgroup above it keeps the count. Under an engine that one counts all our containers together.
 */
static uint64_t oom_kills_above(const struct container *container)
{
    const struct cgroup_layout *layout = container->layout;

    if (!container->engine_cgroup)
        return container->uses_systemd
                   ? cgroup_counter(layout, container->bill.ours, COUNTER_OOM_KILLS)
                   : COUNTER_UNKNOWN;

    uint64_t kills = cgroup_counter(layout, container->engine_cgroup, COUNTER_OOM_KILLS);
    if (layout->mode != CGROUP_V2 || container->workspace->live_containers > 1 ||
        kills == COUNTER_UNKNOWN || kills < container->earlier_oom_kills || !container->cgroup ||
        !path_below(container->cgroup, container->engine_cgroup))
        return COUNTER_UNKNOWN;
    return kills - container->earlier_oom_kills;
}

uint64_t usage_counter(const struct container *container, enum counter counter)
{
    uint64_t value = cgroup_counter(container->layout, container->cgroup, counter);

    return value == COUNTER_UNKNOWN && counter == COUNTER_OOM_KILLS ? oom_kills_above(container)
                                                                    : value;
}

int usage_billed(const struct container *container, enum counter counter, uint64_t *sum,
                 struct error *err)
{
    return cgroup_bill_read(&container->bill, container->layout, counter, sum, err);
}

int usage_read_parts(const struct container *container, struct usage_parts *parts,
                     struct error *err)
{
    *parts = (struct usage_parts){0};
    for (enum usage_part part = 0; part < PART_COUNT; part++)
        parts->cpu_ns[part] = parts->memory_bytes[part] = COUNTER_UNKNOWN;
    if (container->uses_systemd) {
        AUTO_FREE char *manager =
            xasprintf("%s/init.scope", systemd_cgroup(container->workspace->systemd));
        parts->cpu_ns[PART_SYSTEMD] = cgroup_counter(container->layout, manager, COUNTER_CPU);
    }
    if (container->driver->read_usage)
        return container->driver->read_usage(container, parts, err);
    return usage_billed(container, COUNTER_CPU, &parts->total_cpu_ns, err);
}

/* Counters that are read one after another can disagree slightly, so this stops at 0. */
static uint64_t difference(uint64_t from, uint64_t less)
{
    if (from == COUNTER_UNKNOWN || less == COUNTER_UNKNOWN)
        return COUNTER_UNKNOWN;
    return from > less ? from - less : 0;
}

struct usage_parts usage_parts_between(const struct usage_parts *before,
                                       const struct usage_parts *after)
{
    struct usage_parts used = *after;
    uint64_t *cpu_ns = used.cpu_ns;

    used.total_cpu_ns = difference(after->total_cpu_ns, before->total_cpu_ns);
    for (enum usage_part part = 0; part < PART_COUNT; part++)
        cpu_ns[part] = difference(after->cpu_ns[part], before->cpu_ns[part]);
    /* Shim and runtime processes can start and exit within a phase. So their CPU time is the
     * total, minus that of the daemons and of the container. */
    cpu_ns[PART_SHIM] =
        difference(difference(used.total_cpu_ns, cpu_ns[PART_DAEMON]), cpu_ns[PART_CONTAINER]);
    return used;
}

struct usage usage_read(const struct container *container)
{
    struct usage usage;

    for (enum counter counter = 0; counter < COUNTER_COUNT; counter++)
        usage.counters[counter] =
            keys[counter] ? usage_counter(container, counter) : COUNTER_UNKNOWN;
    return usage;
}

json_object *usage_between(const struct usage *before, const struct usage *after)
{
    json_object *profile = json_object_new_object();

    for (enum counter counter = 0; counter < COUNTER_COUNT; counter++) {
        uint64_t first = before->counters[counter], last = after->counters[counter];

        if (counter == COUNTER_MEMORY_PEAK) /* a peak cannot be subtracted as a running total can */
            first = 0;
        if (last != COUNTER_UNKNOWN && first <= last)
            json_set_int(profile, keys[counter], (int64_t)(last - first));
    }
    return profile;
}

/*
 * Under an engine, the container's parent is a shim or conmon, which runs in the engine's cgroup.
 * Adds that parent and its children, which include a pod's pause process. A guest kernel's helpers
 * have children too, as virtiofsd has.
 */
static void add_supervisor(struct pids *pids, const struct container *container)
{
    pid_t parent = process_parent(container->pid);

    if (target_can(container->target, CAN_TRACK_RUNTIME) || parent <= 1 || parent == getpid())
        return;
    AUTO_PIDS struct pids family = {0};
    pids_add(&family, parent);
    for (size_t i = 0; i < family.count; i++) {
        pids_add(pids, family.items[i]);
        if (i == 0 || container->guest_kernel)
            pids_add_children(&family, family.items[i]);
    }
}

/* A hypervisor may keep its guest's memory in hugetlbfs, which the proportional set size omits. */
static uint64_t huge_page_bytes(pid_t pid)
{
    uint64_t kib = counter_of_process(pid, "status", "HugetlbPages:");

    return kib == COUNTER_UNKNOWN ? 0 : kib * 1024;
}

static int add_container(const struct container *container, struct pids *pids,
                         uint64_t *kernel_bytes, struct error *err)
{
    const struct cgroup_bill *bill = &container->bill;
    size_t known = pids->count;
    uint64_t bytes;

    if (usage_billed(container, COUNTER_KERNEL_MEMORY, &bytes, err) < 0)
        return error_code(err);
    *kernel_bytes += bytes;

    if (bill->ours)
        cgroup_list_pids(container->layout, "memory", bill->ours, pids);
    if (bill->outside)
        cgroup_list_pids(container->layout, "memory", bill->outside, pids);
    if (pids->count == known)
        return error_set(err, EOPNOTSUPP,
                         "the containers' processes cannot be inspected from here");
    add_supervisor(pids, container);
    if (container->guest_kernel)
        *kernel_bytes += huge_page_bytes(container->pid);
    return 0;
}

int usage_footprint(struct container *const *containers, size_t count, uint64_t *bytes,
                    struct error *err)
{
    AUTO_PIDS struct pids pids = {0};
    uint64_t total = 0;
    int r = 0;

    for (size_t i = 0; i < count && r == 0; i++)
        r = add_container(containers[i], &pids, &total, err);
    for (size_t i = 0; i < pids.count && r == 0; i++) {
        uint64_t kib = counter_of_process(pids.items[i], "smaps_rollup", "Pss:");

        if (kib != COUNTER_UNKNOWN)
            total += kib * 1024;
        else if (pids.items[i] == 0 || errno == EACCES)
            r = error_set(err, EOPNOTSUPP,
                          "the containers' processes cannot be inspected from here");
    }
    if (r == 0)
        *bytes = total;
    return r;
}
