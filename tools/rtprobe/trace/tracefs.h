/*
 * Opens tracefs, and reads the format of a tracepoint's records from it. libtracefs is not used: by
 * default it mounts tracefs on the host and leaves it there, and child processes inherit the
 * descriptors of its per-CPU readers.
 */
#pragma once

#include <event-parse.h>

#include "trace/tracepoint.h"

#define TRACING_NEEDS                                                                              \
    "tracing needs root in the initial user namespace, with CAP_SYS_ADMIN (or with CAP_PERFMON, "  \
    "CAP_IPC_LOCK and access to /sys/kernel/tracing)"

struct trace_format {
    bool present;
    int id;
    struct tep_format_field *fields[TRACEPOINT_MAX_FIELDS]; /* they belong to the parser */
};

/* Returns a descriptor for the host's tracefs mount, or else for a new, detached mount. */
int tracefs_open(bool writable, struct error *err);

/* Fills in `format`. Fails with -EOPNOTSUPP if a required tracepoint or field is missing. */
int tracefs_describe(int tracefs_fd, struct tep_handle *parser, const struct tracepoint *tracepoint,
                     struct trace_format *format, struct error *err);

/* Points `record` at `raw`, and decodes the common header. Returns the ID of its format. */
int trace_record_set_raw(struct trace_record *record, const void *raw, size_t size);
