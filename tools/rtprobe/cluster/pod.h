/* What has become of a Job's pod. */
#pragma once

#include "cluster/kubectl.h"
#include "result/result.h"

enum pod_stage {
    POD_WAITING, /* for the scheduler, the kubelet or the image */
    POD_MEASURING,
    POD_MEASURED, /* and its second container has yet to start */
    POD_READY,    /* to be collected */
    POD_FAILED,
};

/* `why`, which is new, says what a pod waits for or failed of; it is NULL if the pod does not. */
enum pod_stage pod_stage(json_object *pod, char **why);

/* The latest warning about the object of that name, or NULL. The caller frees it. */
char *kube_last_warning(const struct kubectl *kubectl, const char *name);

struct pod_output {
    int exit_code; /* of `rtprobe run` on the node */
    char *last_message;
    struct result *result; /* NULL if it printed none */
};

/* Fetches the result piece by piece, and goes on from the last good byte if a transfer breaks. */
int pod_collect(const struct kubectl *kubectl, const char *pod, struct pod_output *output,
                struct error *err);
void pod_output_clear(struct pod_output *output);
#define AUTO_POD_OUTPUT __attribute__((cleanup(pod_output_clear)))
