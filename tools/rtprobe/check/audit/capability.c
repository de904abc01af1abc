/* The rules privileged and capability.*. rule_table.h lists the dangerous capabilities. */
#include <linux/capability.h>
#include <string.h>

#include "check/audit/audit.h"

#define BIT(capability) (UINT64_C(1) << (capability))
/* The capabilities before Linux 5.8. An engine's "all capabilities" may lack the newer ones. */
#define CLASSIC_CAPABILITIES (BIT(CAP_AUDIT_READ + 1) - 1)

uint64_t task_capabilities(const struct nsi_task *task)
{
    return task->cap_effective | task->cap_permitted | task->cap_inheritable | task->cap_ambient |
           task->cap_bounding;
}

static char *sets_with(const struct nsi_task *task, uint64_t bit)
{
    static const char *const names[] = {"effective", "permitted", "inheritable", "ambient",
                                        "bounding"};
    const uint64_t sets[] = {task->cap_effective, task->cap_permitted, task->cap_inheritable,
                             task->cap_ambient, task->cap_bounding};
    AUTO_STRINGS struct strings found = {0};

    for (size_t i = 0; i < ARRAY_SIZE(sets); i++)
        if (sets[i] & bit)
            strings_add(&found, names[i]);
    return strings_join(&found, ", ");
}

/* Skips a thread whose user namespace is unreadable, which is already reported as unknown. */
static void check_capability(struct container_audit *audit, enum rule_id rule)
{
    const uint64_t bit = rules[rule].capability;
    const char *name = strchr(rules[rule].id, '.') + 1;

    for (size_t i = 0; i < audit->thread_count; i++) {
        const struct nsi_task *task = audit->threads[i];

        if (!(task_capabilities(task) & bit) || !task->namespaces[NSI_USER])
            continue;
        bool over_host = host_has_namespace(audit->host, task, NSI_USER);
        AUTO_FREE char *sets = sets_with(task, bit);
        AUTO_FREE char *predicate =
            xasprintf("has cap_%s %s (%s)", name,
                      over_host ? "over the host" : "in a user namespace only", sets);
        struct finding *finding = audit_report_task(audit, rule, NULL, task, predicate);
        if (!over_host)
            finding->severity = SEVERITY_INFO;
    }
}

void audit_capabilities(struct container_audit *audit)
{
    uint64_t all = (audit->host->capabilities & CLASSIC_CAPABILITIES) | BIT(CAP_SYS_ADMIN);

    for (size_t i = 0; i < audit->thread_count; i++) {
        const struct nsi_task *task = audit->threads[i];

        if ((task_capabilities(task) & all) == all &&
            host_has_namespace(audit->host, task, NSI_USER))
            audit_report_task(audit, RULE_PRIVILEGED, NULL, task,
                              "has every capability of the host");
    }
    for (enum rule_id rule = 0; rule < RULE_COUNT; rule++)
        if (rules[rule].capability)
            check_capability(audit, rule);
}
