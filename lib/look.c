#include "look.h"

#include <stdio.h>
#include <string.h>

#include "scan.h"

/* Read after the snapshot: if the process has that PID now, it had it then. -1 once it is gone. */
static int resolve_pidfd(const struct look *look, struct nsi_container *record)
{
    SCOPED_MEMORY char *text = NULL;
    char path[48];

    snprintf(path, sizeof(path), "thread-self/fdinfo/%d", record->init_pidfd);
    int r = nsip_read_file(look->snapshot->proc_fd, path, &text);
    const char *line = r == 0 ? strstr(text, "\nPid:") : NULL;
    if (!line)
        return nsip_is_fatal(r) ? r : -EBADF;
    record->init_pid = (pid_t)strtol(line + 5, NULL, 10);
    return 0;
}

static void judge(struct look *look, const struct subject *subject)
{
    const struct nsi_container *record = &subject->record;
    bool partial = nsi_snapshot_is_partial(look->snapshot);

    if (partial)
        nsip_report(look, subject, NSI_RULE_UNKNOWN_HIDEPID, NULL, -1,
                    "procfs hides other users' processes (hidepid); run as root");
    if (record->sandboxed && (subject->init || !record->init_pid))
        nsip_report(look, subject, NSI_RULE_UNKNOWN_SANDBOX, NULL, -1,
                    "its processes run in a sandbox that the host cannot see into");
    else if (!subject->init && !partial)
        nsip_report(look, subject, NSI_RULE_UNKNOWN_STOPPED, NULL, -1, "it is not running");
    if (!subject->init)
        return;

    if (!subject->cgroup_count && !record->sandboxed)
        nsip_report(look, subject, NSI_RULE_UNKNOWN_CGROUP, NULL, -1,
                    "no cgroup of its own is on record, so members cannot be told from intruders");
    for (size_t i = 0; i < subject->member_count; i++) {
        if (subject->members[i]->denied) {
            nsip_report(look, subject, NSI_RULE_UNKNOWN_PERMISSION, NULL, -1,
                        "no permission to read the namespaces of process %d; run as root",
                        subject->members[i]->pid);
            break;
        }
    }
    if (subject->init->denied)
        return;
    if (!look->hosts[0] && !look->hosts[1])
        nsip_report(look, subject, NSI_RULE_UNKNOWN_PERMISSION, NULL, -1,
                    "no permission to read the host's namespaces; run as root");

    nsip_judge_pids(look, subject);
    if (!record->sandboxed) {
        nsip_judge_namespaces(look, subject);
        nsip_judge_roots(look, subject);
    }
}

static int copy_records(struct look *look, const struct nsi_container *const *containers,
                        size_t count)
{
    int r = (look->subjects = calloc(count + 1, sizeof(*look->subjects))) ? 0 : -ENOMEM;

    for (; r == 0 && look->subject_count < count; look->subject_count++) {
        struct subject *subject = &look->subjects[look->subject_count];

        *subject = (struct subject){NSI_CONTAINER_INIT, look->subject_count};
        r = nsip_copy_sized(&subject->record, sizeof(subject->record), containers[subject->index]);
    }
    return r;
}

static int take_snapshot(struct look *look)
{
    struct nsi_query query = NSI_QUERY_INIT;
    unsigned created_kinds = 0; /* ns.mismatch asks which other processes are in these */

    query.proc_root = look->options.proc_root;
    query.max_threads = look->options.max_threads;
    query.fields = NSI_READ_THREADS | NSI_READ_CGROUPS | NSI_READ_RELATIONS;
    query.kinds = NSI_KIND_BIT(NSI_PID);
    for (size_t i = 0; i < look->subject_count; i++)
        if (!look->subjects[i].record.context_only)
            created_kinds |= look->subjects[i].record.created_kinds & NSI_ALL_KINDS;
    int r = nsip_snapshot_take(&query, created_kinds, &look->snapshot);
    if (r < 0)
        return r;
    look->owners = calloc(look->snapshot->task_count + 1, sizeof(*look->owners));
    return look->owners ? 0 : -ENOMEM;
}

int nsip_look_take(struct look *look, const struct nsi_container *const *containers, size_t count,
                   const struct nsi_check_options *options)
{
    *look = (struct look){*options};
    int r = copy_records(look, containers, count);

    if (r == 0)
        r = take_snapshot(look);
    for (size_t i = 0; r == 0 && i < count; i++)
        if (look->subjects[i].record.init_pidfd >= 0)
            r = resolve_pidfd(look, &look->subjects[i].record);
    if (r < 0)
        return r;

    nsip_find_members(look);
    for (size_t i = 0; i < count; i++)
        if (!look->subjects[i].record.context_only)
            judge(look, &look->subjects[i]);
    return look->failure;
}

void nsip_look_clear(struct look *look)
{
    for (size_t i = 0; i < look->subject_count; i++) {
        free(look->subjects[i].cgroups);
        free(look->subjects[i].members);
    }
    for (size_t i = 0; i < look->finding_count; i++)
        free((char *)look->findings[i].evidence);
    free(look->findings);
    free(look->subjects);
    free(look->owners);
    nsi_snapshot_free(look->holders);
    nsi_snapshot_free(look->snapshot);
    *look = (struct look){0};
}
