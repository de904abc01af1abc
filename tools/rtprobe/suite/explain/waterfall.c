#include "suite/explain/waterfall.h"

#include <math.h>

#include "suite/explain/keys.h"

#define LONGEST_PHASE_NS 1e15
#define SMALLEST_SHOWN_SHARE 0.01

double stored_number(json_object *object, const char *key)
{
    json_object *value = json_get(object, key, json_type_int);

    return json_object_get_double(value ? value : json_get(object, key, json_type_double));
}

static double bounded(json_object *object, const char *key, double highest)
{
    return fmin(fmax(stored_number(object, key), 0), highest);
}

struct waterfall waterfall_read(json_object *phase)
{
    json_object *stored = json_get(phase, EXPLAIN_WATERFALL, json_type_object);
    json_object *sums = json_get(stored, EXPLAIN_CATEGORY_NS, json_type_object);
    json_object *processes = json_get(stored, EXPLAIN_PROCESSES, json_type_array);
    json_object *slices = json_get(stored, EXPLAIN_SLICES, json_type_array);
    double wall_ns = fmax(bounded(stored, EXPLAIN_WALL_NS, LONGEST_PHASE_NS), 1);
    struct waterfall waterfall = {json_text_or_empty(phase, EXPLAIN_PHASE), wall_ns};

    for (enum category category = 0; category < CATEGORY_COUNT; category++)
        waterfall.category_ns[category] = bounded(sums, categories[category].name, wall_ns);
    json_array_foreach (processes, entry) {
        *ARRAY_APPEND(waterfall.processes, waterfall.process_count) = (struct waterfall_process){
            json_text_or_empty(entry, EXPLAIN_NAME),
            (int64_t)bounded(entry, EXPLAIN_PID, INT32_MAX),
            bounded(entry, EXPLAIN_BEGIN_NS, wall_ns), bounded(entry, EXPLAIN_END_NS, wall_ns),
            bounded(entry, EXPLAIN_PATH_NS, wall_ns)};
    }
    json_array_foreach (slices, entry) {
        struct waterfall_slice slice = {bounded(entry, EXPLAIN_BEGIN_NS, wall_ns),
                                        bounded(entry, EXPLAIN_END_NS, wall_ns),
                                        (size_t)bounded(entry, EXPLAIN_PROCESS, INT32_MAX),
                                        category_find(json_get_text(entry, EXPLAIN_CATEGORY)),
                                        json_text_or_empty(entry, EXPLAIN_WHAT),
                                        json_get_text(entry, EXPLAIN_SUBJECT)};

        if (!*slice.what)
            slice.what = categories[slice.category].summary;
        if (slice.process < waterfall.process_count && slice.end_ns > slice.begin_ns)
            *ARRAY_APPEND(waterfall.slices, waterfall.slice_count) = slice;
    }
    return waterfall;
}

void waterfall_clear(struct waterfall *waterfall)
{
    free(waterfall->processes);
    free(waterfall->slices);
    *waterfall = (struct waterfall){0};
}

bool waterfall_shows(const struct waterfall *waterfall, size_t process)
{
    const struct waterfall_process *shown = &waterfall->processes[process];

    return shown->begin_ns > 0 || shown->path_ns >= SMALLEST_SHOWN_SHARE * waterfall->wall_ns;
}
