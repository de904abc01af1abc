/* Checks that a runtime call which exited with 0 really did its job. */
#include <glob.h>
#include <string.h>
#include <sys/epoll.h>
#include <unistd.h>

#include "common/cgroup_process.h"
#include "common/file.h"
#include "common/process.h"
#include "driver/oci.h"
#include "util/program.h"
#include "util/quantity.h"
#include "util/text.h"

#define IDLE "it exited with 0, but "

static int read_pid_file(const struct container *container, pid_t *pid, struct error *err)
{
    AUTO_FREE char *path = xasprintf("%s/pid", container->dir);
    AUTO_FREE char *text = NULL;
    uint64_t number;

    if (file_read(path, 64, &text, NULL, err) < 0 || parse_count(text, &number, err) < 0 ||
        number < 2 || number > INT32_MAX)
        return error_set(err, EIO, IDLE "wrote no PID file");
    *pid = (pid_t)number;
    return 0;
}

/* Records the members of `cgroup` that are now our children. Returns whether `pid` is a member. */
static bool collect_orphans(struct container *container, const char *cgroup, pid_t pid)
{
    struct oci_container *oci = container->data;
    AUTO_FREE struct member *members = NULL;
    size_t count = cgroup ? cgroup_members(container->layout, cgroup, &members) : 0;
    bool found = false;

    for (size_t i = 0; i < count; i++) {
        found = found || members[i].pid == pid;
        if (members[i].pid != pid && process_is_our_child(members[i].pidfd))
            *ARRAY_APPEND(oci->orphans, oci->orphan_count) = members[i];
        else
            close(members[i].pidfd);
    }
    return found;
}

int oci_adopt(struct container *container, struct error *err)
{
    struct oci_container *oci = container->data;
    pid_t pid;

    if (read_pid_file(container, &pid, err) < 0)
        return error_code(err);

    /* The PID file could name any process. Accept only one that this run started. */
    AUTO_CLOSE int pidfd = process_open(pid);
    bool in_our_cgroup = collect_orphans(container, container->bill.ours, pid);
    if (pidfd < 0 || !(in_our_cgroup || process_is_our_child(pidfd)))
        return error_set(err, EIO,
                         IDLE "its PID file names %d, which is no process that it started", pid);
    container->pid = pid;
    container->pidfd = fd_take(&pidfd);
    if (!in_our_cgroup && journal_add_process(oci->local.journal, pid, err) < 0)
        return error_code(err);
    if (oci_locate(container, err) < 0)
        return error_code(err);
    collect_orphans(container, container->bill.outside, pid);

    for (size_t i = 0; i <= oci->orphan_count; i++) {
        int fd = i < oci->orphan_count ? oci->orphans[i].pidfd : container->pidfd;
        struct epoll_event event = {.events = EPOLLIN | EPOLLONESHOT, .data.fd = fd};

        if (epoll_ctl(oci->events_fd, EPOLL_CTL_ADD, fd, &event) < 0)
            return error_errno(err, "cannot watch the container's processes");
    }
    if (!container->spec.bundle && !container->guest_kernel && process_shares_namespace(pid, "mnt"))
        return error_set(err, EIO, IDLE "its process has no mount namespace of its own");
    return 0;
}

/*
 * A runtime may freeze the container's cgroup, or the one that its process is in. They differ if
 * the container has no cgroup of its own, or if the runtime made another below a systemd scope.
 */
static bool is_frozen(const struct container *container)
{
    const struct cgroup_layout *layout = container->layout;
    AUTO_PROCESS_CGROUPS struct process_cgroups cgroups = {0};
    struct error ignored;

    if (container->cgroup && cgroup_freeze_requested(layout, container->cgroup))
        return true;
    process_cgroups_read(container->pid, &cgroups, &ignored);
    const char *cgroup = process_cgroups_path(&cgroups, layout->mode == CGROUP_V2 ? "" : "freezer");
    return cgroup && cgroup_freeze_requested(layout, cgroup);
}

/* A guest kernel pauses its tasks without the host's freezer, so we must ask the runtime. */
static bool says_paused(const struct container *container)
{
    AUTO_STRINGS struct strings argv = {0};
    AUTO_FREE char *output = NULL;
    AUTO_JSON json_object *state = NULL;
    struct error ignored;

    oci_command(container, &argv);
    strings_add_all(&argv, (const char *const[]){"state", oci_id_of(container), NULL});
    const struct program call = {strings_argv(&argv), .timeout_ns = container->timeout_ns};
    if (program_run(&call, &output, &ignored) < 0 ||
        json_parse(output, strlen(output), &state, &ignored) < 0)
        return false;
    const char *status = json_get_text(state, "status");
    return status && text_starts_with(status, "pause"); /* Quark says "pause", others "paused" */
}

int oci_verify_paused(const struct container *container, bool paused, struct error *err)
{
    if ((container->guest_kernel ? says_paused(container) : is_frozen(container)) == paused)
        return 0;
    return error_set(err, EIO, IDLE "the container is %s", paused ? "not paused" : "still paused");
}

int oci_verify_deleted(const struct container *container, struct error *err)
{
    const struct oci_target *oci = oci_runtime_of(container);
    AUTO_FREE char *dir = xasprintf("%s/%s", oci->state_root, oci_id_of(container));
    AUTO_FREE char *pattern = xasprintf("%s*.state", dir);
    glob_t files;

    if (oci->known->delete_keeps_state && tree_remove(dir, err) < 0)
        return error_code(err);
    bool remains = access(dir, F_OK) == 0;
    if (glob(pattern, GLOB_NOSORT, NULL, &files) == 0) {
        remains = true;
        globfree(&files);
    }
    return remains ? error_set(err, EIO, IDLE "the container's state is still there") : 0;
}
