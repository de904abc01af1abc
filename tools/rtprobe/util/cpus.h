/* Parses and formats lists of CPUs, such as "0,2-3". */
#pragma once

#include <sched.h>

#include "common/error.h"

int cpus_parse(const char *text, cpu_set_t *set, struct error *err);
char *cpus_format(const cpu_set_t *set);

/* Fails unless this process may run on all of them. */
int cpus_check_available(const cpu_set_t *set, struct error *err);
