/*
 * Runs a check. While a runtime's `exec` command starts a process, that process briefly breaks the
 * rules. So this file repeats the scan until each finding has either disappeared or lasted too long
 * to be caused by such a command.
 */
#include <string.h>
#include <time.h>

#include "check_scan.h"

#define NS_PER_S UINT64_C(1000000000)
#define FIRST_PAUSE_NS UINT64_C(4000000)
#define LONGEST_PAUSE_NS UINT64_C(24000000)
/*
 * A scan is not atomic: two processes that run in turn can both be asleep when it reads them. So
 * this many scans in a row must find the runtime idle.
 */
#define IDLE_SCANS 3
/*
 * A process this old is no longer being set up by a runtime, if it and its related processes (see
 * may_be_runtime()) are all asleep.
 */
#define SETTLED_AGE_NS NS_PER_S
/*
 * A process that has used more CPU time than this is not taken for part of a runtime that is still
 * starting. HELPER_CPU_NS applies to the process that a finding is about, and RUNTIME_CPU_NS to the
 * processes related to it.
 */
#define HELPER_CPU_NS UINT64_C(120000000)
#define RUNTIME_CPU_NS UINT64_C(500000000)

struct nsi_check {
    struct check_scan scan;
    bool unsettled;
};

static int by_identity(const void *first, const void *second)
{
    const struct nsi_finding *a = first, *b = second;
    const int64_t differences[] = {
        (int64_t)a->container - (int64_t)b->container,
        (int64_t)a->rule - (int64_t)b->rule,
        (a->task ? a->task->pid : 0) - (b->task ? b->task->pid : 0),
        a->kind - b->kind,
    };

    for (size_t i = 0; i < sizeof(differences) / sizeof(*differences); i++)
        if (differences[i])
            return differences[i] < 0 ? -1 : 1;
    return 0;
}

/* Drops the findings that the previous scan did not have. Returns true if it dropped any. */
static bool drop_new_findings(struct check_scan *scan, const struct check_scan *before)
{
    size_t kept = 0, count = scan->finding_count;

    for (size_t i = 0; i < count; i++) {
        struct nsi_finding *finding = &scan->findings[i];

        /* Keep unknown.stopped even if new: a container that stops between scans is not clean. */
        if (finding->rule == NSI_RULE_UNKNOWN_STOPPED ||
            bsearch(finding, before->findings, before->finding_count, sizeof(*finding),
                    by_identity))
            scan->findings[kept++] = *finding;
        else
            free((char *)finding->evidence);
    }
    scan->finding_count = kept;
    return kept < count;
}

static uint64_t ticks_to_ns(uint64_t ticks)
{
    return ticks * (NS_PER_S / (uint64_t)sysconf(_SC_CLK_TCK));
}

static bool is_younger(struct check_scan *scan, const struct nsi_task *task, uint64_t age_ns)
{
    return nsi_snapshot_load(scan->snapshot, task, NSI_READ_STAT, 0) == 0 &&
           ticks_to_ns(task->start_ticks) + age_ns > ticks_to_ns(nsip_ticks_now());
}

/*
 * Whether `process` could belong to a runtime that is still setting up `suspect`, the process that
 * a finding is about. The candidates are the suspect itself, its parent, and any sibling or child
 * that has not called exec. A detached runtime is not the suspect's parent, so processes in
 * `origin`, the cgroup where the suspect started, are candidates too.
 */
static bool may_be_runtime(struct check_scan *scan, const struct nsi_task *suspect,
                           const struct nsi_cgroup *origin, const struct nsi_task *process)
{
    const struct nsi_cgroup *cgroup = origin ? nsip_cgroup_of(process, origin->controllers) : NULL;

    if (!is_younger(scan, process, scan->options.patience_ns) ||
        ticks_to_ns(process->cpu_ticks) >
            (process->pid == suspect->pid ? HELPER_CPU_NS : RUNTIME_CPU_NS))
        return false;
    return process->pid == suspect->pid || process->pid == suspect->parent_pid ||
           (process->forked_only &&
            (process->parent_pid == suspect->parent_pid || process->parent_pid == suspect->pid)) ||
           (cgroup && strcmp(cgroup->path, origin->path) == 0);
}

/*
 * Whether a runtime seems to be setting up the finding's process. On a loaded host that can take
 * long, but one of the runtime's threads is then runnable or in disk wait.
 */
static bool runtime_is_active(struct check_scan *scan, const struct nsi_finding *finding)
{
    const struct container_state *container = &scan->containers[finding->container];
    const struct nsi_task *suspect = nsi_snapshot_find_process(scan->snapshot, finding->task->pid);
    pid_t caller = scan->hosts[1] ? scan->hosts[1]->pid : getpid();
    const struct nsi_task *task;
    bool related = false;

    /* The runtime's set-up is over once the process has called exec inside the PID namespace. */
    if (finding->rule == NSI_RULE_PID_NESTED ||
        nsi_snapshot_load(scan->snapshot, suspect, NSI_READ_STAT, 0) < 0 ||
        (!suspect->forked_only && finding->container_pid && suspect->ns_pid_count > 1))
        return false;
    const struct nsi_cgroup *origin =
        suspect->forked_only ? nsip_outside_cgroup(container, suspect) : NULL;

    for (size_t i = 0; (task = nsi_snapshot_task(scan->snapshot, i)); i++) {
        if (task->pid == task->tid)
            related = task->pid != caller && may_be_runtime(scan, suspect, origin, task);
        if (related && nsip_is_live(scan, task) && (task->state == 'R' || task->state == 'D'))
            return true;
    }
    return false;
}

/* Why a finding may still disappear, from the weakest reason to the strongest. */
enum wait_reason {
    WAIT_NONE,
    WAIT_YOUNG_PROCESS, /* its process is younger than patience_ns */
    WAIT_NEW_PROCESS,   /* its process is younger than SETTLED_AGE_NS */
    WAIT_ACTIVE_RUNTIME
};

static enum wait_reason find_wait_reason(struct check_scan *scan)
{
    enum wait_reason reason = WAIT_NONE;
    const struct nsi_task *last = NULL;

    for (size_t i = 0; i < scan->finding_count; i++) {
        const struct nsi_finding *finding = &scan->findings[i];

        if (!finding->task || finding->task == last ||
            finding->rule == NSI_RULE_PID_HOST_NAMESPACE ||
            !is_younger(scan, finding->task, scan->options.patience_ns))
            continue;
        last = finding->task;
        if (runtime_is_active(scan, finding))
            return WAIT_ACTIVE_RUNTIME;
        if (reason < WAIT_NEW_PROCESS)
            reason = is_younger(scan, last, SETTLED_AGE_NS) ? WAIT_NEW_PROCESS : WAIT_YOUNG_PROCESS;
    }
    return reason;
}

static int scan_and_sort(struct check_scan *scan, const struct nsi_container *const *containers,
                         size_t count, const struct nsi_check_options *options)
{
    if (options->is_cancelled && options->is_cancelled(options->context)) {
        *scan = (struct check_scan){0};
        return -ECANCELED;
    }
    int r = nsip_check_scan_take(scan, containers, count, options);
    if (r == 0 && scan->finding_count)
        qsort(scan->findings, scan->finding_count, sizeof(*scan->findings), by_identity);
    return r;
}

static int recheck(struct nsi_check *check, const struct nsi_container *const *containers,
                   size_t count, const struct nsi_check_options *options)
{
    uint64_t start_ns = nsi_clock_now_ns(), pause_ns = FIRST_PAUSE_NS;

    for (unsigned idle_scans = 0; check->scan.finding_count;) {
        struct check_scan before = check->scan;

        nanosleep(&(struct timespec){0, (long)pause_ns}, NULL);
        pause_ns = 2 * pause_ns < LONGEST_PAUSE_NS ? 2 * pause_ns : LONGEST_PAUSE_NS;
        uint64_t elapsed_ns = nsi_clock_now_ns() - start_ns;
        int r = scan_and_sort(&check->scan, containers, count, options);
        if (r == 0)
            check->unsettled = drop_new_findings(&check->scan, &before);
        nsip_check_scan_clear(&before);
        if (r < 0)
            return r;

        enum wait_reason reason = find_wait_reason(&check->scan);
        idle_scans = reason == WAIT_ACTIVE_RUNTIME ? 0 : idle_scans + 1;
        if (reason == WAIT_NONE || (idle_scans >= IDLE_SCANS && (reason == WAIT_YOUNG_PROCESS ||
                                                                 elapsed_ns >= options->settle_ns)))
            break;
    }
    return 0;
}

int nsi_check_run(const struct nsi_container *const *containers, size_t count,
                  const struct nsi_check_options *options, struct nsi_check **check)
{
    struct nsi_check_options ours = NSI_CHECK_OPTIONS_INIT;
    int r = options ? nsip_copy_sized(&ours, sizeof(ours), options) : 0;

    if (r < 0)
        return r;
    nsip_clear_failure(ours.failure);
    struct nsi_check *made = calloc(1, sizeof(*made));
    if (!made)
        return -ENOMEM;
    r = scan_and_sort(&made->scan, containers, count, &ours);
    if (r == 0 && (ours.settle_ns || ours.patience_ns))
        r = recheck(made, containers, count, &ours);
    if (r < 0)
        nsi_check_free(made);
    else
        *check = made;
    return r;
}

void nsi_check_free(struct nsi_check *check)
{
    if (check)
        nsip_check_scan_clear(&check->scan);
    free(check);
}

const struct nsi_finding *nsi_check_finding(const struct nsi_check *check, size_t index)
{
    return index < check->scan.finding_count ? &check->scan.findings[index] : NULL;
}

enum nsi_verdict nsi_check_verdict(const struct nsi_check *check, size_t container)
{
    const struct nsi_finding *finding;
    enum nsi_verdict verdict = NSI_CLEAN;

    if (container >= check->scan.container_count ||
        check->scan.containers[container].record.context_only)
        return NSI_UNKNOWN;
    for (size_t i = 0; (finding = nsi_check_finding(check, i)); i++)
        if (finding->container == container && finding->verdict > verdict)
            verdict = finding->verdict;
    return verdict;
}

bool nsi_check_is_unsettled(const struct nsi_check *check)
{
    return check->unsettled;
}

struct nsi_snapshot *nsi_check_snapshot(const struct nsi_check *check)
{
    return check->scan.snapshot;
}

ssize_t nsi_check_owner(const struct nsi_check *check, const struct nsi_task *task)
{
    if (nsi_snapshot_task(check->scan.snapshot, task->index) != task)
        return NO_OWNER;
    return check->scan.owners[task->index];
}
