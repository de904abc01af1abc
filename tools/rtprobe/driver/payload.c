#include "driver/payload.h"

#include <ctype.h>
#include <string.h>

#include "driver/container.h"
#include "driver/helper.h"
#include "driver/readback.h"
#include "host/rootfs.h"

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

    cpu_set_t cpus;
    decode_affinity(reply.text, &cpus);
    return readback_check(container, &cpus, err);
}
