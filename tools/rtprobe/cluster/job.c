#include "cluster/job.h"

#include <inttypes.h>
#include <string.h>

#include "result/copy.h"
#include "rtjob/rtjob.h"
#include "util/quantity.h"
#include "util/text.h"

#define HOLD_S 1800 /* how long a pod keeps its result for collection */
#define PLAN_ANNOTATION "rtprobe-plan"

/* The last four directories are where Flatcar, GKE, k3s and RKE2 keep runtimes and ctr. */
#define NODE_PATH                                                                                  \
    "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin:/opt/bin:/home/kubernetes/bin:"  \
    "/var/lib/rancher/k3s/data/current/bin:/var/lib/rancher/rke2/bin"

/*
 * The part of a Job that is the same on every run, in JSON with single quotes, which json-c
 * accepts.
 *
 * An init container does the measuring, so the pod's status shows when it is done. A probe, or
 * polling by exec, would start processes on the node that is being timed.
 *
 * The node is chosen by affinity, because nodeName would bypass the scheduler, and with it taints
 * and cordons.
 */
/* clang-format off */
static const char skeleton[] =
    "{'apiVersion': 'batch/v1', 'kind': 'Job', 'metadata': {}, 'spec': {"
    " 'backoffLimit': 0, 'ttlSecondsAfterFinished': 120,"
    " 'template': {'metadata': {}, 'spec': {"
    "  'restartPolicy': 'Never', 'terminationGracePeriodSeconds': 60,"
    "  'hostPID': true, 'hostNetwork': true,"
    "  'automountServiceAccountToken': false, 'enableServiceLinks': false,"
    "  'affinity': {'nodeAffinity': {'requiredDuringSchedulingIgnoredDuringExecution': {"
    "   'nodeSelectorTerms': [{'matchFields': [{'key': 'metadata.name', 'operator': 'In'}]}]}}},"
    "  'initContainers': [{'name': 'measure', 'securityContext': {'privileged': true},"
    "   'volumeMounts': [{'name': 'job', 'mountPath': '" JOB_DIR "'},"
    "                    {'name': 'plan', 'mountPath': '" JOB_PLAN_DIR "'}]}],"
    "  'containers': [{'name': '" JOB_HOLDER "',"
    "   'securityContext': {'runAsUser': 65534, 'allowPrivilegeEscalation': false,"
    "                       'capabilities': {'drop': ['ALL']}},"
    "   'volumeMounts': [{'name': 'job', 'mountPath': '" JOB_DIR "'}]}],"
    "  'volumes': ["
    "   {'name': 'plan', 'downwardAPI': {'items': [{'path': '" JOB_PLAN_NAME "',"
    "    'fieldRef': {'fieldPath': \"metadata.annotations['" PLAN_ANNOTATION "']\"}}]}},"
    "   {'name': 'job', 'emptyDir': {}}]}}}}";
/* clang-format on */

#define NODE_MATCH                                                                                 \
    "/affinity/nodeAffinity/requiredDuringSchedulingIgnoredDuringExecution/nodeSelectorTerms/0"    \
    "/matchFields/0"

/* Returns the part of the skeleton that a JSON pointer names. */
static json_object *part(json_object *root, const char *pointer)
{
    json_object *found = NULL;

    json_pointer_get(root, pointer, &found);
    return found;
}

static json_object *push_named(json_object *parent, const char *list, const char *name)
{
    json_object *item = json_push(json_ensure_array(parent, list), json_object_new_object());

    json_set_text(item, "name", name);
    return item;
}

int job_add_toleration(struct job_template *template, const char *text, struct error *err)
{
    AUTO_STRINGS struct strings effects = {0};
    AUTO_FREE char *copy = xstrdup(text);
    char *effect = copy;
    char *value = strsep(&effect, ":");
    const char *key = strsep(&value, "=");

    strings_add_all(&effects,
                    (const char *const[]){"NoSchedule", "PreferNoSchedule", "NoExecute", NULL});
    if (effect && !strings_contain(&effects, effect))
        return text_unknown("effect of a taint", effect, &effects, err);
    if (!*key)
        return error_set(err, EINVAL,
                         "\"%s\" is not a toleration; write KEY[=VALUE][:EFFECT], or all", text);
    if (!template->tolerations)
        template->tolerations = json_object_new_array();

    json_object *toleration = json_push(template->tolerations, json_object_new_object());
    json_set_text(toleration, "key", !value && strcmp(key, "all") == 0 ? NULL : key);
    json_set_text(toleration, "operator", value ? "Equal" : "Exists");
    json_set_text(toleration, "value", value);
    json_set_text(toleration, "effect", effect);
    return 0;
}

int job_add_env(struct job_template *template, const char *text, struct error *err)
{
    AUTO_FREE char *name = xstrndup(text, strcspn(text, "="));

    if (!*name || !strchr(text, '='))
        return error_set(err, EINVAL, "--env takes NAME=VALUE, not \"%s\"", text);
    if (strcmp(name, "RTPROBE_HOST_NAME") == 0 || strcmp(name, "RTPROBE_POD_UID") == 0)
        return error_set(err, EINVAL, "--env cannot set %s, which differs on each node", name);
    if (!template->env)
        template->env = json_object_new_object();
    json_set_text(template->env, name, text + strlen(name) + 1);
    return 0;
}

void job_template_clear(struct job_template *template)
{
    free(template->plan);
    strings_clear(&template->flags);
    json_object_put(template->env);
    json_object_put(template->tolerations);
}

static uint64_t whole_seconds(uint64_t duration_ns)
{
    return (duration_ns + NS_PER_S - 1) / NS_PER_S;
}

char *job_name(const struct job_template *template, size_t number)
{
    return xasprintf("rtprobe-%s-%zu", template->run, number + 1);
}

/* Escapes $ as $$, because the kubelet expands $(NAME) in arguments and variables. */
static json_object *literal(const char *text)
{
    AUTO_FREE char *doubled = xcalloc(2, strlen(text) + 1);

    for (char *to = doubled; *text; *to++ = *text++)
        if (*text == '$')
            *to++ = '$';
    return json_text(doubled);
}

/* The container runs `rtjob NAME SECONDS`, where NAME is the container's name. */
static void fill_container(const struct job_template *template, json_object *container,
                           uint64_t seconds)
{
    AUTO_FREE char *limit = xasprintf("%" PRIu64, seconds);
    const char *command[] = {JOB_PROGRAM, json_get_text(container, "name"), limit, NULL};

    json_set_text(container, "image", template->image);
    json_set_text(container, "imagePullPolicy", template->pull_policy);
    json_set(container, "command", json_texts(command));
    json_set_text(container, "terminationMessagePolicy", "FallbackToLogsOnError");
}

static void fill_pod(const struct job_template *template, json_object *pod, const char *node)
{
    json_object *measure = part(pod, "/initContainers/0");
    AUTO_JSON json_object *env = json_add_missing(json_object_new_object(), template->env);

    json_set(part(pod, NODE_MATCH), "values", json_texts((const char *[]){node, NULL}));
    if (template->tolerations)
        json_set(pod, "tolerations", json_object_get(template->tolerations));
    for (size_t i = 0; i < template->pull_secrets->count; i++)
        push_named(pod, "imagePullSecrets", template->pull_secrets->items[i]);

    fill_container(template, measure, whole_seconds(template->node_timeout_ns));
    fill_container(template, part(pod, "/containers/0"), HOLD_S);
    for (size_t i = 0; i < template->flags.count; i++)
        json_push(json_ensure_array(measure, "args"), literal(template->flags.items[i]));
    if (!json_get_text(env, "PATH"))
        json_set_text(env, "PATH", NODE_PATH);
    json_set_text(env, "RTPROBE_HOST_NAME", node);
    json_member_foreach (env, variable)
        json_set(push_named(measure, "env", variable.key), "value",
                 literal(json_object_get_string(variable.val)));
    json_set(push_named(measure, "env", "RTPROBE_POD_UID"), "valueFrom",
             json_tokener_parse("{'fieldRef': {'fieldPath': 'metadata.uid'}}"));
}

static json_object *add_metadata(const struct job_template *template, json_object *object)
{
    json_object *metadata = json_ensure_object(object, "metadata");
    json_object *labels = json_ensure_object(metadata, "labels");

    json_set_text(labels, "app.kubernetes.io/name", "rtprobe");
    json_set_text(labels, JOB_RUN_LABEL, template->run);
    return metadata;
}

json_object *job_manifest(const struct job_template *template, size_t number, const char *node)
{
    json_object *job = json_tokener_parse(skeleton);
    json_object *metadata = add_metadata(template, job), *pod = part(job, "/spec/template");
    AUTO_FREE char *name = job_name(template, number);
    uint64_t deadline_s = whole_seconds(template->start_timeout_ns) +
                          whole_seconds(template->node_timeout_ns) + HOLD_S;

    json_set_text(metadata, "name", name);
    json_set_text(metadata, "namespace", template->namespace);
    /* Kubernetes stops the Job after this long, even if rtprobe cluster has been killed. */
    json_set_int(part(job, "/spec"), "activeDeadlineSeconds", (int64_t)deadline_s);
    json_set_text(json_ensure_object(add_metadata(template, pod), "annotations"), PLAN_ANNOTATION,
                  template->plan);
    fill_pod(template, part(pod, "/spec"), node);
    return job;
}
