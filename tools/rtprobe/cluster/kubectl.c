#include "cluster/kubectl.h"

#include <string.h>

#include "util/program.h"
#include "util/quantity.h"

#define CALL_LIMIT_NS (120 * NS_PER_S)
/* After Ctrl-C, calls still fetch the results and delete the Jobs, unless they hang. */
#define GRACE_NS (15 * NS_PER_S)

json_object *kube_get(json_object *object, const char *path, json_type type)
{
    for (const char *dot; (dot = strchr(path, '.')); path = dot + 1) {
        AUTO_FREE char *key = xstrndup(path, (size_t)(dot - path));
        object = json_get(object, key, json_type_object);
    }
    return json_get(object, path, type);
}

const char *kube_text(json_object *object, const char *path)
{
    return json_object_get_string(kube_get(object, path, json_type_string)) ?: "";
}

int kubectl_run(const struct kubectl *kubectl, const char *const *args, const char *input,
                char **output, struct error *err)
{
    AUTO_STRINGS struct strings argv = {0};

    strings_add(&argv, "kubectl");
    if (kubectl->context)
        strings_addf(&argv, "--context=%s", kubectl->context);
    if (kubectl->namespace)
        strings_addf(&argv, "--namespace=%s", kubectl->namespace);
    strings_add_all(&argv, args);

    struct program program = {strings_argv(&argv), .input = input, .timeout_ns = CALL_LIMIT_NS,
                              .stoppable = true, .grace_ns = GRACE_NS};
    return program_run(&program, output, err);
}

static int ask(const struct kubectl *kubectl, const char *const *args, json_object **answer,
               struct error *err)
{
    AUTO_FREE char *output = NULL;

    if (kubectl_run(kubectl, args, NULL, &output, err) < 0)
        return error_code(err);
    if (json_parse(output, strlen(output), answer, err) < 0)
        return error_wrap(err, "cannot read kubectl's answer");
    return 0;
}

int kubectl_list(const struct kubectl *kubectl, const char *kind, const char *selector,
                 json_object **items, struct error *err)
{
    AUTO_JSON json_object *list = NULL;

    if (ask(kubectl, KUBECTL_ARGS("get", kind, "--output=json", selector), &list, err) < 0)
        return error_wrap(err, "cannot list the %s", kind);
    *items = json_object_get(json_get(list, "items", json_type_array));
    return 0;
}

static json_object *first_of(json_object *config, const char *key)
{
    json_object *list = json_get(config, key, json_type_array);

    return json_length(list) ? json_object_array_get_idx(list, 0) : NULL;
}

int kubectl_open(struct kubectl *kubectl, const char *context, const char *namespace,
                 struct error *err)
{
    AUTO_KUBECTL struct kubectl asking = {.context = context ? xstrdup(context) : NULL};
    AUTO_JSON json_object *config = NULL;

    if (ask(&asking, KUBECTL_ARGS("config", "view", "--minify", "--output=json"), &config, err) < 0)
        return error_wrap(err, "cannot tell which cluster to use");

    json_object *chosen = first_of(config, "contexts");
    const char *server = kube_text(first_of(config, "clusters"), "cluster.server");
    const char *usual = kube_text(chosen, "context.namespace");
    if (!*kube_text(chosen, "name") || !*server)
        return error_set(err, ENOENT, "kubectl has no context with a server; give --context");
    *kubectl = (struct kubectl){xstrdup(kube_text(chosen, "name")), xstrdup(server),
                                xstrdup(namespace ?: (*usual ? usual : "default"))};
    return 0;
}

void kubectl_close(struct kubectl *kubectl)
{
    free(kubectl->context);
    free(kubectl->server);
    free(kubectl->namespace);
    *kubectl = (struct kubectl){0};
}
