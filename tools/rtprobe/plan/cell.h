/* A cell is one step of a plan: one suite with one set of settings. */
#pragma once

#include "util/option.h"

struct suite;

#define PLAN_AUTOMATIC UINT64_MAX

struct cell {
    const struct suite *suite;
    void *options;   /* the suite's own struct */
    uint64_t runs;   /* 0 for the plan's */
    uint64_t warmup; /* PLAN_AUTOMATIC for the plan's */
};
