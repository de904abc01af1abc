/* What this machine has room for, and how its CPUs are laid out. */
#pragma once

#include <sched.h>
#include <stddef.h>
#include <stdint.h>

#include "common/error.h"

#define MACHINE_CPU_DIR "/sys/devices/system/cpu"

/* Each fails with what `what` needs and what there is. */
int machine_check_memory(const char *what, double bytes, struct error *err);
int machine_check_disk(const char *what, const char *dir, double bytes, struct error *err);

/* Raises our soft limit of descriptors, if that many containers need it. */
int machine_reserve_descriptors(uint64_t containers, struct error *err);

/* All the last-level caches that serve `cpus`, together; 0 if `cpu_dir` does not say. */
uint64_t machine_cache_bytes(const char *cpu_dir, const cpu_set_t *cpus);

enum placement {
    PLACEMENT_SHARED,   /* each may use all the CPUs */
    PLACEMENT_CORES,    /* each has cores of its own, and one hardware thread of each */
    PLACEMENT_SIBLINGS, /* the hardware threads of a core go to different containers */
    PLACEMENT_ONE_CPU,
};
extern const char *const placement_names[]; /* ends with NULL */

/* Fills `sets` with the CPUs of `count` containers that want `width` each. */
int machine_place(const char *cpu_dir, const cpu_set_t *cpus, enum placement placement,
                  size_t count, size_t width, cpu_set_t *sets, struct error *err);
