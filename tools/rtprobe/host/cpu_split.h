/* Keeping two busy parties off each other's cores. */
#pragma once

#include <sched.h>
#include <stdbool.h>

#define CPU_TOPOLOGY "/sys/devices/system/cpu"

/*
 * Divides `cpus` in two, whole cores first and threads only if there is a single core. False for a
 * single CPU. `topology` is CPU_TOPOLOGY, or a copy of it.
 */
bool cpus_split(const cpu_set_t *cpus, const char *topology, cpu_set_t halves[2]);
