/*
 * Converts the cgroup that a runtime recorded into a path as in /proc/PID/cgroup, and into a
 * directory in the cgroup filesystem.
 */
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

#include "check/discovery.h"
#include "common/cgroup_process.h"
#include "util/text.h"

static bool mounts_hierarchy(const struct nsi_mount *mount, const char *controllers)
{
    if (!*controllers)
        return strcmp(mount->type, "cgroup2") == 0;
    if (strcmp(mount->type, "cgroup") != 0)
        return false;
    char first[128] = "";
    strncat(first, controllers, MIN(strcspn(controllers, ","), sizeof(first) - 1));
    return cgroup_list_has(mount->super_options, first);
}

/*
 * Finds the mount of a cgroup hierarchy. Prefers the last one under /sys/fs/cgroup, because
 * runtimes use the mounts there, and a later mount hides an earlier one.
 */
static const struct nsi_mount *find_mount(const struct discovery *discovery,
                                          const char *controllers)
{
    const struct nsi_mount *mount, *best = NULL;

    for (size_t i = 0; (mount = nsi_mounts_get(discovery->mounts, i)); i++)
        if (mounts_hierarchy(mount, controllers) && (!best || path_below(mount->path, CGROUP_ROOT)))
            best = mount;
    return best;
}

void found_add_cgroup(struct found_container *container, const char *controllers, const char *path)
{
    struct nsi_cgroup *cgroups = (struct nsi_cgroup *)container->record.cgroups;

    *ARRAY_APPEND(cgroups, container->record.cgroup_count) =
        (struct nsi_cgroup){controllers ? xstrdup(controllers) : NULL, xstrdup(path)};
    container->record.cgroups = cgroups;
}

/* systemd's "a-b.slice:prefix:name" is a.slice/a-b.slice/prefix-name.scope. The caller frees it. */
static char *expand_unit(const char *cgroup)
{
    const char *first = strchr(cgroup, ':'), *second = first ? strchr(first + 1, ':') : NULL;
    AUTO_STRINGS struct strings parts = {0};

    if (!second || strchr(cgroup, '/'))
        return xstrdup(cgroup);
    AUTO_FREE char *slice =
        first > cgroup ? xstrndup(cgroup, (size_t)(first - cgroup)) : xstrdup("system.slice");
    if (strcmp(slice, "-.slice") != 0) {
        for (const char *dash = slice; (dash = strchr(dash, '-')); dash++)
            strings_addf(&parts, "%.*s.slice", (int)(dash - slice), slice);
        strings_add(&parts, slice);
    }
    if (text_ends_with(second, ".slice"))
        strings_add(&parts, second + 1);
    else
        strings_addf(&parts, "%.*s-%s.scope", (int)(second - first - 1), first + 1, second + 1);
    return strings_join(&parts, "/");
}

static const char *recorded_dir(json_object *dirs, const char *controllers)
{
    AUTO_FREE char *first = xstrndup(controllers, strcspn(controllers, ","));

    return json_get_text(dirs, first);
}

/* Joins two paths, and resolves ".", ".." and doubled slashes. The caller frees the result. */
static char *join_normalised(const char *top, const char *below)
{
    AUTO_FREE char *joined = xasprintf("%s/%s", top, below);
    char *path = xcalloc(strlen(joined) + 2, 1), *end = path, *rest = joined;

    for (const char *part; (part = strsep(&rest, "/"));) {
        if (strcmp(part, "..") == 0 && end > path && strcmp(strrchr(path, '/'), "/..") != 0)
            *(end = strrchr(path, '/')) = '\0';
        else if (*part && strcmp(part, ".") != 0)
            end = stpcpy(stpcpy(end, "/"), part);
    }
    return path;
}

void found_record_cgroups(const struct discovery *discovery, struct found_container *container,
                          const char *cgroup, json_object *dirs)
{
    const struct nsi_task *self = discovery->self ? nsi_snapshot_task(discovery->self, 0) : NULL;
    AUTO_FREE char *expanded = cgroup ? expand_unit(cgroup) : NULL;

    for (size_t i = 0; self && i < self->cgroup_count; i++) {
        const char *controllers = self->cgroups[i].controllers, *below = expanded;
        const struct nsi_mount *mount = find_mount(discovery, controllers);
        const char *recorded = recorded_dir(dirs, controllers);

        if (mount && recorded && path_below(recorded, mount->path))
            below = recorded + strlen(mount->path);
        if (!mount || !below || !below[strspn(below, "/")])
            continue;
        /* This directory does not exist in a hierarchy that the runtime did not use. */
        AUTO_FREE char *dir = join_normalised(mount->path, below);
        /* Inside a CI job's container, the mount's root is that container's cgroup. */
        AUTO_FREE char *path = join_normalised(mount->root, below);
        if (path_below(dir, mount->path) && *path && (access(dir, F_OK) == 0 || errno == EACCES))
            found_add_cgroup(container, controllers, path);
    }
}

static char *dir_in(const struct discovery *discovery, const struct nsi_cgroup *cgroup,
                    const char *controllers)
{
    const struct nsi_mount *mount = find_mount(discovery, controllers);

    if (!mount || !path_below(cgroup->path, mount->root))
        return NULL;
    return join_normalised(mount->path, cgroup->path + strlen(mount->root));
}

char *found_cgroup_dir(const struct discovery *discovery, const struct found_container *container,
                       const char *controller)
{
    const char *wanted = find_mount(discovery, controller) ? controller : "";

    for (size_t i = 0; i < container->record.cgroup_count; i++) {
        const struct nsi_cgroup *cgroup = &container->record.cgroups[i];

        if (!cgroup->controllers ||
            (*wanted ? cgroup_list_has(cgroup->controllers, wanted) : !*cgroup->controllers))
            return dir_in(discovery, cgroup, wanted);
    }
    return NULL;
}
