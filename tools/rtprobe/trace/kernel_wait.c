/* Finds out from a blocked thread's kernel stack what the thread is waiting for. */
#include <string.h>

#include "common/alloc.h"
#include "trace/call.h"

/* In both tables, the first row whose `part` occurs anywhere in the stack wins. */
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

/*
 * Functions with these words in their names implement waiting or tracing. The function that called
 * them says more about the wait.
 */
static const char *const wait_primitives[] = {
    "sched", "trace",      "perf_",     "wait",       "rcu",    "mutex",
    "rwsem", "down_write", "down_read", "flush_work", "msleep", "exp_funnel",
};

static bool is_wait_primitive(const char *function)
{
    for (size_t i = 0; i < ARRAY_SIZE(wait_primitives); i++)
        if (strstr(function, wait_primitives[i]))
            return true;
    return false;
}

struct kernel_wait kernel_wait_from_stack(const char *stack, struct names *names)
{
    struct kernel_wait kernel_wait = {.category = CATEGORY_UNEXPLAINED};

    if (!stack)
        return kernel_wait;
    for (size_t i = 0; i < ARRAY_SIZE(causes) && !kernel_wait.cause; i++)
        if (strstr(stack, causes[i].part))
            kernel_wait.cause = causes[i].cause;
    for (size_t i = 0; i < ARRAY_SIZE(subsystems) && kernel_wait.category == CATEGORY_UNEXPLAINED;
         i++)
        if (strstr(stack, subsystems[i].part))
            kernel_wait.category = subsystems[i].category;

    AUTO_FREE char *copy = xstrdup(stack);
    for (char *rest = copy, *function;
         !kernel_wait.site && (function = strtok_r(rest, " ", &rest));)
        if (!is_wait_primitive(function))
            kernel_wait.site = names_intern(names, function);
    return kernel_wait;
}
