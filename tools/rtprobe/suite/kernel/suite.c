/* The kernel suite: times the system calls behind a container, without a runtime. */
#include "suite/kernel/kernel.h"

#include <string.h>

#include "suite/suite.h"
#include "util/program.h"
#include "util/quantity.h"
#include "util/stop.h"

struct kernel_options {
    uint64_t gap_ns;
};

static const struct option_def options[] = {
    {.name = "gap",
     .type = OPTION_DURATION,
     .offset = offsetof(struct kernel_options, gap_ns),
     .placeholder = "TIME",
     .help = "Idle time before each cgroup operation, except in the back-to-back measurements",
     .fallback = "100ms",
     .max = 60e9},
    {0},
};

/* clang-format off */
#define TIME(name, summary) {"kernel." name, "ns", BETTER_LOWER, summary}

static const struct metric metrics[KERNEL_METRIC_COUNT + 1] = {
    [KERNEL_CLOCK_RESOLUTION] = TIME("clock.resolution", "The stated resolution of our clock"),
    [KERNEL_CLOCK_COST] = TIME("clock.cost", "One reading of our clock"),
    [KERNEL_EXEC] = TIME("exec", "Spawning a static no-op and reaping it"),
    [KERNEL_FORK] = TIME("fork", "fork, until the child is reaped"),
    [KERNEL_VFORK] = TIME("vfork", "vfork, until the child is reaped"),
    [KERNEL_CLONE3] = TIME("clone3", "clone3, until the child is reaped"),
    [KERNEL_CLONE] = TIME("clone", "From clone with new namespaces to a program's first instruction"),
    [KERNEL_CLONE_RUNNING] = TIME("clone.running", "From clone until the child runs"),
    [KERNEL_CLONE_EXEC] = TIME("clone.exec", "From the child's start until it calls exec"),
    [KERNEL_CLONE_FIRST_INSTRUCTION] = TIME("clone.first_instruction",
                                            "From exec to the program's first instruction"),
    [KERNEL_TEARDOWN] = TIME("teardown", "The exit of the last process of new namespaces"),
    [KERNEL_TEARDOWN_DEFERRED] = TIME("teardown.deferred",
                                      "From the last exit until a network namespace is freed"),
    [KERNEL_UNSHARE] = TIME("unshare", "Moving into new namespaces"),
    [KERNEL_SETNS] = TIME("setns", "Joining the namespaces of another process"),
    [KERNEL_MOUNT] = TIME("mount", "One mount"),
    [KERNEL_PIVOT_ROOT] = TIME("pivot_root", "Switching roots and detaching the old one"),
    [KERNEL_SECCOMP_COMPILE] = TIME("seccomp.compile", "Compiling our seccomp profile"),
    [KERNEL_SECCOMP_LOAD] = TIME("seccomp.load", "Loading the compiled filter"),
    [KERNEL_CAPABILITIES] = TIME("capabilities", "Dropping all capabilities, from every set"),
    [KERNEL_CGROUP_MAKE] = TIME("cgroup.make", "Making a cgroup in every hierarchy"),
    [KERNEL_CGROUP_JOIN] = TIME("cgroup.join", "Moving a process into a cgroup"),
    [KERNEL_CGROUP_REMOVE] = TIME("cgroup.remove", "Removing a cgroup from every hierarchy"),
};
/* clang-format on */

/*
 * A family is a group of related steps. Each has its own rounds, so slow steps neither use up the
 * time of quick ones nor disturb them.
 */
static const struct family {
    const char *title;
    void (*add_steps)(struct kernel *kernel);
    uint64_t budget_ns;
} families[] = {
    {"processes", kernel_add_processes, 1000 * NS_PER_MS},
    {"confinement", kernel_add_confinement, 2000 * NS_PER_MS},
    {"namespaces", kernel_add_namespaces, 6000 * NS_PER_MS},
    {"cgroups", kernel_add_cgroups, 6000 * NS_PER_MS},
};

json_object *kernel_param(const char *key, const char *value)
{
    json_object *params = json_object_new_object();

    json_set_text(params, key, value);
    return params;
}

int kernel_check(int result, const char *what, struct error *err)
{
    return result < 0 ? error_set(err, -result, "cannot %s: %s", what, strerror(-result)) : 0;
}

void kernel_add_step(struct kernel *kernel, struct step step, json_object *params)
{
    for (size_t i = 0; i <= step.further_metrics; i++) {
        if (recorder_wants(&kernel->session->recorder, metrics[step.metric + i].name)) {
            struct step *kept = xcalloc(1, sizeof(*kept));

            *kept = step;
            rounds_add_arm(&kernel->rounds, &kernel->session->machine, params, kept);
            return;
        }
    }
    json_object_put(params);
}

/* Whether this user or kernel cannot do the operation at all. That is a skip, not a failure. */
static bool is_unsupported(int result)
{
    return result == -EPERM || result == -EACCES || result == -EOPNOTSUPP || result == -ENOSYS ||
           result == -EROFS;
}

/* Runs the step once untimed first, so that the sample does not depend on the previous step. */
static int time_step(const struct kernel *kernel, const struct step *step, uint64_t *values_ns,
                     struct error *err)
{
    struct step warmup = *step;

    warmup.idle_ns = 0;
    if (!step->settle_ns && step->time(kernel, &warmup, values_ns, err) < 0)
        return error_code(err);
    /*
     * After an untimed run of this step the kernel would still be cleaning up, so warm up with only
     * a fork.
     */
    if (step->settle_ns)
        nsi_time_fork(NSI_FORK, values_ns);
    return step->time(kernel, step, values_ns, err);
}

static int take_step(const struct kernel *kernel, const struct step *step, uint64_t *values_ns,
                     struct error *err)
{
    watchdog_start(kernel->session->settings.timeout_ns + step->idle_ns);
    int r = time_step(kernel, step, values_ns, err);
    if (watchdog_stop())
        return error_set(err, ETIMEDOUT, "%s timed out (--timeout allows more)",
                         metrics[step->metric].name);
    if (r < 0)
        return error_code(err);
    return step->settle_ns ? kernel_check(sleep_for(step->settle_ns), "wait", err) : 0;
}

static int measure(struct trial *trial, void *context, struct error *err)
{
    const struct step *step = trial->arm->data;
    uint64_t values_ns[STEP_MAX_METRICS];

    int r = take_step(context, step, values_ns, err);
    if (r < 0 && (r == -ECANCELED || stop_requested()))
        return kernel_check(-ECANCELED, "continue", err);
    for (size_t i = 0; i <= step->further_metrics; i++) {
        const struct metric *metric = &metrics[step->metric + i];

        if (r == 0)
            trial_record(trial, metric, (double)values_ns[i]);
        else if (is_unsupported(r))
            trial_skip(trial, metric, err->message);
        else
            trial_count_failure(trial, metric);
    }
    if (!is_unsupported(r))
        return r;
    trial->arm->dropped = true;
    return 0;
}

static int run_family(struct kernel *kernel, const struct family *family, struct error *err)
{
    kernel->rounds = (struct rounds){
        .title = family->title,
        .measure = measure,
        .context = kernel,
        .warmup = 2,
        .budget_ns = family->budget_ns,
        .min_runs = 15,
        .max_runs = 500,
    };
    family->add_steps(kernel);

    size_t count = kernel->rounds.arm_count;
    AUTO_FREE void **steps = xcalloc(count, sizeof(void *));
    for (size_t i = 0; i < count; i++)
        steps[i] = kernel->rounds.arms[i].data;
    int r = count ? session_run_rounds(kernel->session, &kernel->rounds, err) : 0;
    for (size_t i = 0; i < count; i++)
        free(steps[i]);
    return r;
}

static int run(struct session *session, const void *settings, struct error *err)
{
    AUTO_FREE char *noop = NULL;
    cpu_set_t before;
    int r = 0;

    if (helper_find("noop", &noop, err) < 0)
        return error_code(err);
    if (sched_getaffinity(0, sizeof(before), &before) < 0 ||
        sched_setaffinity(0, sizeof(session->settings.cpus), &session->settings.cpus) < 0)
        return error_errno(err, "cannot move to the chosen CPUs");

    struct kernel kernel = {session, noop, ((const struct kernel_options *)settings)->gap_ns};
    for (size_t i = 0; r == 0 && i < ARRAY_SIZE(families); i++)
        r = run_family(&kernel, &families[i], err);
    sched_setaffinity(0, sizeof(before), &before);
    return r;
}

static uint64_t round_estimate_ns(const void *settings)
{
    return 900 * NS_PER_MS + 5 * ((const struct kernel_options *)settings)->gap_ns;
}

const struct suite kernel_suite = {
    .name = "kernel",
    .summary = "What clone, exec, setns and the rest cost with no runtime at all",
    .options = options,
    .options_size = sizeof(struct kernel_options),
    .metrics = metrics,
    .needs_no_target = true,
    .round_estimate_ns = round_estimate_ns,
    .run = run,
};
