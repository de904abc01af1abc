/*
 * Records tracepoints in a private tracefs instance. A record costs the traced thread less than
 * half of what it does through perf. But only root can create an instance, and it must be removed
 * afterwards, so it is entered in the journal.
 */
#pragma once

#include "host/workspace.h"
#include "trace/tracepoint.h"

struct trace_instance;

/*
 * Like tracer_open(), but without filters, stacks or TRACEPOINT_FAULT_*. In its records, `pid` and
 * `tid` are 0.
 */
int instance_open(struct workspace *workspace, const struct tracer_settings *settings,
                  struct trace_instance **instance, struct error *err);
void instance_close(struct trace_instance *instance);

/* Whether the kernel has the tracepoint with this index in the settings. */
bool instance_has(const struct trace_instance *instance, size_t tracepoint);
void instance_enable(struct trace_instance *instance, bool enabled);
/*
 * From now on, drops the records of this thread, apart from the wake-ups between it and the threads
 * that are still traced. The TID is that of the initial PID namespace.
 */
int instance_ignore_thread(struct trace_instance *instance, pid_t tid, struct error *err);

/* A descriptor for poll(), which is readable when a ring buffer is half full. */
int instance_fd(const struct trace_instance *instance);

/* Like tracer_drain(), but the records come one CPU at a time, not in order of time. */
uint64_t instance_drain(struct trace_instance *instance, trace_callback *take, void *context);
