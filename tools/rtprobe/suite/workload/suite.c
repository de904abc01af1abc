/* The workload suite: how fast work runs inside each target, alone and beside other containers. */
#include "suite/suite.h"

#include <math.h>

#include "common/file.h"
#include "host/rootfs.h"
#include "stats/stats.h"
#include "suite/siblings.h"
#include "suite/workload/group.h"
#include "util/program.h"
#include "util/quantity.h"
#include "util/text.h"

#define BUDGET_NS (45 * NS_PER_S)
#define LONG_ROUND_NS (10 * NS_PER_S)
#define LONG_MIN_RUNS 2
#define MAX_RUNS 20
#define CONTAINER_START_STOP_NS (60 * NS_PER_MS)

static const char *const *names_of(const struct workload_options *options)
{
    static const char *const ours[] = {"noploop", "stream", "linpack", "pi", "syscall", NULL};
    static const char *const custom[] = {"custom", NULL};

    if (options->names.count)
        return strings_argv(&options->names);
    return options->command && !options->neighbour ? custom : ours;
}

/* The measured workloads and the neighbour. */
static void list_all_names(const struct workload_options *options, struct strings *names)
{
    strings_add_all(names, names_of(options));
    if (options->neighbour && !strings_contain(names, options->neighbour))
        strings_add(names, options->neighbour);
}

static int check_jobs(const struct run_settings *run, const struct workload_options *options,
                      struct error *err)
{
    AUTO_STRINGS struct strings names = {0};
    size_t custom_count = 0;
    struct job job;

    list_all_names(options, &names);
    for (size_t i = 0; i < names.count; i++) {
        AUTO_FREE char *path = NULL;

        if (job_for(run, options, names.items[i], &job, err) < 0)
            return error_code(err);
        const struct workload *workload = job.workload;
        if (workload->tool && program_require(workload->tool, workload->package, &path, err) < 0)
            return error_wrap(err, "%s", job.name);
        if (workload->check && workload->check(&job, err) < 0)
            return error_code(err);
        custom_count += workload == &custom_workload;
    }
    if (options->command && custom_count != 1)
        return error_set(
            err, EINVAL,
            "--command needs exactly one name that is not a built-in workload; got %zu",
            custom_count);
    if (!options->command && (options->prepare || options->metrics.count || options->copies.count ||
                              options->programs.count))
        return error_set(err, EINVAL, "--prepare, --metric, --copy and --program need --command");
    return 0;
}

static int check(const struct run_settings *run, const void *settings, struct error *err)
{
    const struct workload_options *options = settings;
    AUTO_GROUP_SPECS struct group_specs specs = {0};

    if (worker_check_built(err) < 0 || check_jobs(run, options, err) < 0)
        return error_code(err);
    if (options->scratch_dir && !strings_contain(&options->storages, "bind"))
        return error_set(err, EINVAL, "--scratch-dir needs --storage bind");
    for (const char *const *name = names_of(options); *name; name++)
        if (group_specs_for(run, options, *name, &specs, err) < 0)
            return error_code(err);
    for (size_t i = 0; i < specs.count; i++)
        if (group_spec_check(&specs.items[i], err) < 0)
            return error_code(err);
    return 0;
}

static double group_specs_estimate_ns(const struct group_specs *specs)
{
    double total_ns = 0;

    for (size_t i = 0; i < specs->count; i++) {
        const struct job *job = &specs->items[i].job;
        double work_ns =
            job->workload->demand(job).run_ns * (double)job->options->runs_per_container;

        total_ns += (work_ns + CONTAINER_START_STOP_NS) * job->threads_per_cpu *
                    (double)job->options->containers_per_worker;
    }
    return total_ns;
}

static uint64_t round_estimate_ns(const void *options)
{
    struct run_settings run = {0};
    AUTO_GROUP_SPECS struct group_specs specs = {0};
    struct error ignored;

    sched_getaffinity(0, sizeof(run.cpus), &run.cpus);
    for (const char *const *name = names_of(options); *name; name++)
        group_specs_for(&run, options, *name, &specs, &ignored);
    return (uint64_t)fmin(group_specs_estimate_ns(&specs), 1e18);
}

static int prepare(struct session *session, const void *options, struct error *err)
{
    const char *rootfs = session->workspace.rootfs;
    AUTO_STRINGS struct strings names = {0};
    struct job job;

    list_all_names(options, &names);
    for (size_t i = 0; i < names.count; i++) {
        if (job_for(&session->settings, options, names.items[i], &job, err) < 0)
            return error_code(err);
        const struct workload *workload = job.workload;
        if (rootfs_add_helper(rootfs, workload->program, err) < 0 ||
            (workload->tool &&
             rootfs_add_program(rootfs, workload->tool, workload->package, err) < 0) ||
            (workload->prepare && workload->prepare(&job, rootfs, err) < 0))
            return error_code(err);
    }
    return rootfs_add_directory(rootfs, SCRATCH, err);
}

static int measure(struct trial *trial, void *context, struct error *err)
{
    const struct group_spec *spec = trial->arm->data;
    const struct job *job = &spec->job;
    AUTO_METRICS struct metrics metrics = {0};
    int r = 0;

    (void)context;
    job_metrics(job, &metrics);
    for (uint64_t i = 0; r == 0 && i < (trial->warmup ? 1 : job->options->containers_per_worker);
         i++) {
        struct worker_group group = {spec, &metrics};

        r = group_run(&group, trial->arm->target, err);
        if (r == 0)
            r = group_record(&group, trial, i, err);
        group_clear(&group);
    }
    if (r != -EOPNOTSUPP)
        return r;
    for (size_t i = 0; i < metrics.count; i++)
        trial_skip(trial, &metrics.items[i], err->message);
    trial->arm->dropped = true;
    return 0;
}

static bool runs_workload(const void *options, const void *name)
{
    return text_is_among(name, names_of(options));
}

static bool filters_keep(const struct recorder *recorder, const struct group_spec *spec)
{
    AUTO_METRICS struct metrics metrics = {0};

    job_metrics(&spec->job, &metrics);
    if (spec->count > 1)
        metrics_add(&metrics, &spec->job, "fairness", "", BETTER_HIGHER);
    for (size_t i = 0; i < metrics.count; i++)
        if (recorder_wants(recorder, metrics.items[i].name))
            return true;
    return false;
}

static void add_arm(struct session *session, struct rounds *rounds, struct group_spec *spec,
                    struct target *target)
{
    static const char *const in_params[] = {"workloads", "containers", "threads",      "placement",
                                            "neighbour", "storage",    "fileio-modes", NULL};
    AUTO_JSON json_object *params = group_spec_params(spec);

    siblings_tell_apart(session, in_params, runs_workload, spec->job.name, params);
    if (filters_keep(&session->recorder, spec))
        rounds_add_arm(rounds, target, json_object_get(params), spec);
}

/*
 * The `host` target is added to show how much of a slowdown is due to the hardware. That works only
 * if the workload runs both alone and under load. It is not added under --fail-if-worse, which is
 * meant for the targets that the user named.
 */
static bool wants_control(const struct run_settings *run, const struct workload_options *options)
{
    bool has_solo = false;

    for (size_t i = 0; i < options->containers.count; i++)
        has_solo |= options->containers.items[i] == 1;
    return has_solo && (options->containers.count > 1 || options->neighbour) &&
           !options->no_control && !run->has_gate;
}

static void add_arms(struct session *session, struct rounds *rounds, struct group_spec *spec)
{
    for (size_t i = 0; i < session->target_count; i++)
        add_arm(session, rounds, spec, &session->targets[i]);
    if (wants_control(&session->settings, spec->job.options) &&
        session_control(session) == &session->machine)
        add_arm(session, rounds, spec, &session->machine);
}

/* Lists the workloads of which the filters keep some metric. */
static int list_wanted(const struct session *session, const struct workload_options *options,
                       struct strings *names, struct error *err)
{
    for (const char *const *name = names_of(options); *name; name++) {
        AUTO_GROUP_SPECS struct group_specs specs = {0};
        bool wanted = false;

        if (group_specs_for(&session->settings, options, *name, &specs, err) < 0)
            return error_code(err);
        for (size_t i = 0; i < specs.count; i++)
            wanted |= filters_keep(&session->recorder, &specs.items[i]);
        if (wanted)
            strings_add(names, *name);
    }
    return 0;
}

static int run_workload(struct session *session, const struct workload_options *options,
                        const struct strings *wanted, size_t index, const char *scratch_dir,
                        struct error *err)
{
    const char *name = wanted->items[index];
    AUTO_GROUP_SPECS struct group_specs specs = {0};

    if (group_specs_for(&session->settings, options, name, &specs, err) < 0)
        return error_code(err);

    bool is_long = group_specs_estimate_ns(&specs) * (double)session->target_count > LONG_ROUND_NS;
    struct rounds rounds = {.title = name,
                            .measure = measure,
                            .warmup = 1,
                            .budget_ns = BUDGET_NS / wanted->count,
                            .min_runs = is_long ? LONG_MIN_RUNS : STATS_MIN_ROUNDS,
                            .max_runs = MAX_RUNS,
                            .parts_before = index,
                            .parts_after = wanted->count - index - 1};
    for (size_t i = 0; i < specs.count; i++) {
        const struct job *job = &specs.items[i].job;
        AUTO_FREE char *caveat = job->workload->caveat ? job->workload->caveat(job) : NULL;

        if (caveat)
            result_note(session->recorder.result,
                        &(struct series_key){.host = session->recorder.host}, caveat);
        specs.items[i].scratch_dir = scratch_dir;
        add_arms(session, &rounds, &specs.items[i]);
    }
    return session_run_rounds(session, &rounds, err);
}

static int make_scratch_dir(struct workspace *workspace, const char *parent, char **dir,
                            struct error *err)
{
    AUTO_FREE char *real = realpath(parent ? parent : workspace->work_dir, NULL);

    if (!real)
        return error_errno(err, "cannot use %s", parent ? parent : workspace->work_dir);
    *dir = xasprintf("%s/%s-scratch", real, workspace->name);
    if (parent && journal_add_tree(&workspace->journal, *dir, err) < 0)
        return error_code(err);
    return directory_make(*dir, 0755, err);
}

static int run(struct session *session, const void *settings, struct error *err)
{
    const struct workload_options *options = settings;
    AUTO_FREE char *scratch_dir = NULL;
    AUTO_STRINGS struct strings wanted = {0};

    if (list_wanted(session, options, &wanted, err) < 0)
        return error_code(err);

    int r = make_scratch_dir(&session->workspace, options->scratch_dir, &scratch_dir, err);
    for (size_t i = 0; r == 0 && i < wanted.count; i++)
        r = run_workload(session, options, &wanted, i, scratch_dir, err);
    return r;
}

const struct suite workload_suite = {
    .name = "workload",
    .summary = "How fast work runs inside, alone and in many containers at once",
    .options = workload_options,
    .options_size = sizeof(struct workload_options),
    .operand_option = "workloads",
    .metrics = workload_metrics,
    .check = check,
    .round_estimate_ns = round_estimate_ns,
    .prepare = prepare,
    .run = run,
};
