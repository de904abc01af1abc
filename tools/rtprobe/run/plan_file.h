/* Reads a plan file into `struct plan`. docs/plans.md describes the format. */
#pragma once

#include "plan/plan.h"
#include "util/json.h"
#include "util/yaml.h"

#define PLAN_VERSION 1
#define PLAN_MAX_CELLS 1000

struct cell_origin {
    const struct yaml_value *place;
    /* The settings that distinguish this cell from others with the same metrics. */
    json_object *params;
};

struct plan_file {
    /* Set by the caller. */
    struct plan *plan;               /* initialised, and holding the values of the flags */
    const struct strings *arguments; /* the command line, which overrides the file; or NULL */
    double scale;                    /* 0 to use the file's `scale` */

    /* Set by plan_file_read(). */
    char *description;
    uint64_t version;
    bool keep_two_counts;
    struct yaml_tree tree;
    struct cell_origin *origins; /* one for each cell */
};

/*
 * The top-level keys of a plan file that are not in `plan_options`. The offsets point into `struct
 * plan_file`.
 */
extern const struct option_def plan_file_options[];

/*
 * Reads the file, expands it into cells, scales them, and drops those that no filter matches. This
 * does not depend on the machine. Errors begin with "FILE:LINE: ".
 */
int plan_file_read(struct plan_file *file, const char *path, struct error *err);
int plan_file_read_text(struct plan_file *file, const char *name, const char *bytes, size_t length,
                        struct error *err);

/* As plan_finish(), and adds to an error the line of the file that caused it. */
int plan_file_finish(struct plan_file *file, struct error *err);

/* Does not clear `file->plan`. Call it before plan_clear(), as it reads the number of cells. */
void plan_file_clear(struct plan_file *file);
#define AUTO_PLAN_FILE __attribute__((cleanup(plan_file_clear)))
