/* Checks that the machine has the memory for many containers at once. */
#pragma once

#include <inttypes.h>

#include "common/alloc.h"
#include "host/machine.h"

#define MIN_IDLE_BYTES (2 << 20)
#define MIN_SANDBOX_BYTES (32 << 20)

static inline int scale_check_memory(uint64_t count, bool guest_kernel, struct error *err)
{
    AUTO_FREE char *what = xasprintf("%" PRIu64 " containers", count);

    return machine_check_memory(
        what, (double)count * (guest_kernel ? MIN_SANDBOX_BYTES : MIN_IDLE_BYTES), err);
}
