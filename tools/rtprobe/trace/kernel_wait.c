/* Finds out from a blocked thread's kernel stack what the thread is waiting for. */
#include <string.h>

#include "common/alloc.h"
#include "trace/call.h"

#define MOUNT_TABLE_LOCK "namespace_sem (the mount table)"

static const char a_kernel_lock[] = "a kernel lock";

/* In the next two tables, the first row whose `part` occurs anywhere in the stack wins. */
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
    {"mutex_lock", a_kernel_lock},
    {"rwsem_", a_kernel_lock},
    {" percpu_down_write", a_kernel_lock},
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
 * A stack does not show which lock it waits for, but the function that takes the lock does. The
 * first row wins whose `primitive` occurs in the stack, and one of whose `sites` is the beginning
 * of that function's name.
 */
static const struct {
    const char *lock, *primitive, *sites;
} locks[] = {
    {"cgroup_threadgroup_rwsem", " percpu_", "cgroup exit_signals begin_new_exec de_thread"},
    {"cpuset_mutex", "mutex_lock", "cpuset_"},
    {"cgroup_mutex", "mutex_lock",
     "cgroup_kn_lock_live cgroup_lock cgroup_can_fork cgroup_css_set_fork cgroup_do_get_tree "
     "cgroup1_get_tree cgroup_bpf_ __cgroup_bpf_ proc_cgroup"},
    {"rtnl_lock", "mutex_lock",
     "rtnl_ rtnetlink_rcv_msg register_netdev unregister_netdev devinet_ioctl dev_ioctl "
     "ip_tunnel_init_net"},
    {"namespace_sem (the mount table) or the mount point's inode", "rwsem_",
     "do_lock_mount lock_mount"},
    {MOUNT_TABLE_LOCK, "rwsem_",
     "copy_mnt_ns put_mnt_ns drop_collected_mounts path_mount path_umount do_umount do_change_type "
     "do_mount_setattr open_detached_copy dissolve_on_fput __detach_mounts"},
    /* /proc/PID/maps has an m_start() too, which takes its lock with down_read_killable(). */
    {MOUNT_TABLE_LOCK, " down_read m_start ", "m_start"},
    {"kernfs_rwsem", "rwsem_",
     "kernfs_add_one kernfs_activate kernfs_remove kernfs_find_and_get kernfs_iop_lookup "
     "kernfs_dop_revalidate kernfs_fop_readdir"},
    {"pernet_ops_rwsem", "rwsem_", "copy_net_ns register_pernet"},
    {"pcpu_alloc_mutex", "mutex_lock", "pcpu_alloc"},
};

static const char *lock_taken_at(const char *site, const char *stack)
{
    for (size_t i = 0; site && i < ARRAY_SIZE(locks); i++) {
        for (const char *word = locks[i].sites; *word && strstr(stack, locks[i].primitive);) {
            size_t length = strcspn(word, " ");

            if (strncmp(site, word, length) == 0)
                return locks[i].lock;
            word += length + (word[length] == ' ');
        }
    }
    return NULL;
}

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
    if (kernel_wait.cause == a_kernel_lock)
        kernel_wait.lock = lock_taken_at(kernel_wait.site, stack);
    return kernel_wait;
}
