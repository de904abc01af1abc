/* limit.*. A limit on a cgroup above the container's, such as a pod's, holds for it too. */
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "check/audit/audit.h"

/* cgroup v1 spells "no memory limit" as a number just below 2^63. */
#define NO_LIMIT_FROM (UINT64_C(1) << 62)

static const struct limit {
    enum rule_id rule;
    const char *controller, *files[2], *what;
} limits[] = {
    {RULE_LIMIT_MEMORY, "memory", {"memory.max", "memory.limit_in_bytes"}, "memory limit"},
    {RULE_LIMIT_CPU, "cpu", {"cpu.max", "cpu.cfs_quota_us"}, "CPU quota"},
    {RULE_LIMIT_PIDS, "pids", {"pids.max"}, "limit on processes"},
};

/* 1 or 0; -ENOENT where the controller is not enabled. */
static int is_limited(const char *dir, const struct limit *limit)
{
    ssize_t r = -ENOENT;
    char text[64] = "";

    for (size_t i = 0; r == -ENOENT && i < 2 && limit->files[i]; i++) {
        AUTO_FREE char *path = xasprintf("%s/%s", dir, limit->files[i]);
        r = kernel_file_read(AT_FDCWD, path, text, sizeof(text));
    }
    return r < 0 ? (int)r
                 : *text >= '0' && *text <= '9' && strtoull(text, NULL, 10) < NO_LIMIT_FROM;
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

    /* With no cgroup on record, pidcheck has said `unknown`. */
    for (size_t i = 0; container->record.cgroup_count && i < ARRAY_SIZE(limits); i++) {
        AUTO_FREE char *dir =
            found_cgroup_dir(&audit->inspection->discovery, container, limits[i].controller);
        int r = find_limit(dir, &limits[i]);

        audit_note_error(audit, r, "its limits");
        if (r == 0)
            finding_add(audit->inspected, limits[i].rule, NULL,
                        "neither its cgroup nor one above has a %s", limits[i].what);
    }
}
