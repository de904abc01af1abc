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
    size_t rounds;                 /* the smaller of the two series' counts */
    double ratio, ci_low, ci_high; /* new over old; NAN if there is none */
    enum verdict verdict;
    bool regression;
};

/* Points into both results, which must outlive it. */
struct changes {
    const struct change_rules *rules;
    struct change *items;
    size_t count;
    size_t judged, regressions;
    bool new_is_incomplete; /* the new run failed more often, or a failure cost it samples */
    json_object *missing;   /* the keys of series that have samples only in the old result */
    json_object *added;     /* the same for the new result */
    struct strings warnings;
};

/* Both results must be analysed. Clear `changes` afterwards, even on failure. */
int changes_find(const struct result *old, const struct result *new,
                 const struct change_rules *rules, struct changes *changes, struct error *err);
void changes_clear(struct changes *changes);
#define AUTO_CHANGES __attribute__((cleanup(changes_clear)))

void changes_print_json(const struct changes *changes, FILE *out);
void changes_print_table(const struct changes *changes, bool markdown, FILE *out);
