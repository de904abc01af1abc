/* Defines the id and verdict of each of the library's rules, and records findings during a scan. */
#include <stdarg.h>
#include <stdio.h>

#include "check_scan.h"

static const struct {
    const char *name;
    enum nsi_verdict verdict;
} rules[] = {
    [NSI_RULE_PID_HOST_NAMESPACE] = {"pid.host-namespace", NSI_VIOLATION},
    [NSI_RULE_PID_OUTSIDE] = {"pid.outside", NSI_VIOLATION},
    [NSI_RULE_PID_INTRUDER] = {"pid.intruder", NSI_VIOLATION},
    [NSI_RULE_PID_NESTED] = {"pid.nested", NSI_WARNING},
    [NSI_RULE_NS_MISMATCH] = {"ns.mismatch", NSI_VIOLATION},
    [NSI_RULE_ROOT_OUTSIDE] = {"root.outside", NSI_VIOLATION},
    [NSI_RULE_UNKNOWN_PERMISSION] = {"unknown.permission", NSI_UNKNOWN},
    [NSI_RULE_UNKNOWN_HIDEPID] = {"unknown.hidepid", NSI_UNKNOWN},
    [NSI_RULE_UNKNOWN_CGROUP] = {"unknown.cgroup", NSI_UNKNOWN},
    [NSI_RULE_UNKNOWN_SANDBOX] = {"unknown.sandbox", NSI_UNKNOWN},
    [NSI_RULE_UNKNOWN_STOPPED] = {"unknown.stopped", NSI_UNKNOWN},
};

const char *nsi_rule_name(enum nsi_rule rule)
{
    return (size_t)rule < sizeof(rules) / sizeof(*rules) ? rules[rule].name : NULL;
}

static pid_t container_pid(struct check_scan *scan, const struct container_state *container,
                           const struct nsi_task *task)
{
    const struct nsi_task *process = nsi_snapshot_find_process(scan->snapshot, task->pid);
    int levels = nsip_levels_below(scan, task->namespaces[NSI_PID], container->pid_namespace);

    if (levels < 0 || nsi_snapshot_load(scan->snapshot, process, NSI_READ_STATUS, 0) < 0 ||
        (size_t)levels >= process->ns_pid_count)
        return 0;
    return process->ns_pids[process->ns_pid_count - 1 - (size_t)levels];
}

/*
 * Whether this finding was already reported for the same process. Each rule visits the tasks in PID
 * order, so only the findings at the end of the list need to be searched.
 */
static bool is_repeat(const struct check_scan *scan, const struct nsi_finding *finding)
{
    for (size_t i = scan->finding_count; finding->task && i-- > 0;) {
        const struct nsi_finding *earlier = &scan->findings[i];

        if (earlier->container != finding->container || !earlier->task ||
            earlier->task->pid != finding->task->pid)
            break;
        if (earlier->rule == finding->rule && earlier->kind == finding->kind)
            return true;
    }
    return false;
}

void nsip_report(struct check_scan *scan, const struct container_state *container,
                 enum nsi_rule rule, const struct nsi_task *task, int kind, const char *format, ...)
{
    struct nsi_finding finding = {container->index, rule, rules[rule].verdict, task, .kind = kind};
    va_list arguments;
    char *evidence;

    if (is_repeat(scan, &finding) ||
        !nsip_succeeded(scan, nsip_grow(&scan->findings, scan->finding_count, sizeof(finding))))
        return;
    va_start(arguments, format);
    int length = vasprintf(&evidence, format, arguments);
    va_end(arguments);
    if (!nsip_succeeded(scan, length < 0 ? -ENOMEM : 0))
        return;
    if (task) {
        nsip_succeeded(scan, nsi_snapshot_load(scan->snapshot, task, NSI_READ_STATUS, 0));
        finding.container_pid = container_pid(scan, container, task);
    }
    finding.evidence = evidence;
    scan->findings[scan->finding_count++] = finding;
}
