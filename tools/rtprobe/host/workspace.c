#include "host/workspace.h"

#include <fcntl.h>
#include <sched.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "common/file.h"
#include "host/mounts.h"
#include "host/restrictions.h"
#include "host/systemd.h"
#include "util/message.h"

static void clean_up_killed_runs(void)
{
    size_t recovered, alive;
    struct error err;

    if (journal_recover(&recovered, &alive, &err) < 0)
        message("%s", err.message);
    if (recovered)
        message("removed what %zu killed run%s had left", recovered, recovered == 1 ? "" : "s");
}

static int make_dir(struct workspace *workspace, const char *parent, const char *suffix,
                    char **path, struct error *err)
{
    AUTO_FREE char *resolved = realpath(parent, NULL);
    if (!resolved)
        return error_errno(err, "cannot use %s", parent);

    *path = xasprintf("%s/%s%s", resolved, workspace->name, suffix);
    if (journal_add_tree(&workspace->journal, *path, err) < 0)
        return error_code(err);
    return mkdir(*path, 0700) < 0 ? error_errno(err, "cannot create %s", *path) : 0;
}

static const char *state_parent(bool rootless)
{
    const char *given = getenv("RTPROBE_STATE_DIR");
    const char *users = getenv("XDG_RUNTIME_DIR");

    if (given && *given)
        return given;
    if (!rootless)
        return "/run";
    return users && access(users, W_OK) == 0 ? users : journal_dir();
}

static int make_dirs(struct workspace *workspace, struct error *err)
{
    struct statvfs filesystem;

    if (make_dir(workspace, journal_dir(), ".work", &workspace->work_dir, err) < 0 ||
        make_dir(workspace, state_parent(workspace->rootless), "", &workspace->state_dir, err) < 0)
        return error_code(err);
    if (statvfs(workspace->work_dir, &filesystem) == 0 && filesystem.f_flag & ST_NOEXEC)
        return error_set(err, EACCES,
                         "%s is mounted noexec; set RTPROBE_WORK_DIR to a directory that is not",
                         journal_dir());
    workspace->rootfs = xasprintf("%s/rootfs", workspace->work_dir);
    return directory_make(workspace->rootfs, 0755, err);
}

static int enter_user_namespace(struct error *err)
{
    AUTO_FREE char *users = xasprintf("%u %u 1", geteuid(), geteuid());
    AUTO_FREE char *groups = xasprintf("%u %u 1", getegid(), getegid());

    if (unshare(CLONE_NEWUSER) < 0)
        return error_errno(err, "cannot make a user namespace, which a run without root needs");
    if (file_write("/proc/self/setgroups", "deny", err) < 0 ||
        file_write("/proc/self/uid_map", users, err) < 0)
        return error_code(err);
    return file_write("/proc/self/gid_map", groups, err);
}

int workspace_own_mounts(struct workspace *workspace, struct error *err)
{
    if (workspace->private_mounts)
        return 0;
    if (workspace->rootless && enter_user_namespace(err) < 0)
        return userns_explain_failure(err);

    AUTO_CLOSE int outer_fd = open("/proc/self/ns/mnt", O_RDONLY | O_CLOEXEC);
    if (unshare(CLONE_NEWNS) < 0 || mount(NULL, "/", NULL, MS_REC | MS_SLAVE, NULL) < 0) {
        error_format_errno(err, "cannot make a mount namespace (it needs CAP_SYS_ADMIN)");
        return workspace->rootless ? userns_explain_failure(err) : error_code(err);
    }
    workspace->private_mounts = true;
    workspace->inherited.mounts_fd = fd_take(&outer_fd);
    return 0;
}

/* crun refuses to run on a host with both cgroup v1 and v2, so hide v2 from every target. */
static int hide_unified_hierarchy(struct workspace *workspace, struct error *err)
{
    if (workspace->layout.mode != CGROUP_HYBRID)
        return 0;
    if (workspace_own_mounts(workspace, err) < 0)
        return error_code(err);
    if (mount("tmpfs", CGROUP_ROOT "/unified", "tmpfs", 0, "mode=1777") < 0)
        return error_errno(err, "cannot hide " CGROUP_ROOT "/unified");
    return 0;
}

static void prepare_process(struct inheritance *inherited)
{
    /* Become the parent of a container's init when its runtime exits, as an engine's shim does. */
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    getrlimit(RLIMIT_NOFILE, &inherited->open_files);
    fd_allow(UINT64_MAX);
    inherited->umask = umask(022);
    strings_add_all(&inherited->environment, (const char *const *)environ);
    /*
     * These environment variables would make a runtime pass on descriptors, or wait for sd_notify()
     * in the container.
     */
    unsetenv("LISTEN_FDS");
    unsetenv("NOTIFY_SOCKET");
    unsetenv("RUST_BACKTRACE"); /* a backtrace would follow, and bury, a runtime's error */
}

int workspace_open(struct workspace *workspace, struct error *err)
{
    *workspace = (struct workspace){.rootless = geteuid() != 0, .journal.fd = -1};
    clean_up_killed_runs();
    prepare_process(&workspace->inherited);
    if (journal_choose_name(workspace->name, err) < 0 ||
        journal_open(&workspace->journal, workspace->name, err) < 0 ||
        make_dirs(workspace, err) < 0 || run_cgroup_make(workspace, err) < 0 ||
        (!workspace->rootless && workspace_own_mounts(workspace, err) < 0))
        return error_code(err);
    return hide_unified_hierarchy(workspace, err);
}

int workspace_close(struct workspace *workspace, struct error *err)
{
    /* A runtime that was cut short may have left mounts in its state, or on the root filesystem. */
    if (workspace->private_mounts) {
        mounts_detach_below(workspace->work_dir);
        mounts_detach_below(workspace->state_dir);
        fd_close(&workspace->inherited.mounts_fd);
    }
    int r = journal_close(&workspace->journal, err);

    systemd_close(workspace->systemd);
    strings_clear(&workspace->inherited.environment);
    free(workspace->work_dir);
    free(workspace->state_dir);
    free(workspace->rootfs);
    free(workspace->cgroup);
    free(workspace->no_cgroup_why);
    *workspace = (struct workspace){.journal.fd = -1};
    return r;
}
