/*
 * Prints each system call that the seccomp filter denies, with its errno, without executing any.
 * It adds a second filter that returns SECCOMP_RET_TRACE for calls whose last argument is MARK.
 * A denial overrides that action, and that action overrides ALLOW. With no tracer attached, an
 * allowed call therefore fails with ENOSYS.
 */
#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stddef.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#define MARK 0x5eccL

int main(void)
{
    static const long first_arguments[] = {0, 1, 8, 40, 0x20000, 0x10000000, 0xffffffff};
    struct sock_filter code[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, args[5])),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, MARK, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_TRACE),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    const struct sock_fprog program = {sizeof(code) / sizeof(code[0]), code};

    if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) < 0 ||
        prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program) < 0) {
        perror("cannot load the filter");
        return 1;
    }
    for (long number = 0; number < 512; number++) {
        if (number == 335 || number == 336) /* x86-64's uprobe calls bypass seccomp */
            continue;
        for (size_t i = 0; i < sizeof(first_arguments) / sizeof(first_arguments[0]); i++) {
            syscall(number, first_arguments[i], 0L, 0L, 0L, 0L, MARK);
            int code_seen = errno;

            syscall(SYS_getpid, 0L, 0L, 0L, 0L, 0L, 0L); /* clears MARK from its register */
            if (code_seen != ENOSYS)
                printf("%ld(%#lx)=%d\n", number, first_arguments[i], code_seen);
        }
    }
    /* Profiles deny clone3 with ENOSYS, which the loop takes for allowed, so call it unmarked. */
    syscall(SYS_clone3, NULL, 0L, 0L, 0L, 0L, 0L);
    printf("clone3=%d\n", errno);
    return 0;
}
