#include "check/rule.h"

#include <linux/capability.h>
#include <stdlib.h>

const struct rule rules[RULE_COUNT] = {
#define RULE(NAME, id, severity, ...) [RULE_##NAME] = {id, SEVERITY_##severity, __VA_ARGS__},
#include "check/rule_table.h"
};

/* The build fails if the library gains a rule that has no case here, or no row in the table. */
#pragma GCC diagnostic error "-Wswitch"
#define SAME_NAME(NAME)                                                                            \
    case NSI_RULE_##NAME:                                                                          \
        return RULE_##NAME

enum rule_id rule_from_library(enum nsi_rule rule)
{
    switch (rule) {
        SAME_NAME(PID_HOST_NAMESPACE);
        SAME_NAME(PID_OUTSIDE);
        SAME_NAME(PID_INTRUDER);
        SAME_NAME(PID_NESTED);
        SAME_NAME(NS_MISMATCH);
        SAME_NAME(ROOT_OUTSIDE);
        SAME_NAME(UNKNOWN_PERMISSION);
        SAME_NAME(UNKNOWN_HIDEPID);
        SAME_NAME(UNKNOWN_CGROUP);
        SAME_NAME(UNKNOWN_SANDBOX);
        SAME_NAME(UNKNOWN_STOPPED);
    }
    abort(); /* the library is linked statically, so it has no other rules */
}
