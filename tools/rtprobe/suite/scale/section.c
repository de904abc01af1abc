/* scale's section of the report: charts against the number of containers. */
#include "report/section.h"
#include "suite/scale/keys.h"

const struct section scale_section = {
    .suite = "scale",
    .x_param = SCALE_PARAM_CONTAINERS,
    .chart_samples_suffix = ".latency",
};
