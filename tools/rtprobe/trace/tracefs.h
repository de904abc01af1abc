/* The kernel's descriptions of its tracepoints. */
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

/* A descriptor of tracefs: the host's mount, or else one that is attached nowhere. */
int tracefs_open(bool writable, struct error *err);

/* -EOPNOTSUPP if the kernel lacks the tracepoint or a field, unless it is optional. */
int tracefs_describe(int tracefs_fd, struct tep_handle *parser, const struct tracepoint *tracepoint,
                     struct trace_format *format, struct error *err);

/* Fills in what every record begins with, and returns the id of its format. */
int trace_record_set_raw(struct trace_record *record, const void *raw, size_t size);
