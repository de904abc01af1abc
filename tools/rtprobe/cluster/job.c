#include "cluster/job.h"

#include <inttypes.h>
#include <string.h>

#include "rtjob/rtjob.h"
#include "util/quantity.h"
#include "util/text.h"

#define HOLD_S 1800
#define REMOVE_AFTER_S 120
#define CLEAN_UP_S 60
#define NOBODY 65534
#define PLAN_ANNOTATION "rtprobe-plan"

/* The last four are where Flatcar, GKE, k3s and RKE2 keep runtimes and ctr. */
#define NODE_PATH                                                                                  \
    "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin:/opt/bin:/home/kubernetes/bin:"  \
    "/var/lib/rancher/k3s/data/current/bin:/var/lib/rancher/rke2/bin"

static json_object *push_object(json_object *parent, const char *list)
{
    return json_push(json_ensure_array(parent, list), json_object_new_object());
}

static json_object *push_named(json_object *parent, const char *list, const char *name)
{
    json_object *item = push_object(parent, list);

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
        return error_set(err, EINVAL, "\"%s\" is no toleration; write KEY[=VALUE][:EFFECT], or all",
                         text);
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
        return error_set(err, EINVAL, "--env takes NAME=VALUE, and not \"%s\"", text);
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

/* After this long, Kubernetes itself stops a Job. */
static uint64_t job_lifetime_s(const struct job_template *template)
{
    return whole_seconds(template->start_timeout_ns) + whole_seconds(template->node_timeout_ns) +
           HOLD_S;
}

char *job_name(const struct job_template *template, size_t number)
{
    return xasprintf("rtprobe-%s-%zu", template->run, number + 1);
}

/* The kubelet expands $(NAME) in arguments and variables, and reads $$ as $. */
static json_object *literal(const char *text)
{
    AUTO_FREE char *doubled = xcalloc(2, strlen(text) + 1);

    for (char *to = doubled; *text; *to++ = *text++)
        if (*text == '$')
            *to++ = '$';
    return json_text(doubled);
}

static json_object *add_container(const struct job_template *template, json_object *pod,
                                  const char *list, const char *verb, uint64_t seconds)
{
    json_object *container = push_named(pod, list, verb);
    AUTO_FREE char *limit = xasprintf("%" PRIu64, seconds);

    json_set_text(container, "image", template->image);
    json_set_text(container, "imagePullPolicy", template->pull_policy);
    json_set(container, "command", json_texts((const char *[]){JOB_PROGRAM, verb, limit, NULL}));
    json_set_text(container, "terminationMessagePolicy", "FallbackToLogsOnError");
    json_set_text(push_named(container, "volumeMounts", "job"), "mountPath", JOB_DIR);
    return container;
}

static void add_env(const struct job_template *template, json_object *container, const char *node)
{
    AUTO_JSON json_object *all = json_object_new_object();

    json_set_text(all, "PATH", NODE_PATH);
    for (struct lh_entry *entry =
             template->env ? lh_table_head(json_object_get_object(template->env)) : NULL;
         entry; entry = lh_entry_next(entry))
        json_set(all, lh_entry_k(entry), json_object_get(lh_entry_v(entry)));
    json_set_text(all, "RTPROBE_HOST_NAME", node);
    json_object_object_foreach(all, name, value)
    {
        json_set(push_named(container, "env", name), "value",
                 literal(json_object_get_string(value)));
    }

    json_object *uid =
        json_ensure_object(push_named(container, "env", "RTPROBE_POD_UID"), "valueFrom");
    json_set_text(json_ensure_object(uid, "fieldRef"), "fieldPath", "metadata.uid");
}

/*
 * An init container measures, so the pod's phase tells when it is done. A probe, or polling by
 * exec, would start processes in containers on the very node that is being timed.
 */
static void add_containers(const struct job_template *template, json_object *pod, const char *node)
{
    json_object *measure = add_container(template, pod, "initContainers", "measure",
                                         whole_seconds(template->node_timeout_ns));
    json_object *hold = add_container(template, pod, "containers", JOB_HOLDER, HOLD_S);
    json_object *rights = json_ensure_object(hold, "securityContext");

    for (size_t i = 0; i < template->flags.count; i++)
        json_push(json_ensure_array(measure, "args"), literal(template->flags.items[i]));
    add_env(template, measure, node);
    json_set_text(push_named(measure, "volumeMounts", "plan"), "mountPath", JOB_PLAN_DIR);
    json_set_bool(json_ensure_object(measure, "securityContext"), "privileged", true);

    json_set_int(rights, "runAsUser", NOBODY);
    json_set_bool(rights, "allowPrivilegeEscalation", false);
    json_set(json_ensure_object(rights, "capabilities"), "drop",
             json_texts((const char *[]){"ALL", NULL}));
}

static void add_volumes(json_object *pod)
{
    json_object *plan =
        push_object(json_ensure_object(push_named(pod, "volumes", "plan"), "downwardAPI"), "items");

    json_set_text(plan, "path", JOB_PLAN_NAME);
    json_set_text(json_ensure_object(plan, "fieldRef"), "fieldPath",
                  "metadata.annotations['" PLAN_ANNOTATION "']");
    json_ensure_object(push_named(pod, "volumes", "job"), "emptyDir");
}

/* Not nodeName, which would go round the scheduler and so round taints and cordons. */
static void pin(json_object *pod, const char *node)
{
    json_object *required =
        json_ensure_object(json_ensure_object(json_ensure_object(pod, "affinity"), "nodeAffinity"),
                           "requiredDuringSchedulingIgnoredDuringExecution");
    json_object *field = push_object(push_object(required, "nodeSelectorTerms"), "matchFields");

    json_set_text(field, "key", "metadata.name");
    json_set_text(field, "operator", "In");
    json_set(field, "values", json_texts((const char *[]){node, NULL}));
}

static void fill_pod(const struct job_template *template, json_object *pod, const char *node)
{
    json_set_text(pod, "restartPolicy", "Never");
    json_set_int(pod, "terminationGracePeriodSeconds", CLEAN_UP_S);
    json_set_bool(pod, "hostPID", true);
    json_set_bool(pod, "hostNetwork", true);
    json_set_bool(pod, "automountServiceAccountToken", false);
    json_set_bool(pod, "enableServiceLinks", false);
    pin(pod, node);
    if (template->tolerations)
        json_set(pod, "tolerations", json_object_get(template->tolerations));
    for (size_t i = 0; i < template->pull_secrets->count; i++)
        push_named(pod, "imagePullSecrets", template->pull_secrets->items[i]);
    add_containers(template, pod, node);
    add_volumes(pod);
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
    json_object *job = json_object_new_object();
    AUTO_FREE char *name = job_name(template, number);

    json_set_text(job, "apiVersion", "batch/v1");
    json_set_text(job, "kind", "Job");

    json_object *metadata = add_metadata(template, job);
    json_set_text(metadata, "name", name);
    json_set_text(metadata, "namespace", template->namespace);

    json_object *spec = json_ensure_object(job, "spec");
    json_set_int(spec, "backoffLimit", 0);
    json_set_int(spec, "activeDeadlineSeconds", (int64_t)job_lifetime_s(template));
    json_set_int(spec, "ttlSecondsAfterFinished", REMOVE_AFTER_S);

    json_object *pod = json_ensure_object(spec, "template");
    json_set_text(json_ensure_object(add_metadata(template, pod), "annotations"), PLAN_ANNOTATION,
                  template->plan);
    fill_pod(template, json_ensure_object(pod, "spec"), node);
    return job;
}
