/* Reads the kernel stack of a thread that waits inside the kernel. */
#include <string.h>

#include "common/alloc.h"
#include "trace/call.h"

/* In each table the first row that matches any function counts. */
static const struct {
    const char *part, *cause;
} causes[] = {
    {"synchronize_rcu", "an RCU grace period"},
    {"synchronize_srcu", "an RCU grace period"},
    {"wait_rcu_gp", "an RCU grace period"},
    {"rcu_sync_enter", "an RCU grace period"},
    {"rcu_barrier", "RCU callbacks"},
    {"io_schedule", "the disk"},
    {"jbd2_", "the file system's journal"},
    {"mutex_lock", "a kernel lock"},
    {"rwsem_", "a kernel lock"},
    {"flush_work", "a kernel worker"},
    {"msleep", "a timer in the kernel"},
};

static const struct {
    const char *part;
    enum category category;
} subsystems[] = {
    {" cgroup", CATEGORY_CGROUP},
    {" __cgroup", CATEGORY_CGROUP},
    {" copy_namespaces", CATEGORY_NAMESPACE},
    {" create_new_namespaces", CATEGORY_NAMESPACE},
    {" namespace_unlock", CATEGORY_MOUNT},
    {" cleanup_mnt", CATEGORY_MOUNT},
    {" free_nsproxy", CATEGORY_NAMESPACE},
};

static const char *const means_of_waiting[] = {
    "sched", "trace",      "perf_",     "wait",       "rcu",    "mutex",
    "rwsem", "down_write", "down_read", "flush_work", "msleep", "exp_funnel",
};

static bool is_means_of_waiting(const char *function)
{
    for (size_t i = 0; i < ARRAY_SIZE(means_of_waiting); i++)
        if (strstr(function, means_of_waiting[i]))
            return true;
    return false;
}

struct hold hold_from_stack(const char *stack, struct names *names)
{
    struct hold hold = {.category = CATEGORY_UNEXPLAINED};

    if (!stack)
        return hold;
    for (size_t i = 0; i < ARRAY_SIZE(causes) && !hold.cause; i++)
        if (strstr(stack, causes[i].part))
            hold.cause = causes[i].cause;
    for (size_t i = 0; i < ARRAY_SIZE(subsystems) && hold.category == CATEGORY_UNEXPLAINED; i++)
        if (strstr(stack, subsystems[i].part))
            hold.category = subsystems[i].category;

    AUTO_FREE char *copy = xstrdup(stack);
    for (char *rest = copy, *function; !hold.site && (function = strtok_r(rest, " ", &rest));)
        if (!is_means_of_waiting(function))
            hold.site = names_keep(names, function);
    return hold;
}
