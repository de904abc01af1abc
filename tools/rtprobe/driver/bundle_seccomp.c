/* A seccomp allow-list as large as Docker's default, so that loading it costs about the same. */
#include <sched.h>
#include <string.h>
#include <sys/socket.h>

#include "driver/bundle.h"

static const char allowed_calls[] =
    /* files */
    "access chdir chmod chown chown32 chroot close close_range copy_file_range creat dup dup2 dup3 "
    "faccessat faccessat2 fadvise64 fadvise64_64 fallocate fchdir fchmod fchmodat fchown fchown32 "
    "fchownat fcntl fcntl64 fdatasync flock fstat fstat64 fstatat64 fstatfs fstatfs64 fsync "
    "ftruncate ftruncate64 futimesat getcwd getdents getdents64 ioctl lchown lchown32 link linkat "
    "_llseek lseek lstat lstat64 memfd_create mkdir mkdirat mknod mknodat name_to_handle_at "
    "newfstatat open openat openat2 pipe pipe2 pread64 preadv preadv2 pwrite64 pwritev pwritev2 "
    "read readahead readlink readlinkat readv rename renameat renameat2 rmdir sendfile sendfile64 "
    "splice stat stat64 statfs statfs64 statx symlink symlinkat sync sync_file_range syncfs tee "
    "truncate truncate64 umask unlink unlinkat utime utimensat utimensat_time64 utimes vmsplice "
    "write writev "
    /* extended attributes */
    "fgetxattr flistxattr fremovexattr fsetxattr getxattr lgetxattr listxattr llistxattr "
    "lremovexattr lsetxattr removexattr setxattr "
    /* waiting for events */
    "epoll_create epoll_create1 epoll_ctl epoll_pwait epoll_pwait2 epoll_wait eventfd eventfd2 "
    "fanotify_mark futex futex_time64 futex_waitv inotify_add_watch inotify_init inotify_init1 "
    "inotify_rm_watch io_cancel io_destroy io_getevents io_pgetevents io_pgetevents_time64 "
    "io_setup io_submit _newselect poll ppoll ppoll_time64 pselect6 pselect6_time64 select "
    /* memory */
    "brk madvise membarrier mincore mlock mlock2 mlockall mmap mmap2 mprotect mremap msync munlock "
    "munlockall munmap pkey_alloc pkey_free pkey_mprotect remap_file_pages "
    /* processes */
    "arch_prctl execve execveat exit exit_group fork get_robust_list get_thread_area getcpu "
    "getpgid getpgrp getpid getppid getpriority getrandom getrlimit getrusage getsid gettid "
    "ioprio_get ioprio_set landlock_add_rule landlock_create_ruleset landlock_restrict_self "
    "modify_ldt pidfd_open prctl prlimit64 process_vm_readv process_vm_writev ptrace "
    "restart_syscall rseq sched_get_priority_max sched_get_priority_min sched_getaffinity "
    "sched_getattr sched_getparam sched_getscheduler sched_rr_get_interval "
    "sched_rr_get_interval_time64 sched_setaffinity sched_setattr sched_setparam "
    "sched_setscheduler sched_yield seccomp set_robust_list set_thread_area set_tid_address "
    "setpgid setpriority setrlimit setsid sysinfo ugetrlimit uname vfork wait4 waitid waitpid "
    /* credentials */
    "capget capset getegid getegid32 geteuid geteuid32 getgid getgid32 getgroups getgroups32 "
    "getresgid getresgid32 getresuid getresuid32 getuid getuid32 setfsgid setfsgid32 setfsuid "
    "setfsuid32 setgid setgid32 setgroups setgroups32 setregid setregid32 setresgid setresgid32 "
    "setresuid setresuid32 setreuid setreuid32 setuid setuid32 "
    /* signals */
    "kill pause pidfd_send_signal rt_sigaction rt_sigpending rt_sigprocmask rt_sigqueueinfo "
    "rt_sigreturn rt_sigsuspend rt_sigtimedwait rt_sigtimedwait_time64 rt_tgsigqueueinfo "
    "sigaltstack signalfd signalfd4 sigprocmask sigreturn tgkill tkill "
    /* time */
    "adjtimex alarm clock_adjtime clock_adjtime64 clock_getres clock_getres_time64 clock_gettime "
    "clock_gettime64 clock_nanosleep clock_nanosleep_time64 getitimer gettimeofday nanosleep "
    "setitimer time timer_create timer_delete timer_getoverrun timer_gettime timer_gettime64 "
    "timer_settime timer_settime64 timerfd_create timerfd_gettime timerfd_gettime64 "
    "timerfd_settime timerfd_settime64 times "
    /* sockets */
    "accept accept4 bind connect getpeername getsockname getsockopt listen recv recvfrom recvmmsg "
    "recvmmsg_time64 recvmsg send sendmmsg sendmsg sendto setsockopt shutdown socketcall "
    "socketpair "
    /* System V and POSIX IPC */
    "ipc mq_getsetattr mq_notify mq_open mq_timedreceive mq_timedreceive_time64 mq_timedsend "
    "mq_timedsend_time64 mq_unlink msgctl msgget msgrcv msgsnd semctl semget semop semtimedop "
    "semtimedop_time64 shmat shmctl shmdt shmget";

/*
 * These fail with EPERM, as they do for any process that lacks the privilege. A call in neither
 * list fails with ENOSYS, so a C library that tries a call newer than this profile, such as
 * fchmodat2 or clone3, falls back on an older one. clone3 must stay out of the list above, since a
 * filter cannot see its flags.
 */
static const char privileged_calls[] =
    "acct add_key bpf clock_settime delete_module finit_module init_module keyctl mount "
    "open_by_handle_at perf_event_open pivot_root reboot request_key setdomainname sethostname "
    "setns settimeofday swapoff swapon syslog umount2 unshare";

static const char *const architectures[] = {
#if defined(__x86_64__)
    "SCMP_ARCH_X86_64", "SCMP_ARCH_X86", "SCMP_ARCH_X32",
#else
    "SCMP_ARCH_AARCH64", "SCMP_ARCH_ARM",
#endif
    NULL};

static json_object *add_rule(json_object *rules, const char *names, const char *action)
{
    AUTO_FREE char *copy = xstrdup(names);
    json_object *rule = json_push(rules, json_object_new_object());

    for (char *rest = copy, *name; (name = strtok_r(rest, " ", &rest));)
        json_push(json_ensure_array(rule, "names"), json_object_new_string(name));
    json_set_text(rule, "action", action);
    return rule;
}

static void allow_if_first_argument(json_object *rules, const char *name, const char *test,
                                    int64_t value)
{
    json_object *rule = add_rule(rules, name, "SCMP_ACT_ALLOW");
    json_object *argument = json_push(json_ensure_array(rule, "args"), json_object_new_object());

    json_set_int(argument, "index", 0);
    json_set_int(argument, "value", value);
    json_set_text(argument, "op", test);
}

json_object *bundle_seccomp(void)
{
    static const int64_t personalities[] = {0, 0x8, 0x20000, 0x20008, 0xffffffff};
    json_object *profile = json_object_new_object();

    json_set_text(profile, "defaultAction", "SCMP_ACT_ERRNO");
    json_set_int(profile, "defaultErrnoRet", ENOSYS);
    json_set(profile, "architectures", json_texts(architectures));

    json_object *rules = json_ensure_array(profile, "syscalls");
    add_rule(rules, allowed_calls, "SCMP_ACT_ALLOW");
    allow_if_first_argument(rules, "socket", "SCMP_CMP_NE", AF_VSOCK);
    for (size_t i = 0; i < ARRAY_SIZE(personalities); i++)
        allow_if_first_argument(rules, "personality", "SCMP_CMP_EQ", personalities[i]);
    allow_if_first_argument(rules, "clone", "SCMP_CMP_MASKED_EQ",
                            CLONE_NEWNS | CLONE_NEWCGROUP | CLONE_NEWUTS | CLONE_NEWIPC |
                                CLONE_NEWUSER | CLONE_NEWPID | CLONE_NEWNET);
    json_set_int(add_rule(rules, privileged_calls, "SCMP_ACT_ERRNO"), "errnoRet", EPERM);
    return profile;
}
