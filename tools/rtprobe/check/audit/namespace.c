/* The namespace.* rules. libnsinspect checks the PID and mount namespaces. */
#include "check/audit/audit.h"

void audit_namespaces(struct container_audit *audit)
{
    static const struct {
        enum nsi_kind kind;
        enum rule_id rule;
        const char *predicate;
    } kinds[] = {
        {NSI_NET, RULE_NAMESPACE_NETWORK, "is in the host's network namespace"},
        {NSI_IPC, RULE_NAMESPACE_IPC, "is in the host's IPC namespace"},
        {NSI_UTS, RULE_NAMESPACE_UTS, "is in the host's UTS namespace"},
    };

    for (size_t i = 0; i < ARRAY_SIZE(kinds); i++)
        for (size_t j = 0; j < audit->thread_count; j++)
            if (host_has_namespace(audit->host, audit->threads[j], kinds[i].kind))
                audit_report_task(audit, kinds[i].rule, NULL, audit->threads[j],
                                  kinds[i].predicate);
}
