/* A plan file, read into the same struct that flags fill. docs/plans.md describes the format. */
#pragma once

#include "plan/plan.h"
#include "util/json.h"
#include "util/yaml.h"

#define PLAN_VERSION 1
#define PLAN_MAX_CELLS 1000

struct cell_origin {
    const struct yaml_value *place;
    json_object *params; /* the settings that tell it from other cells with the same metrics */
};

struct plan_file {
    /* In. */
    struct plan *plan;               /* after plan_init(), and with what the flags said */
    const struct strings *arguments; /* those flags, which win over the file; may be NULL */
    double scale;                    /* 0 for the file's */

    /* Out. */
    char *description;
    uint64_t version;
    bool keep_two_counts;
    struct yaml_tree tree;
    struct cell_origin *origins; /* one for each cell */
};

/* The keys that only a file has; the offsets point into `struct plan_file`. */
extern const struct option_def plan_file_options[];

/*
 * Reads the file, expands its matrix, scales it, and drops the cells that the filters leave out.
 * Nothing in this depends on the machine. Errors begin with "FILE:LINE: ".
 */
int plan_file_read(struct plan_file *file, const char *path, struct error *err);
int plan_file_read_text(struct plan_file *file, const char *name, const char *bytes, size_t length,
                        struct error *err);

/* plan_finish(), which checks against this machine too, with the line at fault in the error. */
int plan_file_finish(struct plan_file *file, struct error *err);

/* Leaves the plan, which must not have been cleared yet. */
void plan_file_clear(struct plan_file *file);
#define AUTO_PLAN_FILE __attribute__((cleanup(plan_file_clear)))
