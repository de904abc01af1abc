/* What to measure, as plain data. Both the command line and plan files fill this struct. */
#pragma once

#include "plan/cell.h"
#include "util/json.h"

struct plan {
    struct strings runtimes; /* as typed; empty for the default targets */
    uint64_t runs;           /* 0: as many as fit the suite's time budget */
    uint64_t warmup;         /* PLAN_AUTOMATIC: the suite decides */
    char *cpus;
    uint64_t seed; /* PLAN_AUTOMATIC until plan_finish() draws one */
    uint64_t timeout_ns;
    struct strings filters; /* patterns over metric names; empty for all */
    bool json, verbose;
    char *output;
    double fail_if_worse; /* a fraction; negative if not given */
    double detect;        /* a fraction; 0 if not given */
    uint64_t budget_ns;   /* 0 if not given; see plan_budget_ns() */
    char *image;
    struct strings sets, patches;
    json_object *edits; /* those of `patches` and then `sets`, once plan_read_edits() has run */
    char *cri_endpoint;
    char *cri_network;
    bool private_daemon;
    struct cell *cells;
    size_t cell_count;
};

/* The flags of every measuring command. The offsets point into `struct plan`. */
extern const struct option_def plan_options[];

void plan_init(struct plan *plan);
/* The time that --detect may take: --budget, or its default. */
uint64_t plan_budget_ns(const struct plan *plan);
/* Fills `edits`, once: a patch may be a pipe, which cannot be read again. */
int plan_read_edits(struct plan *plan, struct error *err);
void plan_clear(struct plan *plan);
void cell_clear(struct cell *cell);
