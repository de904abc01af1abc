/* The report's tables of who used a phase's CPU time and memory: daemon, shim, container, systemd.
 */
#pragma once

#include "report/section.h"

/* Whether the series is shown in these tables, and so not in the general one. */
bool lifecycle_is_part(const struct series *series);

/* On a terminal, the CPU table has only lifecycle.total, if that was measured. */
void lifecycle_write_parts(const struct result *result, struct document *document);
