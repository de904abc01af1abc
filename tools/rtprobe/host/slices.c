#include "host/slices.h"

#include <string.h>
#include <unistd.h>

#include "common/cgroup_members.h"
#include "common/cgroup_process.h"
#include "common/path.h"
#include "host/sweep.h"
#include "host/systemd.h"
#include "util/text.h"

#define PREFIX "rtprobe_"
#define SUFFIX ".slice"
#define RUN_DIGITS 12

extern const struct journal_kind slice_journal_kind;

static const char *run_digits(const struct workspace *workspace)
{
    return strchr(workspace->name, '-') + 1;
}

static char *run_slice(const struct systemd *systemd, const struct workspace *workspace)
{
    return xasprintf("%s/" PREFIX "%s" SUFFIX, systemd_cgroup(systemd), run_digits(workspace));
}

int slices_connect(struct workspace *workspace, struct error *err)
{
    struct systemd *systemd;

    if (workspace->systemd)
        return 0;
    if (systemd_is_running() && workspace->layout.mode != CGROUP_V2)
        return error_set(err, EIO, "rtprobe supports it only on cgroup v2, and this host has %s",
                         cgroup_mode_name(workspace->layout.mode));
    if (systemd_connect(workspace->rootless, &systemd, err) < 0)
        return error_code(err);

    AUTO_FREE char *cgroup = run_slice(systemd, workspace);
    json_object *entry = json_object_new_object();
    json_set_text(entry, "path", cgroup);
    if (journal_add(&workspace->journal, &slice_journal_kind, entry, err) < 0) {
        systemd_close(systemd);
        return error_code(err);
    }
    workspace->systemd = systemd;
    return 0;
}

static bool are_we_below(const char *cgroup)
{
    AUTO_PROCESS_CGROUPS struct process_cgroups cgroups = {0};
    struct error ignored;

    process_cgroups_read(0, &cgroups, &ignored);
    const char *own = process_cgroups_path(&cgroups, "");
    return own && path_below(own, cgroup);
}

/*
 * Without root, the kernel moves a process only between cgroups whose common ancestor we can
 * write. A login session is outside the user's subtree, and only systemd can move us in.
 */
int slices_enter(struct workspace *workspace, struct error *err)
{
    if (slices_connect(workspace, err) < 0)
        return error_code(err);
    const char *top = systemd_cgroup(workspace->systemd);
    if (!workspace->rootless || are_we_below(top))
        return 0;
    if (workspace->cgroup && !path_below(workspace->cgroup, top))
        return error_set(err, EIO, "the run's cgroup %s is not below this user's systemd, at %s",
                         workspace->cgroup, top);

    /* No pattern of slice_remove() matches this name, or we would stop ourselves. */
    AUTO_FREE char *name = xasprintf("rtprobe-main-%s.scope", run_digits(workspace));
    if (systemd_enter_scope(workspace->systemd, name, err) < 0)
        return error_code(err);
    if (workspace->cgroup)
        return 0;
    free(workspace->no_cgroup_why);
    workspace->no_cgroup_why = NULL;
    return run_cgroup_make(workspace, err);
}

int slice_start(const struct workspace *workspace, const char *part, const char *cpus,
                char **cgroup, char **runtime_cgroup, struct error *err)
{
    AUTO_FREE char *run = run_slice(workspace->systemd, workspace);
    const char *digits = run_digits(workspace);

    *cgroup = xasprintf("%s/" PREFIX "%s-%s" SUFFIX, run, digits, part);
    *runtime_cgroup = xasprintf("%s/" PREFIX "%s-%s-runtime" SUFFIX, *cgroup, digits, part);
    if (systemd_start_slice(workspace->systemd, basename(*runtime_cgroup), cpus, err) < 0)
        return error_code(err);

    AUTO_FREE char *dir = cgroup_file_path(&workspace->layout, "", *runtime_cgroup, "");
    if (access(dir, F_OK) < 0)
        return error_errno(err, "systemd started a slice, but rtprobe cannot see %s", dir);
    return 0;
}

int slice_remove(struct systemd *systemd, const struct cgroup_layout *layout, const char *cgroup,
                 struct error *err)
{
    const char *name = basename(cgroup);
    AUTO_PIDS struct pids pids = {0};

    if (!text_starts_with(name, PREFIX) || !text_ends_with(name, SUFFIX) ||
        strspn(name + strlen(PREFIX), "0123456789abcdef") != RUN_DIGITS)
        return error_set(err, EPERM, "slice %s is not one of ours", cgroup);

    /* systemd would send SIGTERM, which a container's init ignores, and then wait 90 s. */
    cgroup_list_pids(layout, "", cgroup, &pids);
    if (pids.count && cgroup_sweep(layout, cgroup, err) < 0)
        return error_code(err);

    /* This also matches the scopes, whose names contain a container's ID: rtprobe-HEX-PART. */
    AUTO_FREE char *pattern =
        xasprintf("*rtprobe[-_]%.*s*", (int)(strlen(name) - strlen(PREFIX) - strlen(SUFFIX)),
                  name + strlen(PREFIX));
    if (systemd_remove_units(systemd, pattern, err) < 0)
        return error_code(err);
    return cgroup_sweep(layout, cgroup, err);
}

static int undo_slice(json_object *entry, struct error *err)
{
    const char *cgroup = json_get_text(entry, "path");
    struct cgroup_layout layout;
    struct systemd *systemd;

    if (!cgroup || *cgroup != '/')
        return error_set(err, EINVAL, "an entry has no absolute path");
    if (cgroup_layout_detect(&layout, err) < 0)
        return error_code(err);

    /* Transient units end with their manager, as when the user logs out. So do their cgroups. */
    AUTO_FREE char *dir = cgroup_file_path(&layout, "", cgroup, "");
    if (systemd_connect(geteuid() != 0, &systemd, err) < 0)
        return access(dir, F_OK) < 0 ? 0 : error_wrap(err, "cannot remove %s", basename(cgroup));
    int r = slice_remove(systemd, &layout, cgroup, err);
    systemd_close(systemd);
    return r;
}

const struct journal_kind slice_journal_kind = {"slice", undo_slice};
