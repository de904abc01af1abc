/*
 * Kernel tracepoints of the whole machine, through one perf ring for each CPU. Nothing is changed
 * on the host: all of it ends with the descriptors. Closing waits for the kernel, some tens of
 * milliseconds for each tracepoint.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

#include "common/error.h"

#define TRACEPOINT_MAX_FIELDS 4

/* Page faults of user code, on any architecture. They have no fields and name no task. */
#define TRACEPOINT_FAULT_BEGIN "fault/begin"
#define TRACEPOINT_FAULT_END_MINOR "fault/minor"
#define TRACEPOINT_FAULT_END_MAJOR "fault/major"

struct tracepoint {
    const char *name;                          /* "sched/sched_switch" */
    const char *fields[TRACEPOINT_MAX_FIELDS]; /* those to read, later by their position here */
    const char *filter;                        /* applied in the kernel: "sig == 9"; or NULL */
    bool optional;                             /* left out if the kernel lacks it or a field */
    bool kernel_stack;
};

/* Good only during the call that is given it. */
struct trace_record {
    size_t tracepoint; /* an index into the table */
    uint64_t time_ns;  /* CLOCK_MONOTONIC */
    unsigned cpu;
    /* The running task as our PID namespace numbers it; 0 if it is outside, -1 if it is reaped. */
    pid_t pid, tid;
    /* The same thread as the initial PID namespace numbers it, as do all PIDs in fields. */
    pid_t kernel_tid;
    bool in_hardirq, in_softirq; /* then the running task is a bystander */
    const uint64_t *stack;       /* innermost first */
    size_t stack_depth;
    const unsigned char *raw;
    size_t raw_size;
    struct tep_format_field *const *fields;
};

struct tracer_settings {
    const struct tracepoint *tracepoints; /* borrowed until the tracer is closed */
    size_t count;
    size_t ring_bytes; /* for each CPU; rounded up to a power of two */
    bool wake_at_once; /* tracer_fd() tells of each record, and not only of a half-full ring */
};

struct tracer;

/* It starts disabled. -EACCES says what permission is missing; -EOPNOTSUPP what the kernel lacks.
 */
int tracer_open(const struct tracer_settings *settings, struct tracer **tracer, struct error *err);
void tracer_close(struct tracer *tracer);

void tracer_enable(struct tracer *tracer, bool enabled);

/* For poll(). It tells of new records only once, so drain each time that it is readable. */
int tracer_fd(const struct tracer *tracer);

/* Hands over what has been recorded, by time. Returns how many were lost since the last call. */
uint64_t tracer_drain(struct tracer *tracer,
                      void (*take)(const struct trace_record *record, void *context),
                      void *context);

int64_t trace_number(const struct trace_record *record, size_t field);
/* One element of an array of longs, such as the `args` of a system call. */
uint64_t trace_element(const struct trace_record *record, size_t field, size_t index);
/* Lives as long as the record; "" if the field holds no string. */
const char *trace_text(const struct trace_record *record, size_t field);
