/* One table describes a setting for flags, help, completion and plan files alike. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "common/alloc.h"
#include "common/error.h"

struct counts {
    uint64_t *items;
    size_t count;
};

enum option_type {
    OPTION_FLAG,     /* bool */
    OPTION_COUNT,    /* uint64_t */
    OPTION_SIZE,     /* uint64_t, bytes */
    OPTION_DURATION, /* uint64_t, nanoseconds */
    OPTION_NUMBER,   /* double */
    OPTION_PERCENT,  /* double, as a fraction */
    OPTION_TEXT,     /* char *, NULL if not given */
    OPTION_TEXTS,    /* struct strings: each use adds one item */
    OPTION_WORDS,    /* struct strings: each use adds its comma-separated items */
    OPTION_COUNTS,   /* struct counts: each use adds its comma-separated items */
};

/* A table of these ends with a zeroed row. */
struct option_def {
    const char *name; /* "runs" is --runs, and `runs:` in a plan */
    enum option_type type;
    size_t offset;
    const char *placeholder; /* the value's name in --help, such as "N"; NULL for a flag */
    const char *help;
    const char *fallback; /* the default, as a user types it; if NULL, zero means "not given" */
    double min, max;      /* for numbers, in the stored unit; 0 means no max */
    const char *const *choices; /* for texts and words; ends with NULL */
    bool is_path;               /* the value names a file or directory */
    /* For a list of texts: a plan gives each item a cell of its own, as it does for one text. */
    bool one_per_cell;
    /* For words: an item may also be NAME=VALUE,VALUE, whatever the `choices`. */
    bool takes_assignments;
    /* Results leave its default out, so that they match those from before the option existed. */
    bool omits_default;
    bool scales;         /* an amount of work, which a plan's `scale` multiplies */
    size_t given_offset; /* if not 0, of a bool that is set when the user gives the option */
};

/* A table, and the struct that its offsets point into. */
struct option_group {
    const struct option_def *defs;
    void *values;
};

const struct option_def *option_find(const struct option_def *defs, const char *name);
bool option_is_list(const struct option_def *def);

/* Parses and stores one value. The error does not name the option. */
int option_set(const struct option_def *def, void *values, const char *text, struct error *err);

/* Sets the defaults of all options except lists. `values` must be zeroed. */
void options_init(const struct option_def *defs, void *values);
/* Gives the lists that are still empty their defaults. Call it after the last option_set(). */
void options_finish(const struct option_def *defs, void *values);
void options_clear(const struct option_def *defs, void *values);

/* The value as text that option_set() reads back: one string per item; none if it is not given. */
void option_format(const struct option_def *def, const void *values, struct strings *texts);
