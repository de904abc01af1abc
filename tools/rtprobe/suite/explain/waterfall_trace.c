/*
 * Exports waterfalls in the Trace Event format. Each target becomes a process of the trace, with
 * its phases one after another and a track for each program.
 */
#include "suite/explain/keys.h"
#include "suite/explain/waterfall.h"
#include "util/quantity.h"

struct exporter {
    json_object *events;
    int64_t group;
    int64_t last_track;
    double offset_ns;
};

static json_object *add_event(struct exporter *exporter, const char *type, const char *name,
                              int64_t track)
{
    json_object *event = json_push(exporter->events, json_object_new_object());

    json_set_text(event, "ph", type);
    json_set_text(event, "name", name);
    json_set_int(event, "pid", exporter->group);
    json_set_int(event, "tid", track);
    return event;
}

static void add_name(struct exporter *exporter, const char *kind, int64_t track, const char *name)
{
    json_set_text(json_ensure_object(add_event(exporter, "M", kind, track), "args"), "name", name);
}

/* Keeps whole nanoseconds, so that rounding cannot make adjacent slices overlap. */
static void set_microseconds(json_object *event, const char *key, double time_ns)
{
    AUTO_FREE char *text = xasprintf("%.3f", time_ns / NS_PER_US);

    json_set(event, key, json_object_new_double_s(time_ns / NS_PER_US, text));
}

static json_object *add_span(struct exporter *exporter, const char *name, int64_t track,
                             double begin_ns, double end_ns)
{
    json_object *event = add_event(exporter, "X", name, track);

    set_microseconds(event, "ts", exporter->offset_ns + begin_ns);
    set_microseconds(event, "dur", end_ns - begin_ns);
    return event;
}

static void add_waterfall(struct exporter *exporter, const struct waterfall *waterfall)
{
    int64_t first_track = exporter->last_track + 1;
    json_object *phase =
        add_span(exporter, waterfall->phase, exporter->group, 0, waterfall->wall_ns);

    json_set_text(phase, "cat", "phase");
    for (enum category category = 0; category < CATEGORY_COUNT; category++) {
        AUTO_FREE char *key = xasprintf("%s_ns", categories[category].name);

        json_set_number(json_ensure_object(phase, "args"), key, waterfall->category_ns[category]);
    }
    for (size_t i = 0; i < waterfall->process_count; i++) {
        AUTO_FREE char *name = xasprintf("%s: %s", waterfall->phase, waterfall->processes[i].name);

        add_name(exporter, "thread_name", ++exporter->last_track, name);
    }
    for (size_t i = 0; i < waterfall->slice_count; i++) {
        const struct waterfall_slice *slice = &waterfall->slices[i];
        json_object *event = add_span(exporter, slice->what, first_track + (int64_t)slice->process,
                                      slice->begin_ns, slice->end_ns);

        json_set_text(event, "cat", categories[slice->category].name);
        if (slice->detail)
            json_set_text(json_ensure_object(event, "args"), "subject", slice->detail);
    }
    exporter->offset_ns += waterfall->wall_ns + NS_PER_MS;
}

void waterfalls_write_trace(const struct result *result, FILE *out)
{
    json_object *targets = json_get(result->document, EXPLAIN_RECORDS, json_type_array);
    AUTO_JSON json_object *trace = json_object_new_object();
    struct exporter exporter = {json_ensure_array(trace, "traceEvents")};

    json_set_text(trace, "displayTimeUnit", "ns");
    json_array_foreach (targets, target) {
        json_object *phases = json_get(target, EXPLAIN_PHASES, json_type_array);
        AUTO_FREE char *params = params_text(json_get(target, RECORD_PARAMS, json_type_object));
        AUTO_FREE char *name =
            xasprintf("%s%s%s on %s", json_text_or_empty(target, RECORD_TARGET), *params ? " " : "",
                      params, json_text_or_empty(target, RECORD_HOST));

        /* Viewers expect real PIDs and TIDs, so every track gets a number of its own. */
        exporter.group = ++exporter.last_track;
        exporter.offset_ns = 0;
        add_name(&exporter, "process_name", exporter.group, name);
        add_name(&exporter, "thread_name", exporter.group, "phases");
        json_array_foreach (phases, phase) {
            AUTO_WATERFALL struct waterfall waterfall = waterfall_read(phase);

            add_waterfall(&exporter, &waterfall);
        }
    }
    fprintf(out, "%s\n", json_compact(trace));
}
