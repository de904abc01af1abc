#include "host/outer_limit.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

#include "common/counter.h"
#include "util/quantity.h"
#include "util/text.h"

double own_limit_read(const struct cgroup_layout *layout, const char *cgroup,
                      enum cgroup_limit kind)
{
    AUTO_FREE char *dir = cgroup_file_path(layout, cgroup_limit_controller(kind), cgroup, "");
    struct error ignored;
    uint64_t limit;

    if (cgroup_read_limit(dir, kind, &limit, &ignored) < 0 || limit == CGROUP_UNLIMITED)
        return INFINITY;
    return (double)limit / (kind == CGROUP_LIMIT_CPU ? (double)cgroup_read_cpu_period(dir) : 1);
}

/* A CPU quota is not held, but used up in each period, so for that this returns 0. */
static double read_held(const struct cgroup_layout *layout, const char *cgroup,
                        enum cgroup_limit kind)
{
    if (kind == CGROUP_LIMIT_CPU)
        return 0;

    const char *file = kind == CGROUP_LIMIT_PIDS   ? "pids.current"
                       : layout->mode == CGROUP_V2 ? "memory.current"
                                                   : "memory.usage_in_bytes";
    AUTO_FREE char *path = cgroup_file_path(layout, cgroup_limit_controller(kind), cgroup, file);
    uint64_t held = counter_read(path, "");
    return held == COUNTER_UNKNOWN ? 0 : (double)held;
}

static void describe(char *text, double limit, const char *cgroup, enum cgroup_limit kind)
{
    AUTO_FREE char *amount = kind == CGROUP_LIMIT_MEMORY ? xstrdup(format_quantity(limit, "B").text)
                             : kind == CGROUP_LIMIT_CPU  ? xasprintf("%.4g%%", 100 * limit)
                                                         : xasprintf("%.0f", limit);

    snprintf(text, OUTER_LIMIT_TEXT_SIZE, "the %s limit of %s on cgroup %s",
             cgroup_limit_controller(kind), amount, *cgroup ? cgroup : "/");
}

/*
 * With systemd's driver, crun puts the container into the cgroup "container" of its scope, and sets
 * each limit on both. The scope's is then the container's own, unless it is the smaller one.
 */
static bool scope_repeats_limit(const struct cgroup_layout *layout, const char *cgroup,
                                enum cgroup_limit kind)
{
    if (!text_ends_with(cgroup, ".scope/container"))
        return false;

    AUTO_FREE char *scope = xstrndup(cgroup, (size_t)(strrchr(cgroup, '/') - cgroup));
    return own_limit_read(layout, scope, kind) >= own_limit_read(layout, cgroup, kind);
}

struct outer_limit outer_limit_find(const struct cgroup_layout *layout, const char *cgroup,
                                    enum cgroup_limit kind)
{
    struct outer_limit outer = {INFINITY, INFINITY};

    if (!cgroup)
        return outer;

    AUTO_FREE char *above = xstrdup(cgroup);
    if (scope_repeats_limit(layout, cgroup, kind))
        *strrchr(above, '/') = '\0';
    double own = read_held(layout, above, kind);
    for (char *slash; (slash = strrchr(above, '/'));) {
        *slash = '\0';
        double limit = own_limit_read(layout, above, kind);
        double room = limit - fmax(0, read_held(layout, above, kind) - own);

        if (limit < outer.limit) {
            outer.limit = limit;
            describe(outer.text, limit, above, kind);
        }
        if (room < outer.room) {
            outer.room = room;
            describe(outer.room_text, limit, above, kind);
        }
    }
    return outer;
}
