#include "driver/payload.h"

#include <ctype.h>
#include <string.h>

#include "driver/container.h"
#include "host/rootfs.h"
#include "util/cpus.h"
#include "util/quantity.h"
#include "util/stop.h"

const char *const payload_once[] = {ROOTFS_PAYLOAD, NULL};
const char *const payload_hold[] = {ROOTFS_PAYLOAD, "hold", NULL};

static int never_ran(const struct container *container, int code, const char *how,
                     struct error *err)
{
    AUTO_FREE char *words = container_last_words(container);

    return error_set(err, code, "the payload never ran: %s%s%s", how, *words ? ": " : "", words);
}

static int read_report(struct container *container, char *line, size_t size, uint64_t *arrived_ns,
                       struct error *err)
{
    uint64_t deadline_ns = nsi_clock_now_ns() + container->timeout_ns;

    for (size_t length = 0; length == 0 || line[length - 1] != '\n';) {
        ssize_t got = container_read(container, line + length, size - 1 - length);

        if (got == -EAGAIN) {
            int r = wait_readable(container->output_fd, deadline_ns);
            if (r == -ECANCELED)
                return error_set(err, ECANCELED, "interrupted");
            if (r < 0)
                return never_ran(container, -r, "nothing came from it in time", err);
        } else if (got <= 0) {
            return never_ran(container, EIO, "its output ended without its report", err);
        } else {
            length += (size_t)got;
            line[length] = '\0';
            if (line[0] != '+' || length == size - 1)
                return error_set(err, EIO, "the payload's report was expected, and \"%.60s\" came",
                                 line);
        }
        if (*arrived_ns == 0)
            *arrived_ns = nsi_clock_now_ns();
    }
    return 0;
}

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

    if (!asked)
        return 0;
    if (cpus_parse(asked, &wanted, err) < 0)
        return error_code(err);

    /* A guest kernel numbers CPUs of its own, so there the sandbox's process is asked. */
    if (!container->guest_kernel)
        decode_affinity(digits, &actual);
    else if (!container->pid || sched_getaffinity(container->pid, sizeof(actual), &actual) < 0)
        return 0;
    if (CPU_EQUAL(&wanted, &actual))
        return 0;

    AUTO_FREE char *list = cpus_format(&actual);
    return error_set(err, EIO, "the container was to be pinned to CPUs %s, but runs on %s", asked,
                     list);
}

int payload_await(struct container *container, uint64_t *arrived_ns, struct error *err)
{
    char line[CPU_SETSIZE / 4 + 8];

    if (read_report(container, line, sizeof(line), arrived_ns, err) < 0)
        return error_code(err);
    if (strchr(line, '!') && target_can(container->target, CAN_CHANGE_ROOT))
        return error_set(err, EIO, "the payload ran outside the container's root filesystem");
    return check_affinity(container, line + 1, err);
}
