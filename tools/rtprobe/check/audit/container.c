/*
 * Reads one container's threads for the audit, first waiting for any helper process of the runtime
 * to call exec. Also reports the findings that name a process, and unknown.audit.
 */
#include <fcntl.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "check/audit/audit.h"
#include "common/file.h"

#define MAX_HELPER_AGE_S 3.0
#define PAUSE_US 4000

/*
 * Whether the task looks like a runtime's helper process: either its executable is outside the
 * container, or it has not yet joined init's mount namespace.
 */
static bool is_helper(const struct container_audit *audit, int task_fd)
{
    struct statx program, mount_ns;
    struct nsi_mounts *mounts;

    if (file_identify(task_fd, "exe", 0, &program) < 0 ||
        file_identify(task_fd, "ns/mnt", 0, &mount_ns) < 0 || nsi_mounts_read(task_fd, &mounts) < 0)
        return false;
    bool inside = nsi_mounts_find(mounts, program.stx_mnt_id);
    nsi_mounts_free(mounts);
    const struct nsi_task *init = nsi_snapshot_find_process(
        audit->inspection->snapshot, audit->inspected->container->record.init_pid);
    return !inside ||
           (init && init->namespaces[NSI_MNT] && mount_ns.stx_ino != init->namespaces[NSI_MNT]);
}

/* runc and crun keep this FIFO in the state directory from `create` until `start`. */
static bool awaits_start(const struct found_container *container)
{
    AUTO_FREE char *fifo =
        container->state_dir ? xasprintf("%s/exec.fifo", container->state_dir) : NULL;

    return fifo && access(fifo, F_OK) == 0;
}

/*
 * How long the task has been free to call exec. For init, that is the time since the runtime's
 * `start`, which may come long after `create`. `start` sets the mtime of the state directory.
 */
static double helper_age_s(const struct container_audit *audit, const struct nsi_task *task)
{
    const struct found_container *container = audit->inspected->container;
    double age_s = task_age_s(task);
    struct stat dir;

    if (task->pid != container->record.init_pid || !container->state_dir ||
        container->record.untrusted || stat(container->state_dir, &dir) < 0)
        return age_s;
    double changed_s = difftime(time(NULL), dir.st_mtime);
    return changed_s >= 0 && changed_s < age_s ? changed_s : age_s;
}

/* Until its exec, a helper has every capability and has host directories open. */
static void wait_for_exec(const struct container_audit *audit, const struct nsi_task *task)
{
    if (helper_age_s(audit, task) >= MAX_HELPER_AGE_S)
        return;
    AUTO_CLOSE int fd = nsi_task_open(audit->inspection->snapshot, task);
    while (fd >= 0 && helper_age_s(audit, task) < MAX_HELPER_AGE_S && is_helper(audit, fd))
        usleep(PAUSE_US);
}

/* Whether the container's only process is the runtime's helper, and `start` does not come. */
static bool stays_unstarted(const struct container_audit *audit)
{
    const struct inspected *inspected = audit->inspected;

    for (size_t i = 0; i < inspected->member_count; i++)
        if (inspected->members[i]->pid != inspected->container->record.init_pid)
            return false;
    if (!inspected->member_count || inspected->container->record.untrusted ||
        !awaits_start(inspected->container))
        return false;
    wait_for_exec(audit, inspected->members[0]);
    AUTO_CLOSE int fd = nsi_task_open(audit->inspection->snapshot, inspected->members[0]);
    return fd >= 0 && is_helper(audit, fd) && awaits_start(inspected->container);
}

static int take_snapshot(struct container_audit *audit)
{
    const struct inspected *inspected = audit->inspected;
    AUTO_FREE pid_t *pids = xcalloc(inspected->member_count, sizeof(pid_t));
    struct nsi_query query = NSI_QUERY_INIT;

    for (size_t i = 0; i < inspected->member_count; i++) {
        if (query.pid_count && pids[query.pid_count - 1] == inspected->members[i]->pid)
            continue;
        wait_for_exec(audit, inspected->members[i]);
        pids[query.pid_count++] = inspected->members[i]->pid;
    }
    query.pids = pids;
    query.fields = NSI_READ_STAT | NSI_READ_STATUS | NSI_READ_THREADS;
    query.kinds = NSI_KIND_BIT(NSI_USER) | NSI_KIND_BIT(NSI_NET) | NSI_KIND_BIT(NSI_IPC) |
                  NSI_KIND_BIT(NSI_UTS);
    return nsi_snapshot_take(&query, &audit->snapshot);
}

static bool is_still_member(const struct container_audit *audit, const struct nsi_task *task)
{
    const struct nsi_task *then = nsi_snapshot_find_process(audit->inspection->snapshot, task->pid);
    const struct nsi_task *now = nsi_snapshot_find_process(audit->snapshot, task->pid);

    return then && now && !task->exiting &&
           (!(then->fields & NSI_READ_STAT) || then->start_ticks == now->start_ticks);
}

static bool is_unknown(const struct inspected *inspected)
{
    for (size_t i = 0; i < inspected->finding_count; i++)
        if (inspected->findings[i].rule->unknown)
            return true;
    return false;
}

bool audit_load(struct container_audit *audit)
{
    struct inspected *inspected = audit->inspected;
    const struct nsi_task *task;

    if (stays_unstarted(audit)) {
        finding_add(inspected, RULE_UNKNOWN_STOPPED, NULL,
                    "the container has been created, but not started");
        return false;
    }
    /*
     * The host processes of a sandbox such as gVisor say nothing about the container inside it.
     * Such a container is reported as unknown.sandbox instead.
     */
    if (inspected->member_count && !inspected->container->record.sandboxed)
        audit_note_error(audit, take_snapshot(audit), "its processes");
    for (size_t i = 0; audit->snapshot && (task = nsi_snapshot_task(audit->snapshot, i)); i++) {
        if (task->denied)
            audit_note_error(audit, -EACCES, "its processes");
        if (task->fields & NSI_READ_STATUS && is_still_member(audit, task))
            *ARRAY_APPEND(audit->threads, audit->thread_count) = task;
    }
    /* Init's threads go first, so that views[0] is the container's own root. */
    for (int init_turn = 1; init_turn >= 0; init_turn--)
        for (size_t i = 0; i < audit->thread_count; i++)
            if ((audit->threads[i]->pid == inspected->container->record.init_pid) == init_turn)
                audit_add_views(audit, audit->threads[i]);
    if (!audit->view_count && !is_unknown(inspected))
        finding_add(inspected, RULE_UNKNOWN_STOPPED, NULL,
                    "the container stopped before it could be audited");
    return audit->thread_count;
}

int audit_open_task(struct container_audit *audit, const struct nsi_task *task)
{
    if (audit->opened && audit->opened != task)
        return nsi_task_open(audit->snapshot, task);
    if (!audit->opened && (audit->opened_fd = nsi_task_open(audit->snapshot, task)) < 0)
        return audit->opened_fd;
    audit->opened = task;
    int fd = fcntl(audit->opened_fd, F_DUPFD_CLOEXEC, 0);
    return fd < 0 ? -errno : fd;
}

void audit_clear(struct container_audit *audit)
{
    if (audit->opened)
        close(audit->opened_fd);
    for (size_t i = 0; i < audit->view_count; i++) {
        close(audit->views[i].root_fd);
        nsi_mounts_free(audit->views[i].mounts);
    }
    free(audit->views);
    free(audit->threads);
    nsi_snapshot_free(audit->snapshot);
}

pid_t audit_container_pid(const struct container_audit *audit, const struct nsi_task *task)
{
    const struct nsi_task *then = nsi_snapshot_find_process(audit->inspection->snapshot, task->pid);
    const struct nsi_task *now = nsi_snapshot_find_process(audit->snapshot, task->pid);

    return then && now ? inspection_pick_pid(audit->inspection, audit->inspected, then, now) : 0;
}

struct finding *audit_report_task(struct container_audit *audit, enum rule_id rule,
                                  const char *subject, const struct nsi_task *task,
                                  const char *predicate)
{
    AUTO_FREE char *ending = xasprintf(") %s", predicate);
    struct finding *finding = finding_find(audit->inspected, rule, ending);

    if (!finding)
        finding = finding_add(audit->inspected, rule, subject, "%s", "");
    size_t count = finding->process_count;
    if (count && finding->processes[count - 1].pid == task->pid)
        return finding;
    finding_add_process(finding, task, audit_container_pid(audit, task));

    AUTO_FREE char *others = count ? xasprintf(", and %zu more", count) : xstrdup("");
    free(finding->message);
    finding->message = xasprintf("\"%s\" (host PID %d%s%s", finding->processes[0].name,
                                 finding->processes[0].pid, others, ending);
    return finding;
}

void audit_note_error(struct container_audit *audit, int code, const char *what)
{
    if (code >= 0 || code == -ESRCH || code == -ENOENT)
        return;
    AUTO_FREE char *text = xasprintf("cannot examine %s: %s", what,
                                     code == -E2BIG ? "there are too many" : strerror(-code));
    if (!finding_find(audit->inspected, RULE_UNKNOWN_AUDIT, text))
        finding_add(audit->inspected, RULE_UNKNOWN_AUDIT, what, "%s", text);
}

void audit_note_path_error(struct container_audit *audit, int fd, const char *what)
{
    if (fd != -ENOTDIR && fd != -ELOOP)
        audit_note_error(audit, fd, what);
}

void audit_note_task_error(struct container_audit *audit, const struct nsi_task *task, int code,
                           const char *what)
{
    /* The kernel also returns EACCES for a thread that has exited. */
    AUTO_CLOSE int fd = code == -EACCES ? nsi_task_open(audit->snapshot, task) : -1;
    struct statx root;

    if (fd == -ESRCH || (fd >= 0 && (file_identify(fd, "root", 0, &root) == -ENOENT ||
                                     faccessat(fd, "stat", F_OK, 0) < 0)))
        return;
    audit_note_error(audit, code, what);
}

json_object *audit_linux_config(struct container_audit *audit)
{
    return json_get(found_config(audit->inspected->container), "linux", json_type_object);
}
