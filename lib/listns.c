/*
 * Asks listns(), from Linux 6.19, of which kinds the host has only one namespace. Most hosts have
 * one time namespace, and many have one user or cgroup namespace. A scan need not read those links.
 */
#include <linux/capability.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include "scan.h"

#if !defined(SYS_listns) && (defined(__x86_64__) || defined(__aarch64__))
#define SYS_listns 470
#endif

struct list_request {
    uint32_t size, spare;
    uint64_t after_id;
    uint32_t clone_flags, spare2;
    uint64_t owner_id;
};

/* Returns the number of namespaces of that kind that the caller may see, up to 2, or -1. */
static long count_namespaces(enum nsi_kind kind)
{
#ifdef SYS_listns
    struct list_request request = {sizeof(request),
                                   .clone_flags = (uint32_t)nsip_kind_clone_flag(kind)};
    uint64_t ids[2];

    return syscall(SYS_listns, &request, ids, sizeof(ids) / sizeof(*ids), 0);
#else
    (void)kind;
    return -1;
#endif
}

unsigned nsip_find_single_kinds(unsigned kinds)
{
    static const enum nsi_kind candidates[] = {NSI_CGROUP, NSI_TIME, NSI_USER};
    unsigned single = 0;

    /* A seccomp filter that is older than the call may kill the caller for making it. */
    if (prctl(PR_GET_SECCOMP) != 0)
        return 0;
    /*
     * listns() silently leaves out what the caller may not see, and the rules for that differ
     * between kernels. A privileged caller that sees a second mount namespace sees all namespaces.
     */
    if (!nsip_has_host_capability(CAP_SYS_ADMIN) || count_namespaces(NSI_MNT) != 2)
        return 0;
    for (size_t i = 0; i < sizeof(candidates) / sizeof(*candidates); i++)
        if ((kinds & NSI_KIND_BIT(candidates[i])) && count_namespaces(candidates[i]) == 1)
            single |= NSI_KIND_BIT(candidates[i]);
    return single;
}
