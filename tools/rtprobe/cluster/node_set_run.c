/* Creates the Jobs, polls their pods, collects the results and deletes the Jobs. */

#include <nsinspect.h>

#include "cluster/node_set.h"
#include "rtjob/rtjob.h"
#include "util/message.h"
#include "util/quantity.h"
#include "util/stop.h"

#define POLL_NS NS_PER_S
#define API_OUTAGE_LIMIT_NS (300 * NS_PER_S)
#define PODS_GONE_LIMIT_NS (90 * NS_PER_S)

/* Takes ownership of `reason`, which is NULL on success. */
static void end_node(struct node_set *set, struct node *node, char *reason)
{
    struct error ignored; /* remove_jobs() tries again, and reports a failure */

    node->state = reason ? NODE_FAILED : NODE_MEASURED;
    node->reason = reason;
    message("[%zu/%zu] %s: %s", ++set->ended, set->count, node->name, reason ?: "measured");
    /* Delete the Job now. Otherwise a pod that timed out could still start and load its node. */
    if ((reason || set->started < set->count) && !stop_requested())
        kubectl_run(set->kubectl, KUBECTL_ARGS("delete", "job", node->job, "--wait=false"), NULL,
                    NULL, &ignored);
}

static void start_node(struct node_set *set)
{
    size_t number = set->started++;
    struct node *node = &set->nodes[number];
    AUTO_JSON json_object *job = job_manifest(set->template, number, node->name);
    struct error err;

    node->job = job_name(set->template, number);
    node->state = NODE_ACTIVE;
    if (kubectl_run(set->kubectl, KUBECTL_ARGS("create", "--validate=false", "--filename=-"),
                    json_compact(job), NULL, &err) < 0)
        end_node(set, node, xasprintf("cannot create its Job: %s", err.message));
    node->stage_began_ns = nsi_clock_now_ns();
}

/* Returns why the run on the node failed, or NULL. The caller frees it. */
static char *failure_reason(const struct pod_output *output)
{
    const struct result *result = output->result;
    json_object *errors = result ? json_get(result->document, "errors", json_type_array) : NULL;

    if (output->exit_code == JOB_TIMED_OUT)
        return xstrdup("did not finish within --node-timeout");
    if (result && output->exit_code <= 1)
        return NULL;
    return xasprintf("rtprobe exited with %d: %s", output->exit_code,
                     json_length(errors)
                         ? kube_text(json_object_array_get_idx(errors, 0), "message")
                         : output->last_message);
}

static void collect(struct node_set *set, struct node *node)
{
    AUTO_POD_OUTPUT struct pod_output output = {0};
    struct error err;

    if (pod_collect(set->kubectl, node->pod, &output, &err) < 0) {
        end_node(set, node, xstrdup(err.message));
        return;
    }
    end_node(set, node, failure_reason(&output));
    node->finding = output.exit_code == 1;
    node->result = output.result;
    output.result = NULL;
}

static bool is_overdue(const struct node_set *set, const struct node *node, uint64_t seen_ns)
{
    const struct job_template *template = set->template;
    uint64_t allowed_ns = template->start_timeout_ns;

    if (node->stage == POD_MEASURING)
        allowed_ns += template->node_timeout_ns + PODS_GONE_LIMIT_NS;
    return seen_ns > node->stage_began_ns + allowed_ns;
}

/* Kubernetes gives the reason for a refused or stuck pod only in events. */
static char *why_stuck(const struct node_set *set, const struct node *node)
{
    AUTO_FREE char *warning = kube_last_warning(set->kubectl, node->pod ?: node->job);

    return xasprintf("%s%s%s",
                     !node->pod                     ? "its pod was never created"
                     : node->stage == POD_MEASURING ? "stopped answering while it measured"
                                                    : "its pod did not start in time",
                     warning ? ": " : "", warning ?: "");
}

/* Updates the node from its pod, as listed at `seen_ns`. `pod` is NULL if none was listed. */
static void advance(struct node_set *set, struct node *node, json_object *pod, uint64_t seen_ns)
{
    AUTO_FREE char *why = NULL;
    enum pod_stage stage = pod ? pod_stage(pod, &why) : node->pod ? POD_FAILED : POD_WAITING;

    if (pod && !node->pod)
        node->pod = xstrdup(kube_text(pod, "metadata.name"));
    if (stage == POD_MEASURING && node->stage != stage)
        message("%s: measuring", node->name);
    if (stage != node->stage)
        node->stage_began_ns = seen_ns;
    node->stage = stage;

    if (stage == POD_READY)
        collect(set, node);
    else if (stage == POD_FAILED)
        end_node(set, node, xstrdup(why ?: "its pod was deleted or evicted"));
    else if (is_overdue(set, node, seen_ns))
        end_node(set, node, why ? xstrdup(why) : why_stuck(set, node));
}

static char *run_selector(const struct node_set *set)
{
    return xasprintf("--selector=" JOB_RUN_LABEL "=%s", set->template->run);
}

static int poll_pods(struct node_set *set, struct error *err)
{
    AUTO_FREE char *selector = run_selector(set);
    AUTO_JSON json_object *pods = NULL;
    AUTO_JSON json_object *by_job = json_object_new_object();
    uint64_t seen_ns = nsi_clock_now_ns();

    if (kubectl_list(set->kubectl, "pods", selector, &pods, err) < 0)
        return error_code(err);
    json_array_foreach (pods, pod) {
        json_set(by_job, kube_text(pod, "metadata.labels.job-name"), json_object_get(pod));
    }
    for (size_t i = 0; i < set->started && !stop_requested(); i++) {
        struct node *node = &set->nodes[i];
        if (node->state == NODE_ACTIVE)
            advance(set, node, json_get(by_job, node->job, json_type_object), seen_ns);
    }
    return 0;
}

static int run_jobs(struct node_set *set, struct error *err)
{
    uint64_t answered_ns = nsi_clock_now_ns();
    bool answers = true;

    while (set->ended < set->count) {
        while (answers && !stop_requested() && set->started < set->count &&
               set->started - set->ended < set->at_once)
            start_node(set);
        progress_show("nodes", set->ended, set->count);
        if (sleep_for(POLL_NS) < 0)
            return error_set(err, ECANCELED, "interrupted");

        bool answered = answers;
        answers = poll_pods(set, err) == 0;
        if (answers)
            answered_ns = nsi_clock_now_ns();
        else if (nsi_clock_now_ns() > answered_ns + API_OUTAGE_LIMIT_NS)
            return error_code(err);
        else if (answered)
            message("%s; trying again", err->message);
    }
    return 0;
}

/* Waits for the deleted pods to exit, because rtprobe in each first cleans up its node. */
static void await_pods(const struct node_set *set, const char *selector)
{
    uint64_t deadline_ns = nsi_clock_now_ns() + PODS_GONE_LIMIT_NS;
    size_t running;
    struct error ignored;

    do {
        AUTO_JSON json_object *pods = NULL;

        running = 0;
        kubectl_list(set->kubectl, "pods", selector, &pods, &ignored);
        json_array_foreach (pods, pod)
            running += kube_get(pod, "status.initContainerStatuses", json_type_array) != NULL;
        if (running)
            poll(NULL, 0, 500); /* sleep_for() would return at once after Ctrl-C */
    } while (running && nsi_clock_now_ns() < deadline_ns);
    if (running)
        message("%zu pods are still stopping; Kubernetes removes them once their nodes answer",
                running);
}

static void remove_jobs(struct node_set *set)
{
    AUTO_FREE char *selector = run_selector(set);
    struct error err;

    if (kubectl_run(set->kubectl, KUBECTL_ARGS("delete", "jobs", selector, "--wait=false"), NULL,
                    NULL, &err) == 0) {
        await_pods(set, selector);
        return;
    }
    set->left_jobs = true;
    message("cannot remove the Jobs: %s", err.message);
    message("they expire by themselves; or run: kubectl delete jobs --namespace=%s %s",
            set->kubectl->namespace, selector);
}

void node_set_run(struct node_set *set)
{
    struct error err;

    if (run_jobs(set, &err) < 0) {
        message("%s; removing the Jobs", err.message);
        for (struct node *node = set->nodes; node < set->nodes + set->count; node++) {
            if (node->state == NODE_QUEUED || node->state == NODE_ACTIVE) {
                node->state = NODE_FAILED;
                node->reason = xstrdup(err.message);
            }
        }
    }
    progress_clear();
    remove_jobs(set);
}
