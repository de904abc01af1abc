/* The system calls of this machine's ABIs, and the names of seccomp's actions. */
#include <linux/audit.h>
#include <pthread.h>
#include <seccomp.h>
#include <string.h>

#include "check/loaded_filter.h"

#define CALL_NUMBERS 1024
/* New calls get the same number in every ABI, from this range. x32 has its own calls above it. */
#define FIRST_SHARED_NUMBER 424
#define LAST_SHARED_NUMBER 511

static const struct {
    const char *name;
    uint32_t libseccomp_arch, arch, first_number;
} abis[] = {
#if defined(__x86_64__)
    {"x86-64", SCMP_ARCH_X86_64, AUDIT_ARCH_X86_64},
    {"i386", SCMP_ARCH_X86, AUDIT_ARCH_I386},
    {"x32", SCMP_ARCH_X32, AUDIT_ARCH_X86_64, 0x40000000},
#else
    {"arm64", SCMP_ARCH_AARCH64, AUDIT_ARCH_AARCH64},
    {"arm", SCMP_ARCH_ARM, AUDIT_ARCH_ARM},
#endif
};

static struct filter_call *calls;
static size_t call_count;

static void list_calls(void)
{
    for (size_t abi = 0; abi < ARRAY_SIZE(abis); abi++) {
        for (uint32_t i = 0; i < CALL_NUMBERS; i++) {
            uint32_t number = abis[abi].first_number + i;
            char *name = seccomp_syscall_resolve_num_arch(abis[abi].libseccomp_arch, (int)number);

            if (!name && i >= FIRST_SHARED_NUMBER && i <= LAST_SHARED_NUMBER)
                name = xasprintf("#%u", i);
            if (name)
                *ARRAY_APPEND(calls, call_count) =
                    (struct filter_call){abis[abi].name, name, abis[abi].arch, number, abi == 0};
        }
    }
}

const struct filter_call *filter_calls(size_t *count)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;

    pthread_once(&once, list_calls);
    *count = call_count;
    return calls;
}

const struct filter_call *filter_call_find(const char *abi, const char *name)
{
    size_t count;
    const struct filter_call *all = filter_calls(&count);

    for (size_t i = 0; i < count; i++)
        if (strcmp(all[i].name, name) == 0 && (abi ? strcmp(all[i].abi, abi) == 0 : all[i].native))
            return &all[i];
    return NULL;
}

const struct filter_call *filter_call_named_natively(const struct filter_call *call)
{
    size_t count;
    const struct filter_call *all = filter_calls(&count);

    for (size_t i = 0; *call->name == '#' && i < count && all[i].native; i++)
        if (all[i].number == call->number % CALL_NUMBERS && *all[i].name != '#')
            return &all[i];
    return NULL;
}

const char *filter_action_name(uint32_t action)
{
    static const struct {
        uint32_t action;
        const char *name;
    } names[] = {
        {SECCOMP_RET_ALLOW, "SCMP_ACT_ALLOW"},      {SECCOMP_RET_LOG, "SCMP_ACT_LOG"},
        {SECCOMP_RET_TRACE, "SCMP_ACT_TRACE"},      {SECCOMP_RET_USER_NOTIF, "SCMP_ACT_NOTIFY"},
        {SECCOMP_RET_ERRNO, "SCMP_ACT_ERRNO"},      {SECCOMP_RET_TRAP, "SCMP_ACT_TRAP"},
        {SECCOMP_RET_KILL_THREAD, "SCMP_ACT_KILL"},
    };

    for (size_t i = 0; i < ARRAY_SIZE(names); i++)
        if (names[i].action == action)
            return names[i].name;
    return "SCMP_ACT_KILL_PROCESS"; /* also what the kernel does for an action it does not know */
}
