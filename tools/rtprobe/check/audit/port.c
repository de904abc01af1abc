/* The port.* rules, from the engine's record of the ports that it has published. */
#include <string.h>

#include "check/audit/audit.h"

#define FIRST_UNPRIVILEGED_PORT 1024

/* Docker lists a port once for IPv4 and once for IPv6, which makes one finding. */
static void report(struct inspected *inspected, enum rule_id rule, const char *inner,
                   const char *port, const char *where)
{
    AUTO_FREE char *text = xasprintf("port %s is published as port %s on %s", inner, port, where);

    if (!finding_find(inspected, rule, text))
        finding_add(inspected, rule, port, "%s", text);
}

void audit_ports(struct container_audit *audit)
{
    json_member_foreach (audit->inspected->container->ports, inner) {
        json_array_foreach (inner.val, binding) {
            const char *address = json_text_or_empty(binding, "HostIp");
            const char *port = json_get_text(binding, "HostPort");
            bool any = !*address || strcmp(address, "0.0.0.0") == 0 || strcmp(address, "::") == 0;
            const char *where = any ? "every address of the host" : address;

            if (!port)
                continue;
            report(audit->inspected, RULE_PORT_PUBLISHED, inner.key, port, where);
            if (strtol(port, NULL, 10) < FIRST_UNPRIVILEGED_PORT)
                report(audit->inspected, RULE_PORT_PRIVILEGED, inner.key, port, where);
            if (any)
                report(audit->inspected, RULE_PORT_ANY_ADDRESS, inner.key, port, where);
        }
    }
}
