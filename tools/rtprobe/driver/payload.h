/*
 * The payload (workloads/payload.c) is the program that proves that a container ran. It reports its
 * CPU affinity and whether it is in our root filesystem.
 */
#pragma once

#include "driver/driver.h"

extern const char *const payload_once[]; /* exits with 0 after its report */
extern const char *const payload_hold[]; /* waits to be killed after its report */

/*
 * Reads one report and checks it against the container's root and CPUs. If `*arrived_ns` is 0, it
 * is set to the time at which the first byte was read.
 */
int payload_await(struct container *container, uint64_t *arrived_ns, struct error *err);
