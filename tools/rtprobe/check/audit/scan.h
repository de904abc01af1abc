/* The image.* rules: running Grype, and turning its report into findings. */
#pragma once

#include "check/policy.h"

extern const char *const grype_severities[]; /* from lowest to highest; ends with NULL */

struct scan_settings {
    const char *threshold; /* one of grype_severities */
    uint64_t timeout_ns;
    const struct policy *policy;
};

/* Returns -EINVAL, and adds no finding, if `report` is not a Grype report. */
int grype_add_findings(struct inspected *inspected, json_object *report, const char *threshold,
                       struct error *err);
/* The name of the scanned image or directory, or NULL. The report owns it. */
const char *grype_source(json_object *report);

/* Scans a running container's root filesystem. A failure becomes the finding unknown.scan. */
void scan_container(struct inspection *inspection, struct inspected *inspected,
                    const struct scan_settings *settings);
/*
 * Like scan_container(), for an image. Fails if `image` names a file that is missing or is not an
 * image.
 */
int scan_image(struct inspected *inspected, const char *image, const struct scan_settings *settings,
               struct error *err);
