/* The stored waterfall of one phase, and the ways to draw it. */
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
    const char *what;    /* never NULL */
    const char *subject; /* may be NULL */
};

/* Its texts are borrowed from the result. Every time lies within the phase. */
struct waterfall {
    const char *phase;
    double wall_ns;
    double category_ns[CATEGORY_COUNT];
    struct waterfall_process *processes;
    size_t process_count;
    struct waterfall_slice *slices;
    size_t slice_count;
};

/* `phase` is an entry of a target's "phases". What does not fit in is left out. */
struct waterfall waterfall_read(json_object *phase);
void waterfall_clear(struct waterfall *waterfall);
#define AUTO_WATERFALL __attribute__((cleanup(waterfall_clear)))

/* Leaves out what only flickers at the edge of the phase, such as rtprobe itself. */
bool waterfall_shows(const struct waterfall *waterfall, size_t process);

void waterfall_write_text(const struct waterfall *waterfall, struct document *document);
void waterfall_write_html(const struct waterfall *waterfall, FILE *out);

/* Every waterfall of the result, in the Trace Event format that Perfetto opens. */
void waterfalls_write_trace(const struct result *result, FILE *out);

/* For what an edited file may lack: `key` as a text or "", and as a number or 0. */
const char *stored_text(json_object *object, const char *key);
double stored_number(json_object *object, const char *key);
