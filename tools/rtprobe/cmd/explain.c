#include "cmd/measure.h"
#include "suite/suite.h"

extern const struct suite explain_suite;

const struct command explain_command = {
    .name = "explain",
    .summary = "Trace lifecycles, and show where each runtime's time goes",
    .examples = "rtprobe explain --runtime runc\n"
                "rtprobe explain --runtime crun --runtime runc --phases create,start,kill,delete\n"
                "rtprobe explain --runtime youki --phases kill --resolution 1e6 --output why\n",
    .suite = &explain_suite,
    .run = measure_command,
};
