/* Reads the waterfall of one phase from a result, and draws it as text, SVG or a trace file. */
#pragma once

#include "report/document.h"
#include "result/result.h"
#include "trace/category.h"

struct waterfall_process {
    const char *name;
    int64_t pid;
    double begin_ns, end_ns, path_ns;
};

struct waterfall_slice {
    double begin_ns, end_ns;
    size_t process;
    enum category category;
    const char *what;   /* never NULL */
    const char *detail; /* may be NULL */
};

/* The strings point into the result. All times are clamped to the phase. */
struct waterfall {
    const char *phase;
    double wall_ns;
    double category_ns[CATEGORY_COUNT];
    struct waterfall_process *processes;
    size_t process_count;
    struct waterfall_slice *slices;
    size_t slice_count;
};

/* `phase` is an entry of a target's "phases" array. Invalid slices are dropped. */
struct waterfall waterfall_read(json_object *phase);
void waterfall_clear(struct waterfall *waterfall);
#define AUTO_WATERFALL __attribute__((cleanup(waterfall_clear)))

/*
 * Whether to draw this process. False for one that was already running when the phase began and has
 * under 1% of the critical path, such as rtprobe itself.
 */
bool waterfall_shows(const struct waterfall *waterfall, size_t process);

void waterfall_write_text(const struct waterfall *waterfall, struct document *document);
void waterfall_write_html(const struct waterfall *waterfall, FILE *out);

/* Writes every waterfall of the result in the Trace Event format, which Perfetto opens. */
void waterfalls_write_trace(const struct result *result, FILE *out);

/* Returns 0 if `key` is missing, as it may be in a damaged result file. */
double stored_number(json_object *object, const char *key);
