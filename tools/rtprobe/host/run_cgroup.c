/* Chooses and creates the cgroup that holds all processes of a run. */
#include <string.h>
#include <unistd.h>

#include "common/cgroup_process.h"
#include "host/workspace.h"

static bool is_writable(const struct cgroup_layout *layout, const char *cgroup)
{
    for (size_t i = 0; i < layout->count; i++) {
        AUTO_FREE char *dir = cgroup_file_path(layout, layout->hierarchies[i], cgroup, "");
        if (access(dir, W_OK) < 0)
            return false;
    }
    return true;
}

/*
 * The highest writable ancestor of our own cgroup. Without root, the kernel moves a process only
 * between cgroups whose common ancestor we can write.
 */
static char *delegated_parent(const struct cgroup_layout *layout)
{
    AUTO_PROCESS_CGROUPS struct process_cgroups cgroups = {0};
    char *highest = NULL;
    struct error ignored;

    if (layout->mode != CGROUP_V2 || process_cgroups_read(0, &cgroups, &ignored) < 0)
        return NULL;
    const char *own = process_cgroups_path(&cgroups, "");
    AUTO_FREE char *path = xstrdup(own ? own : "");

    for (char *slash; (slash = strrchr(path, '/')) && is_writable(layout, path); *slash = '\0') {
        free(highest);
        highest = xstrdup(path);
    }
    return highest;
}

static int choose_parent(const struct workspace *workspace, char **parent, struct error *err)
{
    const char *given = getenv("RTPROBE_CGROUP_PARENT");

    if (given && *given && (given[0] != '/' || strstr(given, "..")))
        return error_set(err, EINVAL,
                         "RTPROBE_CGROUP_PARENT must be a full cgroup path, such as /bench");
    if (given && *given)
        *parent = xstrdup(given);
    else
        *parent = workspace->rootless ? delegated_parent(&workspace->layout) : xstrdup("");

    for (size_t length = *parent ? strlen(*parent) : 0; length && (*parent)[length - 1] == '/';)
        (*parent)[--length] = '\0';
    return 0;
}

/*
 * On v2, a cgroup has only the controllers that all its ancestors enable. So enable them in each
 * ancestor, as runtimes also do.
 */
static void enable_controllers_above(const struct cgroup_layout *layout, const char *cgroup)
{
    static const char *const requests[] = {"+cpu", "+cpuset", "+io", "+memory", "+pids"};
    struct error ignored;

    for (const char *slash = cgroup; layout->mode == CGROUP_V2 && slash;
         slash = strchr(slash + 1, '/')) {
        AUTO_FREE char *above = xstrndup(cgroup, (size_t)(slash - cgroup));

        for (size_t i = 0; i < ARRAY_SIZE(requests); i++)
            cgroup_write(layout, "", above, "cgroup.subtree_control", requests[i], &ignored);
    }
}

int run_cgroup_make(struct workspace *workspace, struct error *err)
{
    AUTO_FREE char *parent = NULL;

    if (cgroup_layout_detect(&workspace->layout, err) < 0 ||
        choose_parent(workspace, &parent, err) < 0)
        return error_code(err);
    if (workspace->rootless && (!parent || !is_writable(&workspace->layout, parent))) {
        workspace->no_cgroup_why = xstrdup("rootless, with no cgroup delegated to this user (try "
                                           "systemd-run --user --scope, or RTPROBE_CGROUP_PARENT)");
        return 0;
    }

    AUTO_FREE char *cgroup = xasprintf("%s/%s", parent, workspace->name);
    if (journal_add_cgroup(&workspace->journal, cgroup, err) < 0)
        return error_code(err);
    if (cgroup_make(&workspace->layout, cgroup, err) < 0)
        return error_set(err, err->code, "%s (inside a container, it must be privileged)",
                         err->message);
    enable_controllers_above(&workspace->layout, cgroup);
    cgroup_delegate(&workspace->layout, cgroup);
    workspace->cgroup = xstrdup(cgroup);
    return 0;
}
