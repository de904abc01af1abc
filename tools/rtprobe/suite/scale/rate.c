#include "suite/scale/rate.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>
#include <time.h>

#include "driver/payload.h"
#include "host/machine.h"
#include "stats/stats.h"
#include "suite/batch.h"
#include "suite/scale/keys.h"
#include "suite/scale/memory.h"
#include "suite/siblings.h"
#include "util/quantity.h"
#include "util/stop.h"

#define MAX_OPERATIONS 100000
#define SUSTAINED_SHARE 0.95
#define REST_NS (100 * NS_PER_MS) /* lets the kernel finish freeing the previous containers */

static const struct metric metrics[] = {RATE_METRICS};

/* One combination of --rate and --bundle. */
struct rate_arm {
    uint64_t rate;
    struct own_program *program;
};

/* One rate on one target in one round. */
struct load_run {
    struct trial *trial;
    uint64_t rate;
    bool is_exec;
    struct batch batch;
    struct pace pace;
    double host_cpu_ns, own_cpu_ns; /* the first is NAN if /proc/stat cannot be read */
};

static bool is_exec(const struct rate_options *options)
{
    return options->op && strcmp(options->op, op_name(OP_EXEC)) == 0;
}

static uint64_t operation_count(const struct rate_options *options, uint64_t rate)
{
    return (uint64_t)llround((double)rate * (double)options->duration_ns / NS_PER_S);
}

int rate_check(const struct rate_options *options, struct error *err)
{
    for (size_t i = 0; i < options->rates.count; i++) {
        uint64_t rate = options->rates.items[i], count = operation_count(options, rate);

        if (count > MAX_OPERATIONS)
            return error_set(err, EINVAL,
                             "--rate %" PRIu64 " makes %" PRIu64 " operations in a round, and the "
                             "most is %d; shorten --duration",
                             rate, count, MAX_OPERATIONS);
        if (machine_reserve_descriptors(is_exec(options) ? options->backlog : count, err) < 0)
            return error_wrap(err, "--rate %" PRIu64 " with this --%s", rate,
                              is_exec(options) ? "backlog" : "duration");
    }
    return scale_check_memory(options->backlog, false, err) < 0 ? error_wrap(err, "--backlog") : 0;
}

uint64_t rate_round_estimate_ns(const struct rate_options *options)
{
    return options->rates.count * (options->duration_ns + 3 * REST_NS);
}

static double own_cpu_ns(void)
{
    struct timespec used = {0};

    clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &used);
    return (double)used.tv_sec * NS_PER_S + (double)used.tv_nsec;
}

/* Runs the operations, and reads the CPU time that was used meanwhile. */
static int drive(struct load_run *run, struct error *err)
{
    if (sleep_for(REST_NS) < 0)
        return error_set(err, ECANCELED, "interrupted");

    double busy_ns = machine_busy_ns(), own_ns = own_cpu_ns();
    run->pace.first_due_ns = nsi_clock_now_ns();
    if (batch_run_paced(&run->batch, &run->pace, err) < 0)
        return error_code(err);
    run->own_cpu_ns = own_cpu_ns() - own_ns;
    run->host_cpu_ns = machine_busy_ns() - busy_ns - run->own_cpu_ns;
    if (run->host_cpu_ns < 0) /* the idle time is rounded to 10 ms */
        run->host_cpu_ns = 0;
    return 0;
}

static void add_record(const struct load_run *run, size_t failed, size_t dropped, double achieved)
{
    const struct trial *trial = run->trial;
    json_object *entry =
        json_push(json_ensure_array(trial->recorder->result->document, SCALE_LOADS),
                  json_object_new_object());

    json_set_text(entry, RECORD_TARGET, trial->arm->target->spec.label);
    json_set_text(entry, RECORD_HOST, trial->recorder->host);
    json_set(entry, RECORD_PARAMS, json_object_get(trial->arm->params));
    json_set_int(entry, RECORD_ROUND, trial->round);
    json_set_int(entry, SCALE_DUE, (int64_t)run->batch.count);
    json_set_int(entry, SCALE_FAILED, (int64_t)failed);
    json_set_int(entry, SCALE_DROPPED, (int64_t)dropped);
    json_set_bool(entry, SCALE_SUSTAINED,
                  !failed && !dropped && achieved >= SUSTAINED_SHARE * (double)run->rate);
    json_set_number(entry, SCALE_HOST_CPU, run->host_cpu_ns);
    json_set_number(entry, SCALE_OWN_CPU, run->own_cpu_ns);
}

/*
 * Even with no backlog the last operation ends one latency after it was due. So the time taken
 * leaves out the shortest latency, or a slow target could never reach the rate in a short round.
 */
static double achieved_rate(const struct load_run *run, size_t completed, uint64_t last_end_ns,
                            double shortest_ns)
{
    double interval_ns = (double)NS_PER_S / (double)run->rate;
    double taken_ns = (double)(last_end_ns - run->pace.first_due_ns) - shortest_ns + interval_ns;

    return (double)completed * NS_PER_S / fmax(taken_ns, (double)run->batch.count * interval_ns);
}

/* Fails if no operation completed. */
static int record(const struct load_run *run, struct error *err)
{
    struct trial *trial = run->trial;
    AUTO_FREE double *latencies = xcalloc(run->batch.count, sizeof(*latencies));
    size_t completed = 0, failed = 0, dropped = 0;
    uint64_t last_end_ns = 0;
    double achieved = 0;

    for (size_t i = 0; i < run->batch.count; i++) {
        const struct batch_item *item = run->batch.items[i];

        dropped += item->dropped;
        if (item->failure.code && failed++ == 0)
            *err = item->failure;
        if (item->dropped || item->failure.code) {
            trial_count_failure(trial, &metrics[RATE_LATENCY]);
            continue;
        }
        latencies[completed] = (double)(item->end_ns - pace_due_ns(&run->pace, i));
        trial_record(trial, &metrics[RATE_LATENCY], latencies[completed++]);
        last_end_ns = item->end_ns > last_end_ns ? item->end_ns : last_end_ns;
    }
    if (completed) {
        stats_sort(latencies, completed);
        achieved = achieved_rate(run, completed, last_end_ns, latencies[0]);
        trial_record(trial, &metrics[RATE_P99], round(stats_quantile(latencies, completed, 0.99)));
        trial_record(trial, &metrics[RATE_ACHIEVED], achieved);
        if (isnan(run->host_cpu_ns))
            trial_skip(trial, &metrics[RATE_HOST_CPU], "/proc/stat cannot be read");
        else
            trial_record(trial, &metrics[RATE_HOST_CPU],
                         round(run->host_cpu_ns / (double)completed));
    }
    if (!trial->warmup)
        add_record(run, failed, dropped, achieved);
    if (!failed)
        return 0;
    error_prefix(err, "%zu of %zu operations failed; the first", failed, run->batch.count);
    if (!completed)
        return error_code(err);
    trial_report(trial, err);
    return 0;
}

/*
 * Starts a container, and for --op exec runs one exec in it. That fills the runtime's caches, and
 * stops a broken target before it is loaded.
 */
static int start_unmeasured(const struct load_run *run, struct container *container,
                            struct error *err)
{
    struct operation exec = {OP_EXEC, container, payload_once};
    uint64_t arrived_ns = 0;

    if (container_launch(container, err) < 0 ||
        (run->batch.await_payload && payload_await(container, &arrived_ns, err) < 0))
        return error_code(err);
    if (!run->is_exec)
        return container_destroy(container, err);
    return operation_run(&exec, NULL, err) < 0 ? error_code(err)
                                               : payload_await(container, &arrived_ns, err);
}

static int select_program(struct load_run *run, struct container_spec *spec, struct error *err)
{
    const struct rate_arm *arm = run->trial->arm->data;

    if (own_program_find_ending(arm->program, run->trial->arm->target, err) < 0)
        return error_code(err);
    if (arm->program->ending == ENDING_EXIT)
        return error_set(err, EOPNOTSUPP, "--rate needs a program that runs until it is killed");
    own_program_select(arm->program, spec);
    run->batch.await_payload = !spec_runs_own_program(spec);
    if (!run->batch.await_payload && !run->is_exec)
        trial_note(run->trial, "with your own program, a start ends when the start call returns");
    return 0;
}

static int apply_load(struct load_run *run, struct error *err)
{
    struct target *target = run->trial->arm->target;
    struct container_spec spec = {.argv = payload_hold};
    AUTO_CONTAINER struct container *first = NULL;
    size_t count = run->batch.count;
    AUTO_FREE struct batch_item *items = xcalloc(count, sizeof(*items));
    AUTO_FREE struct batch_item **pointers = xcalloc(count, sizeof(struct batch_item *));
    int r = 0;

    if (run->is_exec && target_cannot(target, OP_EXEC))
        return error_set(err, EOPNOTSUPP, "%s", target_cannot(target, OP_EXEC));
    if (select_program(run, &spec, err) < 0 || container_new(target, &spec, &first, err) < 0 ||
        start_unmeasured(run, first, err) < 0)
        return error_code(err);

    run->batch.items = pointers;
    for (size_t i = 0; i < count && r == 0; i++) {
        pointers[i] = &items[i];
        if (run->is_exec)
            items[i].container = first;
        else if (stop_requested())
            r = error_set(err, ECANCELED, "interrupted");
        else
            r = container_new(target, &spec, &items[i].container, err);
    }
    if (r == 0)
        r = drive(run, err);
    if (r == 0)
        r = record(run, err);
    for (size_t i = 0; i < count && !run->is_exec; i++)
        container_free(items[i].container);
    run->batch.items = NULL;
    return r == 0 && run->is_exec ? container_destroy(first, err) : r;
}

static int measure(struct trial *trial, void *context, struct error *err)
{
    const struct rate_options *options = context;
    const struct run_settings *settings = &trial_session(trial)->settings;
    const struct rate_arm *arm = trial->arm->data;
    uint64_t rate = arm->rate, count = operation_count(options, rate);
    struct load_run run = {
        .trial = trial,
        .rate = rate,
        .is_exec = is_exec(options),
        .batch = {NULL, count ? count : 1, options->backlog, settings->timeout_ns},
        .pace = {is_exec(options) ? OP_EXEC : OP_START, rate},
    };

    int r = apply_load(&run, err);
    if (r != -EOPNOTSUPP)
        return r;
    for (size_t i = 0; i < RATE_METRIC_COUNT; i++)
        trial_skip(trial, &metrics[i], err->message);
    trial->arm->dropped = true;
    return 0;
}

/* Only a cell with the same operation can have series with the same params. */
static bool has_same_op(const void *other, const void *ours)
{
    const struct rate_options *options = other; /* the first member of the suite's options */

    return options->rates.count && is_exec(options) == is_exec(ours);
}

static void add_arms(struct session *session, struct rounds *rounds,
                     const struct rate_options *options, struct rate_arm *arm)
{
    static const char *const exempt[] = {"rate", "op", "containers", "parallel", "hold", NULL};

    for (size_t i = 0; i < session->target_count; i++) {
        struct target *target = &session->targets[i];
        AUTO_JSON json_object *params = json_object_new_object();
        struct error err;

        json_set_text(params, SCALE_PARAM_OP, op_name(is_exec(options) ? OP_EXEC : OP_START));
        json_set_int(params, SCALE_PARAM_RATE, (int64_t)arm->rate);
        own_program_add_params(arm->program, params);
        siblings_tell_apart(session, exempt, has_same_op, options, params);
        if (scale_check_memory(options->backlog, target->guest_kernel, &err) < 0) {
            error_prefix(&err, "--backlog");
            recorder_report(&session->recorder, target, params, &err);
        } else {
            rounds_add_arm(rounds, target, json_object_get(params), arm);
        }
    }
}

int rate_run(struct session *session, const struct rate_options *options,
             struct own_program *programs, size_t program_count, struct error *err)
{
    size_t count = program_count * options->rates.count;
    AUTO_FREE struct rate_arm *arms = xcalloc(count, sizeof(*arms));
    struct rounds rounds = {.title = "scale",
                            .measure = measure,
                            .context = (void *)options,
                            .min_runs = STATS_MIN_ROUNDS,
                            .max_runs = STATS_MIN_ROUNDS};

    for (size_t i = 0; i < count; i++) {
        arms[i] = (struct rate_arm){options->rates.items[i / program_count],
                                    &programs[i % program_count]};
        add_arms(session, &rounds, options, &arms[i]);
    }
    return session_run_rounds(session, &rounds, err);
}
