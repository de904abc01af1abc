/* The manifest of the Job that measures one node. */
#pragma once

#include "util/json.h"

#define JOB_RUN_LABEL "rtprobe-run"
#define JOB_HOLDER "hold" /* the container from which the result is collected */

/* A plan travels as an annotation, and those of one object hold 256 KiB together. */
#define JOB_MAX_PLAN_BYTES (200 << 10)

/* What the Jobs of one run have in common. */
struct job_template {
    char run[16];
    const char *namespace, *image, *pull_policy;
    const struct strings *pull_secrets;
    char *plan;           /* its text */
    struct strings flags; /* for `rtprobe run` */
    json_object *env;     /* name -> value */
    json_object *tolerations;
    uint64_t start_timeout_ns, node_timeout_ns;
};

/* Takes KEY[=VALUE][:EFFECT], as `kubectl taint` writes a taint, or "all". */
int job_add_toleration(struct job_template *template, const char *text, struct error *err);
/* Takes NAME=VALUE. */
int job_add_env(struct job_template *template, const char *text, struct error *err);

void job_template_clear(struct job_template *template);
#define AUTO_JOB_TEMPLATE __attribute__((cleanup(job_template_clear)))

/* Each is new. `number` tells the nodes of a run apart. */
char *job_name(const struct job_template *template, size_t number);
json_object *job_manifest(const struct job_template *template, size_t number, const char *node);
