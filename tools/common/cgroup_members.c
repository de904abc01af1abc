#include "common/cgroup_members.h"

#include <string.h>
#include <unistd.h>

#include "common/cgroup_process.h"
#include "common/file.h"

static void list_pids_in(const char *dir, bool thaw, struct pids *pids)
{
    AUTO_FREE char *list_path = xasprintf("%s/cgroup.procs", dir);
    AUTO_FREE char *freezer_path = xasprintf("%s/freezer.state", dir);
    AUTO_STRINGS struct strings children = {0};
    struct error ignored;

    /* On v1 a frozen process does not die. */
    if (thaw && access(freezer_path, W_OK) == 0)
        file_write(freezer_path, "THAWED", &ignored);
    if (pids_add_from_file(pids, list_path) < 0)
        return;
    cgroup_list_children(dir, &children);
    for (size_t i = 0; i < children.count; i++)
        list_pids_in(children.items[i], thaw, pids);
}

void cgroup_list_pids(const struct cgroup_layout *layout, const char *controller,
                      const char *cgroup, struct pids *pids)
{
    AUTO_FREE char *dir = cgroup_file_path(layout, controller, cgroup, "");

    list_pids_in(dir, false, pids);
}

/* The PID may have been reused since it was listed, so check its cgroup after opening the pidfd. */
static int open_member(pid_t pid, const char *cgroup)
{
    AUTO_PROCESS_CGROUPS struct process_cgroups cgroups = {0};
    AUTO_CLOSE int pidfd = pid > 1 && pid != getpid() ? process_open(pid) : -1;
    struct error ignored;

    if (pidfd < 0 || process_cgroups_read(pid, &cgroups, &ignored) < 0 ||
        !process_cgroups_any_in(&cgroups, cgroup))
        return -1;
    return fd_take(&pidfd);
}

size_t cgroup_members(const struct cgroup_layout *layout, const char *cgroup,
                      struct member **members)
{
    AUTO_PIDS struct pids pids = {0};
    size_t count = 0;

    *members = NULL;
    cgroup_list_pids(layout, "pids", cgroup, &pids);
    for (size_t i = 0; i < pids.count; i++) {
        int pidfd = open_member(pids.items[i], cgroup);

        if (pidfd >= 0)
            *ARRAY_APPEND(*members, count) = (struct member){pids.items[i], pidfd};
    }
    return count;
}

void cgroup_kill_members(const struct cgroup_layout *layout, const char *cgroup)
{
    AUTO_PIDS struct pids pids = {0};

    for (size_t i = 0; i < layout->count; i++) {
        AUTO_FREE char *dir = cgroup_file_path(layout, layout->hierarchies[i], cgroup, "");

        list_pids_in(dir, true, &pids);
    }

    AUTO_FREE int *pidfds = xcalloc(pids.count + 1, sizeof(*pidfds));
    for (size_t i = 0; i < pids.count; i++)
        pidfds[i] = open_member(pids.items[i], cgroup);
    process_kill_all(pidfds, pids.count);
    for (size_t i = 0; i < pids.count; i++)
        fd_close(&pidfds[i]);
}

int cgroup_request_freeze(const struct cgroup_layout *layout, const char *cgroup, bool frozen,
                          struct error *err)
{
    if (layout->mode == CGROUP_V2)
        return cgroup_write(layout, "", cgroup, "cgroup.freeze", frozen ? "1" : "0", err);
    return cgroup_write(layout, "freezer", cgroup, "freezer.state", frozen ? "FROZEN" : "THAWED",
                        err);
}

static bool freezer_says(const struct cgroup_layout *layout, const char *cgroup, const char *file,
                         const char *word)
{
    AUTO_FREE char *path = cgroup_file_path(layout, "freezer", cgroup, file);
    AUTO_FREE char *text = NULL;
    struct error ignored;

    return file_read(path, 4096, &text, NULL, &ignored) == 0 && strstr(text, word);
}

bool cgroup_freeze_requested(const struct cgroup_layout *layout, const char *cgroup)
{
    if (layout->mode == CGROUP_V2)
        return freezer_says(layout, cgroup, "cgroup.freeze", "1");
    return freezer_says(layout, cgroup, "freezer.state", "FR"); /* FREEZING or FROZEN */
}

bool cgroup_is_frozen(const struct cgroup_layout *layout, const char *cgroup)
{
    if (layout->mode == CGROUP_V2)
        return freezer_says(layout, cgroup, "cgroup.events", "frozen 1");
    return freezer_says(layout, cgroup, "freezer.state", "FROZEN");
}
