/* What a perf event is asked to record for each kind of tracepoint, and the decoding of that. */
#pragma once

#include <linux/perf_event.h>

#include "trace/tracepoint.h"

enum perf_source {
    SOURCE_TRACEPOINT,
    SOURCE_FAULT,
    SOURCE_CPU_CLOCK,
    SOURCE_MAPPING,
};

/* `id` is the tracepoint's ID, or the number of the software event. */
struct perf_event_attr perf_record_attr(enum perf_source source, int id,
                                        const struct tracepoint *tracepoint,
                                        const struct tracer_settings *settings);

/* Returns the ID of the event that wrote the record, or 0 for a type that is not decoded. */
uint64_t perf_record_event_id(const struct perf_event_header *header);

/* Fills in the fields of `record` that the event was asked for. They point into `header`. */
void perf_record_decode(const struct perf_event_header *header, enum perf_source source,
                        const struct tracepoint *tracepoint, struct trace_record *record);
