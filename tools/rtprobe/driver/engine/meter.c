#include "driver/engine/meter.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "common/cgroup_process.h"
#include "common/path.h"
#include "util/quantity.h"

void meter_disable(struct meter *meter, const char *format, ...)
{
    va_list arguments;

    if (meter->unknown_why.code)
        return;
    meter->unknown_why.code = EOPNOTSUPP;
    va_start(arguments, format);
    vsnprintf(meter->unknown_why.message, sizeof(meter->unknown_why.message), format, arguments);
    va_end(arguments);
}

static bool descends_from(pid_t pid, pid_t ancestor)
{
    while (pid > 1 && pid != ancestor)
        pid = process_parent(pid);
    return pid == ancestor;
}

/* The cgroup that counts the process's CPU time, or NULL. The caller frees it. */
static char *cpu_cgroup_of(const struct cgroup_layout *layout, pid_t pid)
{
    AUTO_PROCESS_CGROUPS struct process_cgroups cgroups = {0};
    struct error ignored;

    if (pid <= 0 || process_cgroups_read(pid, &cgroups, &ignored) < 0)
        return NULL;
    const char *path = process_cgroups_path(&cgroups, layout->mode == CGROUP_V2 ? "" : "cpuacct");
    return path ? process_cgroups_mounted_path(layout, "cpuacct", path) : NULL;
}

static void add_process(struct meter *meter, pid_t pid)
{
    int pidfd = process_open(pid);

    if (pidfd >= 0)
        *ARRAY_APPEND(meter->daemons, meter->daemon_count) = (struct member){pid, pidfd};
}

void meter_add_daemon(struct meter *meter, pid_t pid, pid_t ancestor)
{
    AUTO_FREE char *cgroup = cpu_cgroup_of(meter->layout, pid);
    AUTO_PIDS struct pids pids = {0};

    if (cgroup && strcmp(cgroup, "/") != 0)
        cgroup_list_pids(meter->layout, "cpuacct", cgroup, &pids);
    if (!pids.count) {
        meter_disable(meter, "the daemon has no cgroup of its own that rtprobe can read; use "
                             "--private-daemon");
        return;
    }
    for (size_t i = 0; i < pids.count; i++) {
        pid_t member = pids.items[i];

        /* 0 is a process in another PID namespace. One that has just exited is ignored. */
        if (member == 0 || (!descends_from(member, ancestor) && process_start_ticks(member))) {
            meter_disable(meter,
                          "the daemon's cgroup %s also counts other processes, such as the shims "
                          "of other containers; stop those, or use --private-daemon",
                          cgroup);
            return;
        }
    }
    strings_add(&meter->daemon_cgroups, cgroup);
    add_process(meter, pid);
    for (size_t i = 0; i < pids.count; i++)
        if (pids.items[i] != pid)
            add_process(meter, pids.items[i]);
}

bool meter_has_daemon_named(const struct meter *meter, const char *name)
{
    for (size_t i = 0; i < meter->daemon_count; i++)
        if (process_is_named(meter->daemons[i].pid, name))
            return true;
    return false;
}

static bool is_with_daemons(const struct meter *meter, const char *cgroup)
{
    for (size_t i = 0; cgroup && i < meter->daemon_cgroups.count; i++)
        if (path_below(cgroup, meter->daemon_cgroups.items[i]))
            return true;
    return false;
}

static bool is_with_containers(const struct meter *meter, const char *cgroup)
{
    return cgroup && path_below(cgroup, meter->container_cgroup);
}

void meter_confirm(struct meter *meter, pid_t pid)
{
    if (meter->confirmed || meter->unknown_why.code)
        return;

    AUTO_FREE char *own = cpu_cgroup_of(meter->layout, pid);
    AUTO_FREE char *shims = cpu_cgroup_of(meter->layout, process_parent(pid));
    if (!process_start_ticks(pid))
        return; /* it has exited, so leave this to the next container */
    if (!is_with_containers(meter, own))
        meter_disable(meter, "the engine put the container outside the cgroup that we asked for");
    else if (!is_with_daemons(meter, shims) && !is_with_containers(meter, shims))
        meter_disable(meter, "the container's shim runs in a cgroup that is not the daemon's");
    meter->shim_with_containers = is_with_containers(meter, shims);
    meter->confirmed = true;
}

uint64_t meter_daemon_cpu_ns(const struct meter *meter)
{
    uint64_t sum_ns = 0;

    for (size_t i = 0; i < meter->daemon_count; i++) {
        struct timespec used;
        clockid_t clock;

        if (clock_getcpuclockid(meter->daemons[i].pid, &clock) == 0 &&
            clock_gettime(clock, &used) == 0 && !process_exited(meter->daemons[i].pidfd, 0))
            sum_ns += (uint64_t)used.tv_sec * NS_PER_S + (uint64_t)used.tv_nsec;
    }
    return sum_ns;
}

/* As in a bare runtime's peak, a program's own pages in the page cache are not counted. */
static uint64_t private_bytes(pid_t pid)
{
    uint64_t kib = counter_of_process(pid, "status", "RssAnon:");

    return kib == COUNTER_UNKNOWN ? kib : kib * 1024;
}

static void read_memory(const struct meter *meter, const struct container *container,
                        struct usage_parts *parts)
{
    parts->memory_bytes[PART_DAEMON] = 0;
    for (size_t i = 0; i < meter->daemon_count; i++) {
        uint64_t bytes = private_bytes(meter->daemons[i].pid);

        if (bytes != COUNTER_UNKNOWN && !process_exited(meter->daemons[i].pidfd, 0))
            parts->memory_bytes[PART_DAEMON] += bytes;
    }
    if (container->pid && !process_exited(container->pidfd, 0))
        parts->memory_bytes[PART_SHIM] = private_bytes(process_parent(container->pid));
    parts->memory_bytes[PART_CONTAINER] = usage_counter(container, COUNTER_MEMORY_PEAK);
}

int meter_read(const struct meter *meter, const struct container *container,
               struct usage_parts *parts, struct error *err)
{
    if (meter->unknown_why.code)
        return error_set(err, EOPNOTSUPP, "%s", meter->unknown_why.message);
    if (!meter->daemon_count || process_exited(meter->daemons[0].pidfd, 0))
        return error_set(err, EOPNOTSUPP, "the daemon has exited since the run began");

    uint64_t daemons_ns = meter_daemon_cpu_ns(meter);
    uint64_t containers_ns = cgroup_counter(meter->layout, meter->container_cgroup, COUNTER_CPU);
    uint64_t sum_ns = containers_ns;
    for (size_t i = 0; i < meter->daemon_cgroups.count && sum_ns != COUNTER_UNKNOWN; i++) {
        uint64_t ns = cgroup_counter(meter->layout, meter->daemon_cgroups.items[i], COUNTER_CPU);

        sum_ns = ns == COUNTER_UNKNOWN ? ns : sum_ns + ns;
    }
    if (sum_ns == COUNTER_UNKNOWN)
        return error_set(err, EOPNOTSUPP, "the engine's cgroups do not count CPU time");

    parts->total_cpu_ns = sum_ns - meter->excluded_ns;
    parts->cpu_ns[PART_DAEMON] = daemons_ns - meter->excluded_ns;
    parts->cpu_ns[PART_CONTAINER] = containers_ns;
    parts->shim_with_container = meter->shim_with_containers;
    read_memory(meter, container, parts);
    return 0;
}

void meter_clear(struct meter *meter)
{
    for (size_t i = 0; i < meter->daemon_count; i++)
        close(meter->daemons[i].pidfd);
    free(meter->daemons);
    free(meter->container_cgroup);
    strings_clear(&meter->daemon_cgroups);
}
