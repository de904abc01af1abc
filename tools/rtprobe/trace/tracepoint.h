/*
 * Records kernel tracepoints on all CPUs, through one perf ring buffer for each CPU. This changes
 * nothing on the host: tracing ends when the descriptors are closed. Closing takes the kernel some
 * tens of milliseconds for each tracepoint.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

#include "symbols/catalog.h"
#include "symbols/unwind.h"

#define TRACEPOINT_MAX_FIELDS 4

/*
 * Pseudo-tracepoints for page faults in user code, on any architecture. They are perf software
 * events, so their records have no fields and no PID.
 */
#define TRACEPOINT_FAULT_BEGIN "fault/begin"
#define TRACEPOINT_FAULT_END_MINOR "fault/minor"
#define TRACEPOINT_FAULT_END_MAJOR "fault/major"
/* Two more of that kind: a timer on each CPU that is not idle, and each new mapping of code. */
#define TRACEPOINT_CPU_CLOCK "cpu/clock"
#define TRACEPOINT_MAPPING "code/mapping"

struct tracepoint {
    const char *name;                          /* "sched/sched_switch" */
    const char *fields[TRACEPOINT_MAX_FIELDS]; /* trace_number() etc. take an index into this */
    const char *filter;                        /* applied in the kernel: "sig == 9"; or NULL */
    /* Skip it if the kernel lacks the tracepoint or one of `fields`. */
    bool optional;
    bool kernel_stack;
    uint32_t user_stack_bytes; /* how much of the user-space stack to copy; a multiple of 8 */
    int tag;                   /* the caller's own value, which is copied to each record */
};

/* A record is valid only during the callback that receives it. */
struct trace_record {
    size_t tracepoint; /* an index into the settings' `tracepoints` */
    uint64_t time_ns;  /* CLOCK_MONOTONIC */
    unsigned cpu;
    int tag;
    /*
     * The PID and TID of the running task, in our PID namespace. They are 0 if the task is outside
     * that namespace, and -1 if it was reaped.
     */
    pid_t pid, tid;
    /* The same thread in the initial PID namespace, like all PIDs in the record's fields. */
    pid_t kernel_tid;
    bool in_hardirq, in_softirq; /* if so, the running task did not cause the event */
    struct stack_copy stack;
    /* For TRACEPOINT_MAPPING. The build ID is here as bytes, and not in `mapping`. */
    struct mapping mapping;
    const unsigned char *build_id;
    size_t build_id_size;
    const unsigned char *raw;
    size_t raw_size;
    struct tep_format_field *const *fields;
};

typedef void trace_callback(const struct trace_record *record, void *context);

struct tracer_settings {
    const struct tracepoint *tracepoints; /* borrowed until the tracer is closed */
    size_t count;
    size_t ring_bytes; /* for each CPU; rounded up to a power of two */
    bool wake_at_once; /* make tracer_fd() readable at each record, not at a half-full ring */
    uint64_t sample_period_ns; /* for TRACEPOINT_CPU_CLOCK */
};

struct tracer;

/*
 * Opens a tracer, which starts disabled. Fails with -EACCES if a permission is missing, and with
 * -EOPNOTSUPP if the kernel lacks a feature. The message says which.
 */
int tracer_open(const struct tracer_settings *settings, struct tracer **tracer, struct error *err);
void tracer_close(struct tracer *tracer);

void tracer_enable(struct tracer *tracer, bool enabled);

/*
 * A descriptor for poll(). It signals new records only once, so call tracer_drain() whenever it is
 * readable.
 */
int tracer_fd(const struct tracer *tracer);

/*
 * Calls `take` for each new record, in order of time. Returns the number of records that were lost
 * since the last call.
 */
uint64_t tracer_drain(struct tracer *tracer, trace_callback *take, void *context);

int64_t trace_number(const struct trace_record *record, size_t field);
/* One element of an array of longs, such as the `args` of a system call. */
uint64_t trace_element(const struct trace_record *record, size_t field, size_t index);
/* The string is valid as long as the record is. Returns "" if the field holds no string. */
const char *trace_text(const struct trace_record *record, size_t field);
