/* Finds what changed between two separate runs, for `compare`. docs/compare.md gives the method. */
#pragma once

#include <stdio.h>

#include "result/result.h"

#define CHANGES_FORMAT "rtprobe-compare"
#define CHANGES_VERSION 1

struct change_rules {
    double threshold; /* a fraction: worse by more than this is a regression */
    double drift;     /* a fraction: how far two runs may differ when nothing has changed */
    char *control;    /* the label of a target that has not changed, or NULL */
    struct strings filters;
};

struct change {
    const struct series *old, *new;
    bool controlled;               /* both series were divided by the control */
    size_t rounds;                 /* the number of rounds in the series that has fewer */
    double ratio, ci_low, ci_high; /* new over old; NAN if there is none */
    enum verdict verdict;
    bool regression;
    double rounds_needed; /* in each run, if the verdict is unresolved; see rounds_to_decide() */
};

/* Points into both results, which must outlive it. */
struct changes {
    const struct change_rules *rules;
    const struct result *old, *new;
    struct change *items;
    size_t count;
    size_t judged, regressions;
    /* The new run failed more often, or lacks samples after an error or interrupt. */
    bool new_is_incomplete;
    json_object *missing; /* the keys of series that have samples only in the old result */
    json_object *added;   /* the keys of series that have samples only in the new result */
    struct strings warnings;
};

/* Call result_analyse() on both results first. Clear `changes` afterwards, even on failure. */
int changes_find(const struct result *old, const struct result *new,
                 const struct change_rules *rules, struct changes *changes, struct error *err);
void changes_clear(struct changes *changes);
#define AUTO_CHANGES __attribute__((cleanup(changes_clear)))

void changes_print_json(const struct changes *changes, FILE *out);

enum changes_style {
    CHANGES_BRIEF, /* the summary, and the table only if it is short */
    CHANGES_VERBOSE,
    CHANGES_MARKDOWN,
};
void changes_print_table(const struct changes *changes, enum changes_style style, FILE *out);
