/* Where the samples and the failures of a run go. */
#pragma once

#include "driver/driver.h"
#include "result/result.h"

struct recorder {
    struct result *result;
    const char *host;              /* the host name in each series and remark */
    const struct strings *filters; /* the --filter patterns; an empty list keeps every metric */
    bool incomplete;               /* something that the user asked for was not measured: exit 3 */
};

/* Whether the filters keep this metric. */
bool recorder_wants(const struct recorder *recorder, const char *metric);

/*
 * Prints a failure and stores it in the result. `target` and `params` may be NULL. Sets
 * `incomplete`, unless the failed target is a default one that the user did not name.
 */
void recorder_report(struct recorder *recorder, const struct target *target, json_object *params,
                     const struct error *err);

/*
 * Adds to the result's "warnings" a condition that makes its figures doubtful. The summary prints
 * it. docs/measuring.md lists the codes.
 */
__attribute__((format(printf, 3, 4))) void recorder_warn(struct recorder *recorder,
                                                         const char *code, const char *format, ...);
