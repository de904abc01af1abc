#include "trace/call.h"

#include <fcntl.h>
#include <linux/sched.h>
#include <string.h>
#include <sys/prctl.h>

#include "common/alloc.h"
#include "common/cgroup.h"
#include "util/text.h"

#define NEW_NAMESPACES                                                                             \
    (CLONE_NEWNS | CLONE_NEWCGROUP | CLONE_NEWUTS | CLONE_NEWIPC | CLONE_NEWUSER | CLONE_NEWPID |  \
     CLONE_NEWNET | CLONE_NEWTIME)

/* Every name needs a space on both sides, because call_rule_for() searches for whole words. */
static const struct {
    struct call_rule rule;
    const char *names;
} rules[] = {
    {{CATEGORY_EXEC}, " execve execveat "},
    {{CATEGORY_NAMESPACE}, " unshare sethostname setdomainname "},
    {{CATEGORY_NAMESPACE, CALL_ON_FD}, " setns "},
    {{CATEGORY_MOUNT},
     " mount umount2 pivot_root chroot fsopen fsconfig fsmount fspick open_tree move_mount "
     "mount_setattr statmount listmount "},
    {{CATEGORY_CGROUP}, " bpf "}, /* the device filter of cgroup v2 */
    {{CATEGORY_SECCOMP}, " seccomp "},
    {{CATEGORY_FILE, CALL_OPENS}, " open creat memfd_create "},
    {{CATEGORY_FILE, CALL_OPENS | CALL_ON_FD}, " openat openat2 "},
    {{CATEGORY_FILE, CALL_ON_FD | CALL_COPIES | CALL_STREAM},
     " read write readv writev pread64 pwrite64 preadv pwritev sendfile splice copy_file_range "},
    {{CATEGORY_FILE, CALL_ON_FD | CALL_STREAM}, " close fcntl ioctl dup dup2 dup3 "},
    {{CATEGORY_FILE, CALL_ON_FD},
     " fstat newfstatat statx fstatfs lseek getdents64 mkdirat mknodat unlinkat symlinkat linkat "
     "renameat renameat2 readlinkat faccessat faccessat2 fchmod fchmodat fchown fchownat fchdir "
     "ftruncate fallocate fsync fdatasync syncfs flock utimensat fgetxattr fsetxattr "},
    {{CATEGORY_FILE, CALL_START_UP}, " access "},
    {{CATEGORY_FILE},
     " stat lstat statfs mkdir mknod rmdir unlink symlink link rename readlink chmod chown lchown "
     "chdir getcwd truncate sync umask close_range getxattr lgetxattr setxattr lsetxattr "
     "inotify_init1 inotify_add_watch inotify_rm_watch "},
    {{CATEGORY_MEMORY, CALL_START_UP}, " mmap munmap mprotect mremap madvise brk "},
    {{CATEGORY_PROCESS, CALL_WAITS | CALL_START_UP}, " futex poll sched_yield "},
    {{CATEGORY_PROCESS, CALL_WAITS},
     " nanosleep clock_nanosleep restart_syscall ppoll select pselect6 epoll_wait epoll_pwait "
     "epoll_pwait2 wait4 waitid pause rt_sigsuspend rt_sigtimedwait futex_waitv "},
    {{CATEGORY_PROCESS, CALL_START_UP},
     " clone clone3 rt_sigaction rt_sigprocmask rt_sigreturn sigaltstack tgkill "},
    {{CATEGORY_PROCESS, CALL_STREAM}, " sendto sendmsg recvfrom recvmsg connect accept accept4 "},
    {{CATEGORY_PROCESS},
     " fork vfork exit exit_group kill tkill pidfd_open pidfd_send_signal pipe pipe2 socket "
     "socketpair bind listen shutdown eventfd2 epoll_create1 epoll_ctl signalfd4 setsid "},
    {{CATEGORY_SYSCALL, CALL_START_UP},
     " arch_prctl set_tid_address set_robust_list rseq prlimit64 getrlimit getrandom uname gettid "
     "getpid sched_getaffinity "},
};

struct call_rule call_rule_for(const char *name)
{
    size_t length = strlen(name);

    for (size_t i = 0; length && i < ARRAY_SIZE(rules); i++)
        for (const char *at = rules[i].names; (at = strstr(at + 1, name));)
            if (at[-1] == ' ' && at[length] == ' ')
                return rules[i].rule;
    return (struct call_rule){CATEGORY_SYSCALL};
}

static enum category path_category(const char *path)
{
    if (strstr(path, CGROUP_ROOT))
        return CATEGORY_CGROUP;
    if (!text_starts_with(path, "/proc/"))
        return CATEGORY_FILE;
    if (text_ends_with(path, "/cgroup") || text_ends_with(path, "/cgroups"))
        return strstr(path, "/ns/") ? CATEGORY_NAMESPACE : CATEGORY_CGROUP;
    if (text_ends_with(path, "/mountinfo") || text_ends_with(path, "/mounts"))
        return CATEGORY_MOUNT;
    if (strstr(path, "/ns/") || text_ends_with(path, "id_map") ||
        text_ends_with(path, "/setgroups"))
        return CATEGORY_NAMESPACE;
    return CATEGORY_FILE;
}

enum category call_category(const struct call *call)
{
    if (call->clone_flags & NEW_NAMESPACES)
        return CATEGORY_NAMESPACE;
    if (call->cgroup || call->clone_flags & CLONE_INTO_CGROUP)
        return CATEGORY_CGROUP;
    if (call->starting)
        return CATEGORY_EXEC;
    if (call->args[0] == PR_SET_SECCOMP && strcmp(call->name, "prctl") == 0)
        return CATEGORY_SECCOMP;
    if (call->rule.category != CATEGORY_FILE)
        return call->rule.category;
    if (call->path)
        return path_category(call->path);
    return call->rule.traits & CALL_STREAM && !call->target ? CATEGORY_PROCESS : CATEGORY_FILE;
}

static bool is_for_loader(const char *path)
{
    return text_ends_with(path, ".so") || strstr(path, ".so.") ||
           text_starts_with(path, "/sys/kernel/mm/") || strcmp(path, "/proc/self/maps") == 0;
}

bool call_continues_start_up(const struct call *call)
{
    if (call->clone_flags)
        return call->clone_flags & CLONE_THREAD;
    if (call->rule.traits & CALL_START_UP)
        return true;
    if (call->rule.category != CATEGORY_FILE || !call->path)
        return false;
    if (*call->path)
        return is_for_loader(call->path) || call->result == -ENOENT;
    /*
     * The path is unknown, so guess from the call. The dynamic loader opens files with exactly
     * these flags, and never writes.
     */
    if (call->rule.traits & CALL_OPENS)
        return (int)call->args[2] == (O_RDONLY | O_CLOEXEC);
    return !call->target && !strstr(call->name, "write");
}

const char *call_detail(const struct call *call, struct names *names)
{
    bool has_path = call->path && *call->path;

    if (call->target && *call->target)
        return names_internf(names, "%s to %s", has_path ? call->path : "a file", call->target);
    if (call->joins)
        return names_internf(names, "joining the cgroup %s", call->cgroup);
    if (call_category(call) == CATEGORY_SECCOMP && call->rule.category != CATEGORY_SECCOMP)
        return names_intern(names, "loading a seccomp filter");
    if (has_path)
        return call->path;
    return call->cgroup ? names_internf(names, "cgroup %s", call->cgroup) : NULL;
}
