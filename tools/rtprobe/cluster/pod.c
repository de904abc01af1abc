#include "cluster/pod.h"

#include <string.h>

#include "cluster/job.h"
#include "result/load.h"
#include "rtjob/rtjob.h"
#include "util/quantity.h"
#include "util/stop.h"
#include "util/text.h"

#define COLLECT_TRIES 5

static json_object *container_state(json_object *pod, const char *list, const char *name)
{
    json_object *statuses = kube_get(pod, list, json_type_array);

    /* Search by name, because an admission webhook may have added containers. */
    json_array_foreach (statuses, status)
        if (strcmp(kube_text(status, "name"), name) == 0)
            return json_get(status, "state", json_type_object);
    return NULL;
}

static char *with_detail(const char *what, json_object *detail)
{
    const char *text =
        *kube_text(detail, "message") ? kube_text(detail, "message") : kube_text(detail, "reason");

    return xasprintf("%s%s%.*s", what, *text ? ": " : "", (int)strcspn(text, "\n"), text);
}

static char *why_unscheduled(json_object *pod)
{
    json_object *conditions = kube_get(pod, "status.conditions", json_type_array);

    json_array_foreach (conditions, condition) {
        if (strcmp(kube_text(condition, "type"), "PodScheduled") == 0)
            return with_detail("was never scheduled", condition);
    }
    return xstrdup("was never scheduled");
}

static enum pod_stage waiting_stage(json_object *pod, json_object *waiting, char **why)
{
    const char *reason = kube_text(waiting, "reason");

    if (!*kube_text(pod, "spec.nodeName"))
        *why = why_unscheduled(pod);
    else if (strstr(reason, "Image"))
        *why = with_detail("cannot pull the image", waiting);
    else if (*kube_text(waiting, "message"))
        *why = with_detail("cannot start the pod", waiting);

    bool permanent = !strcmp(reason, "ErrImageNeverPull") || !strcmp(reason, "InvalidImageName");
    return permanent ? POD_FAILED : POD_WAITING;
}

enum pod_stage pod_stage(json_object *pod, char **why)
{
    json_object *measure = container_state(pod, "status.initContainerStatuses", "measure");
    json_object *hold = container_state(pod, "status.containerStatuses", JOB_HOLDER);
    json_object *ended = json_get(measure, "terminated", json_type_object);
    const char *phase = kube_text(pod, "status.phase");

    *why = NULL;
    if (*kube_text(pod, "metadata.deletionTimestamp"))
        *why = xstrdup("its pod was deleted or evicted");
    else if (*kube_text(pod, "status.reason") && strcmp(phase, "Failed") == 0)
        *why = with_detail("its pod failed", json_get(pod, "status", json_type_object));
    else if (json_get_int(ended, "exitCode") != 0)
        *why = with_detail("its pod failed", ended);
    else if (strcmp(phase, "Failed") == 0 || strcmp(phase, "Succeeded") == 0)
        *why = with_detail("its pod ended before the result was collected",
                           json_get(hold, "terminated", json_type_object));
    if (*why)
        return POD_FAILED;

    if (json_get(hold, "running", json_type_object))
        return POD_READY;
    if (json_get(measure, "running", json_type_object))
        return POD_MEASURING;

    json_object *waiting = json_get(ended ? hold : measure, "waiting", json_type_object);
    enum pod_stage stage = waiting_stage(pod, waiting, why);
    return ended && stage == POD_WAITING ? POD_MEASURED : stage;
}

char *kube_last_warning(const struct kubectl *kubectl, const char *name)
{
    AUTO_FREE char *selector =
        xasprintf("--field-selector=type=Warning,involvedObject.name=%s", name);
    AUTO_JSON json_object *events = NULL;
    struct error ignored;

    if (kubectl_list(kubectl, "events", selector, &events, &ignored) < 0 || !json_length(events))
        return NULL;
    /* The last event is the latest: lists are sorted by name, and a name ends with a time stamp. */
    return xstrdup(
        kube_text(json_object_array_get_idx(events, json_length(events) - 1), "message"));
}

struct transfer {
    char *bytes;
    size_t length, total;
};

/* `rtjob send OFFSET` prints "EXIT_CODE TOTAL_BYTES LAST_MESSAGE\n" and a piece of the result. */
static int fetch_piece(const struct kubectl *kubectl, const char *pod, struct transfer *transfer,
                       struct pod_output *output, struct error *err)
{
    AUTO_FREE char *offset = xasprintf("%zu", transfer->length);
    AUTO_FREE char *reply = NULL;
    const char *program = JOB_PROGRAM;
    char *rest;

    if (kubectl_run(kubectl,
                    KUBECTL_ARGS("exec", pod, "-c", JOB_HOLDER, "--", program, "send", offset),
                    NULL, &reply, err) < 0)
        return error_code(err);

    output->exit_code = (int)strtol(reply, &rest, 10);
    transfer->total = strtoul(rest, &rest, 10);
    const char *piece = *rest == ' ' ? strchr(++rest, '\n') : NULL;
    size_t length = piece ? strlen(piece + 1) : 0;
    if (!piece || (!length && transfer->total) || transfer->length + length > transfer->total)
        return error_set(err, EPROTO, "the transfer broke off");
    if (transfer->total > RESULT_MAX_BYTES)
        return error_set(err, EFBIG, "it exceeds the limit of 1 GiB");

    rest += text_starts_with(rest, "rtprobe: ") ? strlen("rtprobe: ") : 0;
    free(output->last_message);
    output->last_message = xstrndup(rest, (size_t)(piece - rest));
    transfer->bytes = xreallocarray(transfer->bytes, transfer->total + 1, 1);
    memcpy(transfer->bytes + transfer->length, piece + 1, length + 1);
    transfer->length += length;
    return 0;
}

static int fetch(const struct kubectl *kubectl, const char *pod, struct transfer *transfer,
                 struct pod_output *output, struct error *err)
{
    for (unsigned failures = 0;;) {
        int r = fetch_piece(kubectl, pod, transfer, output, err);

        if (r == 0 && transfer->length == transfer->total)
            return 0;
        failures = r < 0 ? failures + 1 : 0;
        if (r == -EFBIG || failures == COLLECT_TRIES)
            return r;
        if (sleep_for(failures * NS_PER_S / 2) < 0)
            return error_set(err, ECANCELED, "interrupted");
    }
}

int pod_collect(const struct kubectl *kubectl, const char *pod, struct pod_output *output,
                struct error *err)
{
    struct transfer transfer = {0};
    int r = fetch(kubectl, pod, &transfer, output, err);
    AUTO_FREE char *bytes = transfer.bytes;
    AUTO_JSON json_object *json = NULL;

    if (r < 0)
        return error_wrap(err, "cannot collect the result");
    if (transfer.total && (json_parse(bytes, transfer.length, &json, err) < 0 ||
                           result_from_json(json, &output->result, err) < 0))
        return error_wrap(err, "cannot read the result");
    return 0;
}

void pod_output_clear(struct pod_output *output)
{
    free(output->last_message);
    result_free(output->result);
    *output = (struct pod_output){0};
}
