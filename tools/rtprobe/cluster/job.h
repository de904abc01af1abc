/* The manifest of the Job that measures one node. */
#pragma once

#include "util/json.h"

#define JOB_RUN_LABEL "rtprobe-run"
#define JOB_HOLDER "hold" /* the container from which the result is collected */

/* The plan is sent as an annotation, and Kubernetes limits an object's annotations to 256 KiB. */
#define JOB_MAX_PLAN_BYTES (200 << 10)

/* What the Jobs of one run have in common. */
struct job_template {
    char run[16]; /* a random id, used in Job names and as the value of JOB_RUN_LABEL */
    const char *namespace, *image, *pull_policy;
    const struct strings *pull_secrets;
    char *plan;           /* the text of the plan file */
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

/* The caller frees what these return. `number` is the index of the node in the run. */
char *job_name(const struct job_template *template, size_t number);
json_object *job_manifest(const struct job_template *template, size_t number, const char *node);
