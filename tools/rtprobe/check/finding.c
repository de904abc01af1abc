/* Adds findings to a container, and derives the verdict and the exit code from them. */
#include <stdarg.h>

#include "check/inspection.h"
#include "util/message.h"
#include "util/text.h"

const char *severity_name(enum severity severity)
{
    static const char *const names[] = {"info", "warning", "violation"};

    return names[severity];
}

const char *confinement_name(enum confinement verdict)
{
    static const char *const names[] = {"clean", "unknown", "violation"};

    return names[verdict];
}

struct finding *finding_add(struct inspected *inspected, enum rule_id rule, const char *subject,
                            const char *format, ...)
{
    struct finding *finding = ARRAY_APPEND(inspected->findings, inspected->finding_count);
    va_list arguments;

    finding->rule = &rules[rule];
    finding->severity = rules[rule].severity;
    finding->details = json_object_new_object();
    json_set_text(finding->details, "subject", subject);
    va_start(arguments, format);
    finding->message = xvasprintf(format, arguments);
    va_end(arguments);
    return finding;
}

struct finding *finding_find(struct inspected *inspected, enum rule_id rule, const char *ending)
{
    for (size_t i = 0; i < inspected->finding_count; i++)
        if (inspected->findings[i].rule == &rules[rule] &&
            text_ends_with(inspected->findings[i].message, ending))
            return &inspected->findings[i];
    return NULL;
}

void inspection_add_advice(struct inspection *inspection)
{
    for (size_t i = 0; i < inspection->count; i++) {
        for (size_t j = 0; j < inspection->items[i].finding_count; j++) {
            const struct finding *finding = &inspection->items[i].findings[j];

            json_set_text(finding->details, "why", finding->rule->why);
            json_set_text(finding->details, "fix", finding->rule->fix);
            if (!json_get_text(finding->details, "cis"))
                json_set_text(finding->details, "cis", finding->rule->cis);
        }
    }
}

void finding_add_process(struct finding *finding, const struct nsi_task *task, pid_t container_pid)
{
    struct finding_process *process = ARRAY_APPEND(finding->processes, finding->process_count);

    *process = (struct finding_process){task->pid, task->tid, container_pid, task->start_ticks};
    snprintf(process->name, sizeof(process->name), "%s", task->name);
}

pid_t inspection_pick_pid(const struct inspection *inspection, const struct inspected *inspected,
                          const struct nsi_task *task, const struct nsi_task *process)
{
    const struct nsi_snapshot *snapshot = inspection->snapshot;
    const struct nsi_task *init =
        nsi_snapshot_find_process(snapshot, inspected->container->record.init_pid);
    const struct nsi_namespace *at =
        nsi_snapshot_find_namespace(snapshot, task->namespaces[NSI_PID]);
    size_t levels = 0;

    for (; init && at && at->inode != init->namespaces[NSI_PID]; at = at->parent)
        levels++;
    if (!init || !at || levels >= process->ns_pid_count)
        return 0;
    return process->ns_pids[process->ns_pid_count - 1 - levels];
}

pid_t inspection_container_pid(const struct inspection *inspection,
                               const struct inspected *inspected, const struct nsi_task *task)
{
    const struct nsi_task *process = nsi_snapshot_find_process(inspection->snapshot, task->pid);

    nsi_snapshot_load(inspection->snapshot, process, NSI_READ_STATUS, 0);
    return inspection_pick_pid(inspection, inspected, task, process);
}

enum confinement inspected_verdict(const struct inspected *inspected, enum severity fail_on)
{
    enum confinement verdict = CONFINEMENT_CLEAN;

    for (size_t i = 0; i < inspected->finding_count; i++) {
        const struct finding *finding = &inspected->findings[i];

        if (finding->allowed)
            continue;
        if (finding->rule->unknown)
            verdict = CONFINEMENT_UNKNOWN;
        else if (finding->severity >= fail_on)
            return CONFINEMENT_VIOLATION;
    }
    return verdict;
}

enum exit_code inspection_exit_code(const struct inspection *inspection)
{
    enum exit_code code = inspection->incomplete ? EXIT_UNKNOWN : EXIT_CLEAN;

    for (size_t i = 0; i < inspection->count; i++) {
        enum confinement verdict = inspected_verdict(&inspection->items[i], inspection->fail_on);

        if (verdict == CONFINEMENT_VIOLATION)
            return EXIT_FINDING;
        if (verdict == CONFINEMENT_UNKNOWN)
            code = EXIT_UNKNOWN;
    }
    return code;
}

enum exit_code inspection_conclude(const struct inspection *inspection, bool allow_empty)
{
    for (size_t i = 0; inspection->incomplete && i < inspection->discovery.unreadable.count; i++)
        message("there may be more containers: %s", inspection->discovery.unreadable.items[i]);
    if (inspection->count || inspection->incomplete || allow_empty)
        return inspection_exit_code(inspection);
    message("no running container found " NO_CONTAINER_HINT);
    return EXIT_UNKNOWN;
}
