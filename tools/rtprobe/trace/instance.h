/*
 * Tracepoints through a tracefs instance of our own. A record costs the traced thread less than
 * half of what one through perf does, but the instance is a thing on the host, and only root makes
 * one.
 */
#pragma once

#include "host/workspace.h"
#include "trace/tracepoint.h"

struct trace_instance;

/* As tracer_open(), without filters, stacks and faults; a record's `pid` and `tid` are 0. */
int instance_open(struct workspace *workspace, const struct tracer_settings *settings,
                  struct trace_instance **instance, struct error *err);
void instance_close(struct trace_instance *instance);

bool instance_has(const struct trace_instance *instance, size_t tracepoint);
void instance_enable(struct trace_instance *instance, bool enabled);

/* Readable when a ring is half full. */
int instance_fd(const struct trace_instance *instance);

/* As tracer_drain(), but one CPU after the other. */
uint64_t instance_drain(struct trace_instance *instance,
                        void (*take)(const struct trace_record *record, void *context),
                        void *context);
