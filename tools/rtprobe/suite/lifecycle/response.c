#include "suite/lifecycle/response.h"

enum {
    WHOLE,
    LAUNCH,
    PROGRAM,
    METRIC_COUNT
};
static const struct metric metrics[METRIC_COUNT] = {RESPONSE_METRICS};

bool response_is_wanted(const struct recorder *recorder)
{
    for (size_t i = 0; i < METRIC_COUNT; i++)
        if (recorder_wants(recorder, metrics[i].name))
            return true;
    return false;
}

static void record_sample(struct trial *trial, const struct scenario *scenario)
{
    const struct readiness *readiness = &scenario->readiness;
    struct series *series =
        trial_record_with(trial, &metrics[WHOLE], NULL, (double)scenario->response_ns);

    /* By index, so that it replaces the lag of a sample that was discarded. */
    if (series)
        json_object_array_put_idx(json_ensure_array(series->extra, LIFECYCLE_RESPONSE_LAG),
                                  series->count - 1, json_number((double)readiness->lag_ns));
    if (!readiness->executed_ns) {
        const char *why = trial->arm->target->guest_kernel
                              ? "the program is executed in a kernel of the runtime's own"
                              : "rtprobe did not find the container's process before it executed "
                                "the program, in one round or more";
        trial_skip(trial, &metrics[LAUNCH], why);
        trial_skip(trial, &metrics[PROGRAM], why);
        return;
    }
    uint64_t program_ns = readiness->answered_ns - readiness->executed_ns;
    trial_record(trial, &metrics[LAUNCH], (double)(scenario->response_ns - program_ns));
    trial_record(trial, &metrics[PROGRAM], (double)program_ns);
}

void response_record(struct trial *trial, const struct scenario *scenario, bool failed,
                     const char *ruled_out)
{
    if (!ruled_out && scenario->no_response_why.code)
        ruled_out = scenario->no_response_why.message;
    if (!ruled_out && scenario->response_ns) {
        record_sample(trial, scenario);
        return;
    }
    for (size_t i = 0; i < METRIC_COUNT; i++) {
        if (ruled_out)
            trial_skip(trial, &metrics[i], ruled_out);
        else if (failed)
            trial_count_failure(trial, &metrics[i]);
    }
}
