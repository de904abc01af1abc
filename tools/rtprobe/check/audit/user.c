/*
 * The user.* rules. They look at UIDs as the host sees them, so a user namespace that maps its root
 * to the host's root does not satisfy them.
 */
#include "check/audit/audit.h"

bool task_is_hosts_root(const struct nsi_task *task)
{
    return !task->uids[0] || !task->uids[1] || !task->uids[2] || !task->uids[3];
}

void audit_users(struct container_audit *audit)
{
    for (size_t i = 0; i < audit->thread_count; i++) {
        const struct nsi_task *task = audit->threads[i];

        if (task_is_hosts_root(task))
            audit_report_task(audit, RULE_USER_ROOT, NULL, task, "runs as the host's root");
        if (!task->no_new_privileges)
            audit_report_task(audit, RULE_USER_NEW_PRIVILEGES, NULL, task,
                              "lacks no-new-privileges");
    }
}
