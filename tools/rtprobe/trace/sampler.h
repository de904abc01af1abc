/*
 * Records stacks: that of each running thread at a fixed rate, and that of each thread as it leaves
 * its CPU. They are large, so they have ring buffers of their own. Losing some of them only makes
 * the sample smaller, whereas losing another event spoils the trace.
 */
#pragma once

#include "trace/event.h"
#include "trace/tracepoint.h"

/* Records have the tag EVENT_SAMPLE or EVENT_WAIT_STACK. */
int sampler_open(uint64_t frequency_hz, size_t ring_bytes, struct tracer **sampler,
                 struct error *err);

/* Copies a record's stack into one block, which the caller frees. Adds its size to `bytes`. */
struct stack_copy *sampler_keep(const struct trace_record *record, size_t *bytes);
