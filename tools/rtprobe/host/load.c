#include "host/load.h"

#include <ctype.h>
#include <math.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#include <nsinspect.h>

#include "common/cgroup_counters.h"
#include "common/cgroup_process.h"
#include "common/file.h"
#include "host/machine.h"
#include "util/quantity.h"

#define STAT_LIMIT_BYTES ((size_t)4 << 20)

const char *const pressure_names[PRESSURE_COUNT] = {"cpu", "memory", "io"};

/* The columns of a "cpuN" line in /proc/stat. */
enum {
    USER,
    NICE,
    SYSTEM,
    IDLE,
    IOWAIT,
    IRQ,
    SOFTIRQ,
    STEAL,
    COLUMN_COUNT
};

static void add_cpu_line(const char *line, const cpu_set_t *cpus, struct cpu_times *times)
{
    uint64_t tick_ns = NS_PER_S / (uint64_t)sysconf(_SC_CLK_TCK), ticks[COLUMN_COUNT];
    char *end;

    if (strncmp(line, "cpu", 3) != 0 || !isdigit((unsigned char)line[3]))
        return;
    unsigned long cpu = strtoul(line + 3, &end, 10);
    if (cpu >= CPU_SETSIZE || !CPU_ISSET(cpu, cpus))
        return;
    for (size_t i = 0; i < COLUMN_COUNT; i++) {
        if (end[0] != ' ' || !isdigit((unsigned char)end[1]))
            return;
        ticks[i] = strtoull(end, &end, 10);
    }
    times->work_ns += (ticks[USER] + ticks[NICE] + ticks[SYSTEM]) * tick_ns;
    times->steal_ns += ticks[STEAL] * tick_ns;
}

struct cpu_times cpu_times_parse(const char *text, const cpu_set_t *cpus)
{
    struct cpu_times times = {0};

    for (const char *line = text; *line; line += *line == '\n') {
        add_cpu_line(line, cpus, &times);
        line = strchrnul(line, '\n');
    }
    return times;
}

static uint64_t used_ns(int who)
{
    struct rusage usage = {0};

    getrusage(who, &usage);
    return (uint64_t)(usage.ru_utime.tv_sec + usage.ru_stime.tv_sec) * NS_PER_S +
           (uint64_t)(usage.ru_utime.tv_usec + usage.ru_stime.tv_usec) * NS_PER_US;
}

static void add_counter(uint64_t *sum, uint64_t value)
{
    if (value != COUNTER_UNKNOWN)
        *sum = *sum == COUNTER_UNKNOWN ? value : *sum + value;
}

/* Adds `cgroup` and its ancestors. The root is "", and has a quota if we are in a container. */
static void list_ancestors(const char *cgroup, struct strings *cgroups)
{
    AUTO_FREE char *path = xstrdup(cgroup && strcmp(cgroup, "/") != 0 ? cgroup : "");

    for (char *end = path + strlen(path); end; end = strrchr(path, '/')) {
        *end = '\0';
        if (!strings_contain(cgroups, path))
            strings_add(cgroups, path);
    }
}

static uint64_t read_quota_throttles(const struct cgroup_layout *layout, const char *cgroup)
{
    return cgroup_counter(layout, cgroup, COUNTER_THROTTLES);
}

/* Each file counts the hits of this cgroup's own limit, and not of those below it. */
static uint64_t read_memory_limit_hits(const struct cgroup_layout *layout, const char *cgroup)
{
    static const struct {
        const char *file, *label;
    } sources[] = {{"memory.events.local", "max "},
                   {"memory.events.local", "high "},
                   {"memory.failcnt", ""},
                   {"memory.memsw.failcnt", ""}};
    uint64_t sum = COUNTER_UNKNOWN;

    for (size_t i = 0; i < ARRAY_SIZE(sources); i++) {
        AUTO_FREE char *path = cgroup_file_path(layout, "memory", cgroup, sources[i].file);
        add_counter(&sum, counter_read(path, sources[i].label));
    }
    return sum;
}

/*
 * Adds up a counter over the cgroups above the run and above rtprobe. Leaves out the containers'
 * own cgroups, whose limits a suite may have set on purpose.
 */
static uint64_t sum_above(const struct workspace *workspace, const char *controller,
                          uint64_t (*read_one)(const struct cgroup_layout *, const char *))
{
    const struct cgroup_layout *layout = &workspace->layout;
    AUTO_PROCESS_CGROUPS struct process_cgroups own = {0};
    AUTO_STRINGS struct strings cgroups = {0};
    uint64_t sum = COUNTER_UNKNOWN;
    struct error ignored;

    list_ancestors(workspace->cgroup, &cgroups);
    if (process_cgroups_read(0, &own, &ignored) == 0)
        list_ancestors(process_cgroups_path(&own, layout->mode == CGROUP_V2 ? "" : controller),
                       &cgroups);
    for (size_t i = 0; i < cgroups.count; i++)
        add_counter(&sum, read_one(layout, cgroups.items[i]));
    return sum;
}

static uint64_t read_thermal_throttles(const cpu_set_t *cpus)
{
    static const char *const scopes[] = {"core", "package"};
    uint64_t sum = COUNTER_UNKNOWN;

    for (int cpu = 0; cpu < CPU_SETSIZE; cpu++) {
        for (size_t i = 0; CPU_ISSET(cpu, cpus) && i < ARRAY_SIZE(scopes); i++) {
            AUTO_FREE char *path = xasprintf(
                MACHINE_CPU_DIR "/cpu%d/thermal_throttle/%s_throttle_count", cpu, scopes[i]);
            add_counter(&sum, counter_read(path, ""));
        }
    }
    return sum;
}

/* The first line of a pressure file is about "some" tasks, and the second about all of them. */
static uint64_t read_stalled_us(const char *resource)
{
    AUTO_FREE char *path = xasprintf("/proc/pressure/%s", resource);
    AUTO_FREE char *text = NULL;
    uint64_t total = 0;
    struct error ignored;

    if (file_read(path, 1024, &text, NULL, &ignored) < 0)
        return COUNTER_UNKNOWN;
    *strchrnul(text, '\n') = '\0';
    return counter_parse(text, "total=", &total) ? total : COUNTER_UNKNOWN;
}

struct load_counters load_counters_read(const struct workspace *workspace, const cpu_set_t *cpus)
{
    struct load_counters counters = {
        .quota_throttles = sum_above(workspace, "cpu", read_quota_throttles),
        .memory_limit_hits = sum_above(workspace, "memory", read_memory_limit_hits),
        .thermal_throttles = read_thermal_throttles(cpus),
        .cpus = {COUNTER_UNKNOWN, COUNTER_UNKNOWN},
    };
    AUTO_FREE char *text = NULL;
    struct error ignored;

    for (size_t i = 0; i < PRESSURE_COUNT; i++)
        counters.stalled_us[i] = read_stalled_us(pressure_names[i]);
    if (file_read("/proc/stat", STAT_LIMIT_BYTES, &text, NULL, &ignored) == 0)
        counters.cpus = cpu_times_parse(text, cpus);
    counters.at_ns = nsi_clock_now_ns();
    counters.own_ns = used_ns(RUSAGE_SELF);
    counters.children_ns = used_ns(RUSAGE_CHILDREN);
    counters.cgroup_ns = cgroup_counter(&workspace->layout, workspace->cgroup, COUNTER_CPU);
    return counters;
}

static double growth(uint64_t before, uint64_t after)
{
    return after == COUNTER_UNKNOWN || before > after ? NAN : (double)(after - before);
}

struct load load_between(const struct load_counters *before, const struct load_counters *after,
                         int cpu_count)
{
    double elapsed_ns = growth(before->at_ns, after->at_ns);
    double work_ns = growth(before->cpus.work_ns, after->cpus.work_ns);
    double steal_ns = growth(before->cpus.steal_ns, after->cpus.steal_ns);
    /*
     * The two counts cover mostly the same processes. The first misses those that still run, and
     * the second those that a runtime moved out of our cgroup. fmax() ignores a NAN.
     */
    double descendants_ns = fmax(growth(before->children_ns, after->children_ns),
                                 growth(before->cgroup_ns, after->cgroup_ns));
    double others_ns = work_ns - growth(before->own_ns, after->own_ns) - descendants_ns;
    double other_work = others_ns / (elapsed_ns * cpu_count);
    struct load load = {
        .seconds = elapsed_ns / NS_PER_S,
        /* /proc/stat counts whole ticks, so the share can fall slightly outside its range. */
        .other_work = isnan(other_work) ? NAN : fmin(1, fmax(0, other_work)),
        .steal = steal_ns == 0 ? 0 : steal_ns / (work_ns + steal_ns),
        .quota_throttles = growth(before->quota_throttles, after->quota_throttles),
        .memory_limit_hits = growth(before->memory_limit_hits, after->memory_limit_hits),
        .thermal_throttles = growth(before->thermal_throttles, after->thermal_throttles),
    };

    for (size_t i = 0; i < PRESSURE_COUNT; i++)
        load.pressure[i] =
            growth(before->stalled_us[i], after->stalled_us[i]) * NS_PER_US / elapsed_ns;
    return load;
}
