#include "suite/workload/record.h"

#include <math.h>

double jain_index(const double *shares, size_t count)
{
    double sum = 0, squares = 0;

    for (size_t i = 0; i < count; i++) {
        sum += shares[i];
        squares += shares[i] * shares[i];
    }
    return sum * sum / ((double)count * squares);
}

static json_object *add_entry(const struct crowd *crowd, const struct trial *trial,
                              uint64_t sequence, size_t index, const char *status)
{
    json_object *entries = json_ensure_array(trial->recorder->result->document, "workload_runs");
    json_object *entry = json_push(entries, json_object_new_object());
    const struct crowd_member *member = &crowd->members[index];

    json_set_text(entry, "workload", member->job->name);
    json_set_text(entry, "target", trial->arm->target->spec.label);
    json_set_text(entry, "host", trial->recorder->host);
    json_set(entry, "params", json_object_get(trial->arm->params));
    json_set_int(entry, "round", trial->round);
    json_set_int(entry, "worker", (int64_t)index + 1);
    json_set_int(entry, "container", (int64_t)sequence + 1);
    json_set_text(entry, "cpus", member->cpus);
    json_set_text(entry, "status", status);
    return entry;
}

static void describe_run(const struct crowd *crowd, const struct crowd_member *member, size_t index,
                         json_object *entry)
{
    const struct run *run = &member->runs[index];
    json_object *values = json_ensure_object(entry, "values");

    json_set_int(entry, "run", (int64_t)index + 1);
    json_set_int(entry, "barrier_ns", (int64_t)crowd->barrier_ns);
    json_set_int(entry, "begin_ns", (int64_t)(run->begin_ns - crowd->barrier_ns));
    if (!isnan(run->timed_ns))
        json_set_number(entry, "timed_ns", round(run->timed_ns));
    for (size_t i = 0; i < crowd->metrics->count; i++)
        if (!isnan(run->values[i]))
            json_set_number(values, metric_short_name(&crowd->metrics->items[i]), run->values[i]);
    if (run->profile)
        json_set(entry, "profile", json_object_get(run->profile));
}

static void record_run(const struct crowd *crowd, struct trial *trial,
                       const struct crowd_member *member, const struct run *run)
{
    for (size_t i = 0; i < crowd->metrics->count; i++) {
        const struct metric *metric = &crowd->metrics->items[i];

        if (isnan(run->values[i]))
            continue;
        struct series *series = trial_record_with(trial, metric, NULL, run->values[i]);
        if (series && json_object_object_length(member->worker.facts))
            json_set(series->extra, "facts", json_object_get(member->worker.facts));
    }
}

static void record_failure(const struct crowd *crowd, struct trial *trial, uint64_t sequence,
                           size_t index)
{
    const struct crowd_member *member = &crowd->members[index];
    const struct job *job = member->job;

    for (size_t i = 0; i < crowd->metrics->count; i++)
        for (uint64_t run = 0; run < job->options->runs_per_container; run++)
            trial_count_failure(trial, &crowd->metrics->items[i]);
    if (!trial->warmup)
        json_set_text(
            add_entry(crowd, trial, sequence, index, member->oom_killed ? "oom-killed" : "failed"),
            "error", member->failure.message);
}

static double speed_of(const struct crowd *crowd, const struct crowd_member *member, size_t metric)
{
    double sum = 0;

    for (size_t run = 0; run < member->run_count; run++)
        sum += member->runs[run].values[metric];
    return crowd->metrics->items[metric].better == BETTER_HIGHER ? sum : 1 / sum;
}

/* By the first metric that every container has. It means nothing once one has failed. */
static void record_fairness(const struct crowd *crowd, struct trial *trial)
{
    size_t count = crowd->lineup->count;
    AUTO_FREE double *speeds = xcalloc(count, sizeof(*speeds));
    AUTO_FREE char *name = xasprintf("workload.%s.fairness", crowd->lineup->job.name);
    double index = NAN;

    for (size_t metric = 0; metric < crowd->metrics->count && !isfinite(index); metric++) {
        for (size_t i = 0; i < count; i++)
            speeds[i] = speed_of(crowd, &crowd->members[i], metric);
        index = jain_index(speeds, count);
    }
    trial_record(trial, &(struct metric){name, "", BETTER_HIGHER}, index);
}

static struct error failure_of(const struct crowd *crowd, size_t index)
{
    const struct crowd_member *member = &crowd->members[index];
    struct error failure = member->failure;

    if (index >= crowd->lineup->count)
        error_prefix(&failure, "the neighbour %s", member->job->name);
    else if (crowd->lineup->count > 1)
        error_prefix(&failure, "%s, worker %zu", member->job->name, index + 1);
    else
        error_prefix(&failure, "%s", member->job->name);
    return failure;
}

static void record_member(const struct crowd *crowd, struct trial *trial, uint64_t sequence,
                          size_t index)
{
    const struct crowd_member *member = &crowd->members[index];

    for (size_t run = 0; run < member->run_count; run++) {
        record_run(crowd, trial, member, &member->runs[run]);
        if (!trial->warmup)
            describe_run(crowd, member, run, add_entry(crowd, trial, sequence, index, "ok"));
    }
}

int crowd_record(const struct crowd *crowd, struct trial *trial, uint64_t sequence,
                 struct error *err)
{
    size_t count = crowd->lineup->count, failed = 0;

    if (crowd->destroy_failure.code)
        trial_report(trial, &crowd->destroy_failure);
    /* Without its neighbour, a figure is not what its params say. */
    for (size_t i = count; i < crowd->count; i++) {
        if (crowd->members[i].failure.code) {
            *err = failure_of(crowd, i);
            return error_code(err);
        }
    }
    for (size_t i = 0; i < count; i++) {
        if (!crowd->members[i].failure.code) {
            record_member(crowd, trial, sequence, i);
            continue;
        }
        record_failure(crowd, trial, sequence, i);
        *err = failure_of(crowd, i);
        if (++failed == count)
            return error_code(err);
        trial_report(trial, err);
    }
    for (size_t i = 0; i < crowd->metrics->count; i++)
        if (crowd->unresolved[i])
            trial_skip(trial, &crowd->metrics->items[i], crowd->unresolved[i]);
    if (failed)
        trial_note(trial, "%s: some containers failed, so the others had less company than planned",
                   crowd->lineup->job.name);
    else if (count > 1)
        record_fairness(crowd, trial);
    return 0;
}
