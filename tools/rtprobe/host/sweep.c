#include "host/sweep.h"

#include <poll.h>
#include <string.h>
#include <sys/wait.h>

#include <nsinspect.h>

#include "common/cgroup_members.h"
#include "util/quantity.h"

#define PATIENCE_NS (10 * NS_PER_S)
#define STALLED_NS (1900 * NS_PER_MS) /* just below the time that process_kill_all() waits */

int cgroup_sweep(const struct cgroup_layout *layout, const char *cgroup, struct error *err)
{
    uint64_t begin_ns = nsi_clock_now_ns();

    if (!strstr(cgroup, "/rtprobe-") || strstr(cgroup, ".."))
        return error_set(err, EPERM, "cgroup %s is not one of ours", cgroup);
    for (;;) {
        int r = cgroup_remove(layout, cgroup, err);
        uint64_t waited_ns = nsi_clock_now_ns() - begin_ns;

        if (r != -EBUSY || waited_ns > PATIENCE_NS)
            return r;
        cgroup_kill_members(layout, cgroup);
        /* An orphan that fell to us and that no cgroup lists any more can hold its init back. */
        while (nsi_clock_now_ns() - begin_ns > STALLED_NS && waitpid(-1, NULL, WNOHANG) > 0)
            continue;
        poll(NULL, 0, 1);
    }
}
