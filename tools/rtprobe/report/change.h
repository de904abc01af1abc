/* What changed between two separate runs. docs/compare.md gives the method. */
#pragma once

#include <stdio.h>

#include "result/result.h"

#define CHANGES_FORMAT "rtprobe-compare"
#define CHANGES_VERSION 1

struct change_rules {
    double threshold; /* a fraction: worse by more than this is a regression */
    double drift;  /* a fraction: how far two runs of one thing may differ beyond their samples */
    char *control; /* the label of a target that has not changed, or NULL */
    struct strings filters;
};

struct change {
    const struct series *old, *new;
    bool controlled;
    size_t rounds;                 /* the fewer of the two */
    double ratio, ci_low, ci_high; /* new over old; NAN if there is none */
    enum verdict verdict;
    bool regression;
};

/* Borrows both results. */
struct changes {
    const struct change_rules *rules;
    struct change *items;
    size_t count;
    size_t judged, regressions;
    bool new_is_incomplete; /* it lacks something of the old, and says that it failed */
    json_object *missing;   /* keys of the series that only the old has samples of */
    json_object *added;     /* and only the new */
    struct strings warnings;
};

/* Both results are analysed. `changes` is zeroed; clear it whether or not this succeeds. */
int changes_find(const struct result *old, const struct result *new,
                 const struct change_rules *rules, struct changes *changes, struct error *err);
void changes_clear(struct changes *changes);
#define AUTO_CHANGES __attribute__((cleanup(changes_clear)))

void changes_print_json(const struct changes *changes, FILE *out);
void changes_print_table(const struct changes *changes, bool markdown, FILE *out);
