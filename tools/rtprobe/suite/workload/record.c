/* Turns the runs of a finished group into samples and entries of "workload_runs". */
#include "suite/workload/group.h"

#include <linux/magic.h>
#include <math.h>
#include <string.h>
#include <sys/vfs.h>

#include "suite/workload/keys.h"

double jain_index(const double *shares, size_t count)
{
    double sum = 0, squares = 0;

    for (size_t i = 0; i < count; i++) {
        sum += shares[i];
        squares += shares[i] * shares[i];
    }
    return sum * sum / ((double)count * squares);
}

static json_object *add_entry(const struct worker_group *group, const struct trial *trial,
                              uint64_t sequence, size_t index, const char *status)
{
    json_object *entries = json_ensure_array(trial->recorder->result->document, WORKLOAD_RECORDS);
    json_object *entry = json_push(entries, json_object_new_object());
    const struct group_member *member = &group->members[index];

    json_set_text(entry, WORKLOAD_NAME, member->job->name);
    json_set_text(entry, RECORD_TARGET, trial->arm->target->spec.label);
    json_set_text(entry, RECORD_HOST, trial->recorder->host);
    json_set(entry, RECORD_PARAMS, json_object_get(trial->arm->params));
    json_set_int(entry, RECORD_ROUND, trial->round);
    json_set_int(entry, WORKLOAD_WORKER, (int64_t)index + 1);
    json_set_int(entry, WORKLOAD_CONTAINER, (int64_t)sequence + 1);
    json_set_text(entry, WORKLOAD_CPUS, member->cpus);
    json_set_text(entry, WORKLOAD_STATUS, status);
    return entry;
}

static void record_run(const struct worker_group *group, struct trial *trial, uint64_t sequence,
                       size_t index, size_t run_index)
{
    const struct group_member *member = &group->members[index];
    const struct run *run = &member->runs[run_index];
    AUTO_JSON json_object *values = json_object_new_object();

    for (size_t i = 0; i < group->metrics->count; i++) {
        const struct metric *metric = &group->metrics->items[i];

        if (isnan(run->values[i]))
            continue;
        json_set_number(values, metric_short_name(metric), run->values[i]);
        struct series *series = trial_record_with(trial, metric, NULL, run->values[i]);
        if (series && json_object_object_length(member->worker.facts))
            json_set(series->extra, WORKLOAD_FACTS, json_object_get(member->worker.facts));
    }
    if (trial->warmup)
        return;

    json_object *entry = add_entry(group, trial, sequence, index, "ok");
    json_set(entry, WORKLOAD_VALUES, json_object_get(values));
    json_set_int(entry, WORKLOAD_RUN, (int64_t)run_index + 1);
    json_set_int(entry, "barrier_ns", (int64_t)group->barrier_ns);
    json_set_int(entry, "begin_ns", (int64_t)(run->begin_ns - group->barrier_ns));
    if (!isnan(run->timed_ns))
        json_set_number(entry, "timed_ns", round(run->timed_ns));
    if (run->profile)
        json_set(entry, WORKLOAD_PROFILE, json_object_get(run->profile));
}

static void record_failure(const struct worker_group *group, struct trial *trial, uint64_t sequence,
                           size_t index)
{
    const struct group_member *member = &group->members[index];
    const struct job *job = member->job;

    for (size_t i = 0; i < group->metrics->count; i++)
        for (uint64_t run = 0; run < job->options->runs_per_container; run++)
            trial_count_failure(trial, &group->metrics->items[i]);
    if (!trial->warmup)
        json_set_text(
            add_entry(group, trial, sequence, index, member->oom_killed ? "oom-killed" : "failed"),
            WORKLOAD_ERROR, member->failure.message);
}

static double speed_of(const struct worker_group *group, const struct group_member *member,
                       size_t metric)
{
    double sum = 0;

    for (size_t run = 0; run < member->run_count; run++)
        sum += member->runs[run].values[metric];
    return group->metrics->items[metric].better == BETTER_HIGHER ? sum : 1 / sum;
}

/*
 * Computes fairness from the first metric that every container has a value for. Call it only if no
 * container failed.
 */
static void record_fairness(const struct worker_group *group, struct trial *trial)
{
    size_t count = group->spec->count;
    AUTO_FREE double *speeds = xcalloc(count, sizeof(*speeds));
    AUTO_FREE char *name = xasprintf("workload.%s.fairness", group->spec->job.name);
    double index = NAN;

    for (size_t metric = 0; metric < group->metrics->count && !isfinite(index); metric++) {
        for (size_t i = 0; i < count; i++)
            speeds[i] = speed_of(group, &group->members[i], metric);
        index = jain_index(speeds, count);
    }
    trial_record(trial, &(struct metric){name, "", BETTER_HIGHER}, index);
}

static struct error failure_of(const struct worker_group *group, size_t index)
{
    const struct group_member *member = &group->members[index];
    struct error failure = member->failure;

    if (index >= group->spec->count)
        error_prefix(&failure, "the neighbour %s", member->job->name);
    else if (group->spec->count > 1)
        error_prefix(&failure, "%s, worker %zu", member->job->name, index + 1);
    else
        error_prefix(&failure, "%s", member->job->name);
    return failure;
}

/*
 * A sandbox with its own kernel may keep what is written in an overlay of its own, as gVisor does
 * by default. Its disk figures then leave out the syncs that other targets wait for.
 */
static void note_sandbox_overlay(const struct worker_group *group, struct trial *trial)
{
    const char *storage = group->spec->job.storage;
    unsigned long type = group->members[0].worker.filesystem_type;

    if (trial->arm->target->guest_kernel && storage && strcmp(storage, "tmpfs") != 0 &&
        (type == OVERLAYFS_SUPER_MAGIC || type == TMPFS_MAGIC))
        trial_note(trial,
                   "the files are on an overlay inside the sandbox, where fsync may do nothing, so "
                   "disk figures do not compare with those of other runtimes; %s",
                   strcmp(storage, "bind") == 0 ? "turn the runtime's overlay off"
                                                : "use --storage bind");
}

static void note_storage_in_memory(const struct worker_group *group, struct trial *trial)
{
    const struct group_spec *spec = group->spec;
    const char *storage = spec->job.storage;
    struct statfs filesystem;

    if (!storage || strcmp(storage, "tmpfs") == 0 ||
        !(spec->job.workload->demand(&spec->job).disk_bytes > 0))
        return;

    bool is_bind = strcmp(storage, "bind") == 0;
    const struct target *target = trial->arm->target;
    if ((is_bind || target_can(target, CAN_LIST_FILES)) &&
        statfs(is_bind ? spec->scratch_dir : target->workspace->rootfs, &filesystem) == 0 &&
        filesystem.f_type == TMPFS_MAGIC)
        trial_note(trial, "the files are on a tmpfs, so the figures are not those of a disk; %s",
                   is_bind ? "choose another --scratch-dir" : "set RTPROBE_WORK_DIR");
}

/* Without a cgroup of the container's own, nothing shows whether it got its limits. */
static void note_unconfirmed_limits(const struct worker_group *group, struct trial *trial)
{
    const struct container *container = group->members[0].worker.item.container;

    if (container && !container->cgroup &&
        (container->spec.limits.cpu_quota_us > 0 || container->spec.limits.memory_bytes > 0))
        trial_note(trial, "the container's cgroup was not found, so its limits are not confirmed");
}

int group_record(const struct worker_group *group, struct trial *trial, uint64_t sequence,
                 struct error *err)
{
    size_t count = group->spec->count, failed = 0;

    if (group->destroy_failure.code)
        trial_report(trial, &group->destroy_failure);
    /* If a neighbour failed, the samples were not taken under the load that their params state. */
    for (size_t i = count; i < group->count; i++) {
        if (group->members[i].failure.code) {
            *err = failure_of(group, i);
            return error_code(err);
        }
    }
    for (size_t i = 0; i < count; i++) {
        if (!group->members[i].failure.code) {
            for (size_t run = 0; run < group->members[i].run_count; run++)
                record_run(group, trial, sequence, i, run);
            continue;
        }
        record_failure(group, trial, sequence, i);
        *err = failure_of(group, i);
        if (++failed == count)
            return error_code(err);
        trial_report(trial, err);
    }
    for (size_t i = 0; i < group->metrics->count; i++)
        if (group->unresolved[i])
            trial_skip(trial, &group->metrics->items[i], group->unresolved[i]);
    note_sandbox_overlay(group, trial);
    note_storage_in_memory(group, trial);
    note_unconfirmed_limits(group, trial);
    if (failed)
        trial_note(trial,
                   "%s: some containers failed, so the others ran under less load than planned",
                   group->spec->job.name);
    else if (count > 1)
        record_fairness(group, trial);
    return 0;
}
