/* A cell is one step of a plan: one suite with one set of settings. */
#pragma once

#include "util/option.h"

struct suite;

/* The value of a setting that the user has not given. */
#define PLAN_AUTOMATIC UINT64_MAX

struct cell {
    const struct suite *suite; /* only a pointer here; the plan code never looks inside it */
    const struct option_def *option_defs;
    void *options;   /* the struct that `option_defs` describes */
    uint64_t runs;   /* 0 to use the plan's `runs` */
    uint64_t warmup; /* PLAN_AUTOMATIC to use the plan's `warmup` */
};
