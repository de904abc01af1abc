/* The rules that `pidcheck` and `audit` report. rule_table.h has one row for each. */
#pragma once

#include <nsinspect.h>

enum severity {
    SEVERITY_INFO,
    SEVERITY_WARNING,
    SEVERITY_VIOLATION,
};

enum rule_id {
#define RULE(NAME, ...) RULE_##NAME,
#include "check/rule_table.h"
    RULE_COUNT
};

struct rule {
    const char *id;
    enum severity severity; /* the default; a finding may have a lower or a higher severity */
    const char *cis;        /* its number in the CIS Docker Benchmark (1.6 and later), or NULL */
    const char *why, *fix;
    bool unknown;        /* something could not be checked, so the verdict cannot be `clean` */
    uint64_t capability; /* for a capability.* rule, that capability's bit */
};

extern const struct rule rules[RULE_COUNT];

/* The row for a rule that libnsinspect reports. */
enum rule_id rule_from_library(enum nsi_rule rule);
