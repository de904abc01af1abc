/* The image.* rules: running Grype, and judging its report. */
#pragma once

#include "check/policy.h"

extern const char *const grype_severities[]; /* rising; ends with NULL */

struct scan_settings {
    const char *threshold; /* one of those */
    uint64_t timeout_ns;
    const struct policy *policy;
};

/* -EINVAL, with no finding added, if that is no report of Grype's. */
int grype_add_findings(struct inspected *inspected, json_object *report, const char *threshold,
                       struct error *err);
/* The name of what was scanned, or NULL. Borrowed. */
const char *grype_source(json_object *report);

/* What keeps these from scanning becomes the finding unknown.scan. */
void scan_container(struct inspection *inspection, struct inspected *inspected,
                    const struct scan_settings *settings);
/* Fails only if `image` is a file that is missing or no image. */
int scan_image(struct inspected *inspected, const char *image, const struct scan_settings *settings,
               struct error *err);
