/* Reads the state of a Job's pod, and fetches its result. */
#pragma once

#include "cluster/kubectl.h"
#include "result/result.h"

enum pod_stage {
    POD_WAITING, /* waiting for the scheduler, the kubelet or the image */
    POD_MEASURING,
    POD_MEASURED, /* measuring is done, but the container that serves the result has not started */
    POD_READY,    /* the result can be fetched */
    POD_FAILED,
};

/* Sets `*why` to the reason that the pod waits or has failed, or NULL. The caller frees it. */
enum pod_stage pod_stage(json_object *pod, char **why);

/* Returns the latest warning event of the named object, or NULL. The caller frees it. */
char *kube_last_warning(const struct kubectl *kubectl, const char *name);

struct pod_output {
    int exit_code; /* of `rtprobe run` on the node */
    char *last_message;
    struct result *result; /* NULL if it printed none */
};

/* Fetches the result in pieces. If a transfer breaks, it resumes after the last byte received. */
int pod_collect(const struct kubectl *kubectl, const char *pod, struct pod_output *output,
                struct error *err);
void pod_output_clear(struct pod_output *output);
#define AUTO_POD_OUTPUT __attribute__((cleanup(pod_output_clear)))
