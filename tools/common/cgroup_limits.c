/* Reads and writes the limits of a cgroup. */
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "common/alloc.h"
#include "common/cgroup.h"
#include "common/counter.h"
#include "common/file.h"

/* v1 shows "no memory limit" as a number just below 2^63. */
#define UNLIMITED_FROM (UINT64_C(1) << 62)

static const struct {
    const char *controller;
    const char *files[2]; /* the v2 file name, then the v1 name if it differs */
} limit_files[] = {
    [CGROUP_LIMIT_MEMORY] = {"memory", {"memory.max", "memory.limit_in_bytes"}},
    [CGROUP_LIMIT_CPU] = {"cpu", {"cpu.max", "cpu.cfs_quota_us"}},
    [CGROUP_LIMIT_PIDS] = {"pids", {"pids.max"}},
};

const char *cgroup_limit_controller(enum cgroup_limit limit)
{
    return limit_files[limit].controller;
}

int cgroup_read_limit(const char *dir, enum cgroup_limit limit, uint64_t *value, struct error *err)
{
    AUTO_FREE char *text = NULL;
    int r = -ENOENT;

    for (size_t i = 0; r == -ENOENT && i < 2 && limit_files[limit].files[i]; i++) {
        AUTO_FREE char *path = xasprintf("%s/%s", dir, limit_files[limit].files[i]);

        r = file_read(path, 4096, &text, NULL, err);
    }
    /* "max" and "-1" mean no limit, and counter_parse() fails on both. */
    if (r == 0 && (!counter_parse(text, "", value) || *value >= UNLIMITED_FROM))
        *value = CGROUP_UNLIMITED;
    return r;
}

uint64_t cgroup_read_cpu_period(const char *dir)
{
    AUTO_FREE char *v2 = xasprintf("%s/cpu.max", dir);
    AUTO_FREE char *v1 = xasprintf("%s/cpu.cfs_period_us", dir);
    AUTO_FREE char *text = NULL;
    struct error ignored;

    if (file_read(v2, 4096, &text, NULL, &ignored) < 0 &&
        file_read(v1, 4096, &text, NULL, &ignored) < 0)
        return 0;
    const char *blank = strchr(text, ' '); /* in v2, the quota comes first */
    return strtoull(blank ? blank : text, NULL, 10);
}

bool cgroup_has_limit(const struct cgroup_layout *layout, const char *cgroup,
                      enum cgroup_limit limit, int64_t value)
{
    AUTO_FREE char *dir =
        cgroup ? cgroup_file_path(layout, limit_files[limit].controller, cgroup, "") : NULL;
    struct error ignored;
    uint64_t actual;

    return dir && cgroup_read_limit(dir, limit, &actual, &ignored) == 0 &&
           actual == (uint64_t)value;
}

struct setter {
    const struct cgroup_layout *layout;
    const char *cgroup;
    struct error *err;
};

static int set_number(const struct setter *setter, const char *controller, const char *file,
                      int64_t value, const char *unlimited)
{
    char text[24];

    if (value == 0)
        return 0;
    snprintf(text, sizeof(text), "%" PRId64, value);
    return cgroup_write(setter->layout, controller, setter->cgroup, file,
                        value < 0 ? unlimited : text, setter->err);
}

static int set_v1(const struct setter *setter, const struct limits *limits)
{
    static const char swap_file[] = "memory.memsw.limit_in_bytes";

    if (set_number(setter, "cpu", "cpu.cfs_period_us", limits->cpu_period_us, "100000") < 0 ||
        set_number(setter, "cpu", "cpu.cfs_quota_us", limits->cpu_quota_us, "-1") < 0)
        return error_code(setter->err);

    /*
     * The memory limit may never exceed the limit on memory plus swap. So write the swap limit
     * first, which works when raising the limits. If that fails, write it again after the memory
     * limit, which works when lowering them.
     */
    int early = set_number(setter, "memory", swap_file, limits->memory_and_swap_bytes, "-1");
    if (set_number(setter, "memory", "memory.limit_in_bytes", limits->memory_bytes, "-1") < 0)
        return error_code(setter->err);
    if (early < 0 && early != -ENOENT)
        return set_number(setter, "memory", swap_file, limits->memory_and_swap_bytes, "-1");
    return 0;
}

static int set_v2_cpu(const struct setter *setter, const struct limits *limits)
{
    uint64_t quota_us =
        limits->cpu_quota_us < 0 ? CGROUP_UNLIMITED : (uint64_t)limits->cpu_quota_us;

    if (!limits->cpu_quota_us && !limits->cpu_period_us)
        return 0;
    AUTO_FREE char *dir = cgroup_file_path(setter->layout, "cpu", setter->cgroup, "");
    if (!quota_us && cgroup_read_limit(dir, CGROUP_LIMIT_CPU, &quota_us, setter->err) < 0)
        return error_code(setter->err);

    AUTO_FREE char *quota =
        quota_us == CGROUP_UNLIMITED ? xstrdup("max") : xasprintf("%" PRIu64, quota_us);
    AUTO_FREE char *text = limits->cpu_period_us > 0
                               ? xasprintf("%s %" PRId64, quota, limits->cpu_period_us)
                               : xstrdup(quota);
    return cgroup_write(setter->layout, "cpu", setter->cgroup, "cpu.max", text, setter->err);
}

static int set_v2(const struct setter *setter, const struct limits *limits)
{
    if (set_v2_cpu(setter, limits) < 0 ||
        set_number(setter, "memory", "memory.max", limits->memory_bytes, "max") < 0)
        return error_code(setter->err);
    if (!limits->memory_and_swap_bytes)
        return 0;

    AUTO_FREE char *swap =
        limits->memory_and_swap_bytes < 0
            ? xstrdup("max")
            : xasprintf("%" PRId64, limits->memory_and_swap_bytes - limits->memory_bytes);
    int r = cgroup_write(setter->layout, "memory", setter->cgroup, "memory.swap.max", swap,
                         setter->err);
    return r == -ENOENT ? 0 : r; /* a kernel without swap accounting */
}

int cgroup_set_limits(const struct cgroup_layout *layout, const char *cgroup,
                      const struct limits *limits, struct error *err)
{
    const struct setter setter = {layout, cgroup, err};

    if (limits->cpus &&
        cgroup_write(layout, "cpuset", cgroup, "cpuset.cpus", limits->cpus, err) < 0)
        return error_code(err);
    if (set_number(&setter, "pids", "pids.max", limits->pids, "max") < 0)
        return error_code(err);
    return layout->mode == CGROUP_V2 ? set_v2(&setter, limits) : set_v1(&setter, limits);
}
