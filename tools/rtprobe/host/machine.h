/* Checks this machine's free memory, disk and descriptors, and reads its CPU topology. */
#pragma once

#include <sched.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "common/error.h"

#define MACHINE_CPU_DIR "/sys/devices/system/cpu"

/* These fail if fewer than `bytes` are free. The message starts with `what`. */
int machine_check_memory(const char *what, double bytes, struct error *err);
int machine_check_disk(const char *what, const char *dir, double bytes, struct error *err);

/* Raises our soft limit on open files, if `containers` containers need more descriptors. */
int machine_reserve_descriptors(uint64_t containers, struct error *err);

/*
 * The time that all the CPUs together have spent working, from an arbitrary moment. NAN if
 * /proc/stat cannot be read.
 */
double machine_busy_ns(void);

/* The total size of the last-level caches of `cpus`, or 0 if sysfs does not report it. */
uint64_t machine_cache_bytes(const char *cpu_dir, const cpu_set_t *cpus);

enum placement {
    PLACEMENT_SHARED,   /* every container may use all the CPUs */
    PLACEMENT_CORES,    /* each container gets its own cores, and uses one thread per core */
    PLACEMENT_SIBLINGS, /* the hardware threads of a core go to different containers */
    PLACEMENT_ONE_CPU,
};
extern const char *const placement_names[]; /* ends with NULL */

/* Fills `sets` with the CPUs of `count` containers that need `width` CPUs each. */
int machine_place(const char *cpu_dir, const cpu_set_t *cpus, enum placement placement,
                  size_t count, size_t width, cpu_set_t *sets, struct error *err);

/*
 * Splits `cpus` in two. The hardware threads of a core stay together, unless there is only one
 * core. Returns false if there is only one CPU.
 */
bool cpus_split(const cpu_set_t *cpus, const char *cpu_dir, cpu_set_t halves[2]);
