/* The limit.* rules. A limit on an ancestor of the container's cgroup, such as a pod's, counts. */
#include <string.h>

#include "check/audit/audit.h"
#include "common/cgroup.h"

static const struct limit {
    enum rule_id rule;
    enum cgroup_limit kind;
    const char *what;
} limits[] = {
    {RULE_LIMIT_MEMORY, CGROUP_LIMIT_MEMORY, "memory limit"},
    {RULE_LIMIT_CPU, CGROUP_LIMIT_CPU, "CPU quota"},
    {RULE_LIMIT_PIDS, CGROUP_LIMIT_PIDS, "limit on processes"},
};

/* Returns 1 if the limit is set, 0 if not, or -ENOENT if the cgroup lacks that controller. */
static int is_limited(const char *dir, const struct limit *limit)
{
    struct error ignored;
    uint64_t value;
    int r = cgroup_read_limit(dir, limit->kind, &value, &ignored);

    return r < 0 ? r : value != CGROUP_UNLIMITED;
}

static int find_limit(char *dir, const struct limit *limit)
{
    for (char *slash; dir && (slash = strrchr(dir, '/')); *slash = '\0') {
        int r = is_limited(dir, limit);

        if (r && r != -ENOENT)
            return r;
        if (r && strcmp(slash, "/cgroup") == 0)
            break;
    }
    return 0;
}

void audit_limits(struct container_audit *audit)
{
    const struct found_container *container = audit->inspected->container;

    /* A container with no recorded cgroup is already reported as unknown.cgroup. */
    for (size_t i = 0; container->record.cgroup_count && i < ARRAY_SIZE(limits); i++) {
        AUTO_FREE char *dir = found_cgroup_dir(&audit->inspection->discovery, container,
                                               cgroup_limit_controller(limits[i].kind));
        int r = find_limit(dir, &limits[i]);

        audit_note_error(audit, r, "its limits");
        if (r == 0)
            finding_add(audit->inspected, limits[i].rule, NULL,
                        "neither the container's cgroup nor an ancestor has a %s", limits[i].what);
    }
}
