/*
 * Runs the user's kubectl. Every call passes the context, so switching contexts during a run has no
 * effect.
 */
#pragma once

#include "util/json.h"

struct kubectl {
    char *context, *server, *namespace;
};

/* Reads the kubeconfig, without contacting the cluster. NULL selects kubectl's default. */
int kubectl_open(struct kubectl *kubectl, const char *context, const char *namespace,
                 struct error *err);
void kubectl_close(struct kubectl *kubectl);
#define AUTO_KUBECTL __attribute__((cleanup(kubectl_close)))

#define KUBECTL_ARGS(...) ((const char *const[]){__VA_ARGS__, NULL})

/* `input` and `output` may be NULL. */
int kubectl_run(const struct kubectl *kubectl, const char *const *args, const char *input,
                char **output, struct error *err);

/*
 * Runs `kubectl get KIND SELECTOR`, where `selector` is a flag together with its value. The caller
 * frees `*items`.
 */
int kubectl_list(const struct kubectl *kubectl, const char *kind, const char *selector,
                 json_object **items, struct error *err);

/* Looks up a path such as "status.phase". Borrowed; NULL if it is missing or of another type. */
json_object *kube_get(json_object *object, const char *path, json_type type);
/* As kube_get() for a string, but returns "" instead of NULL. */
const char *kube_text(json_object *object, const char *path);
