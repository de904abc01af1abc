#include "driver/payload.h"

#include <ctype.h>
#include <string.h>

#include "driver/container.h"
#include "driver/helper.h"
#include "host/rootfs.h"
#include "util/cpus.h"

const char *const payload_once[] = {ROOTFS_PAYLOAD, NULL};
const char *const payload_hold[] = {ROOTFS_PAYLOAD, "hold", NULL};

static void decode_affinity(const char *digits, cpu_set_t *set)
{
    CPU_ZERO(set);
    for (size_t i = 0; isxdigit((unsigned char)digits[i]); i++) {
        unsigned long bits = strtoul((char[]){digits[i], '\0'}, NULL, 16);

        for (size_t bit = 0; bit < 4; bit++)
            if (bits >> bit & 1)
                CPU_SET(4 * i + bit, set);
    }
}

static int check_affinity(const struct container *container, const char *digits, struct error *err)
{
    const char *asked = container->spec.limits.cpus;
    cpu_set_t wanted, actual;

    /* A guest kernel has its own CPU numbers, so use the sandbox's host process instead. */
    if (!container->guest_kernel)
        decode_affinity(digits, &actual);
    else if (!container->pid || sched_getaffinity(container->pid, sizeof(actual), &actual) < 0)
        return 0;
    container_note_cpus(container, &actual);
    if (!asked)
        return 0;
    if (cpus_parse(asked, &wanted, err) < 0)
        return error_code(err);
    if (CPU_EQUAL(&wanted, &actual))
        return 0;
    if (container->may_run_unpinned) {
        target_note_affinity_reset(container->target);
        return 0;
    }

    AUTO_FREE char *list = cpus_format(&actual);
    return error_set(err, EIO, "the container was to be pinned to CPUs %s, but runs on %s", asked,
                     list);
}

int payload_await(struct container *container, uint64_t *arrived_ns, struct error *err)
{
    /* The payload may exit before an engine has relayed its report. */
    AUTO_HELPER struct helper helper = {container, .exit_grace_ns = container->timeout_ns};
    struct reply reply;
    int r = helper_read(&helper, NULL, nsi_clock_now_ns() + container->timeout_ns, &reply, err);

    if (r < 0)
        return r == -ECANCELED ? r : error_wrap(err, "the payload never ran");
    if (reply.kind != REPLY_READY)
        return error_set(err, EIO, "expected the payload's report, but got \"%c%.60s\"",
                         reply.kind ? (char)reply.kind : ' ', reply.text);
    if (*arrived_ns == 0)
        *arrived_ns = reply.arrived_ns;
    if (strchr(reply.text, '!') && target_can(container->target, CAN_CHANGE_ROOT))
        return error_set(err, EIO, "the payload ran outside the container's root filesystem");
    return check_affinity(container, reply.text, err);
}
