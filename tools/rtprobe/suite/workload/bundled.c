/* The workloads that are built from workloads/. Each prints "METRIC NUMBER" lines. */
#include "suite/workload/workload.h"

#include <inttypes.h>
#include <math.h>

#include "util/quantity.h"

#define MIB (1 << 20)
#define STREAM_CACHE_FACTOR 4 /* STREAM's own rule for the size of an array */
#define ASSUMED_CACHE_BYTES (32 * MIB)

static int read_metric(const struct job *job, const char *name, const struct strings *output,
                       double *value, struct error *err)
{
    AUTO_FREE char *pattern = xasprintf("^%s (.*)", name);

    (void)job;
    return pattern_read(pattern, output, value, err);
}

static struct demand noploop_demand(const struct job *job)
{
    return (struct demand){.run_ns = (double)job->options->nops / 10};
}

static void noploop_arguments(const struct job *job, struct strings *arguments)
{
    strings_addf(arguments, "nops=%" PRIu64, job->options->nops);
}

const struct workload noploop_workload = {
    .name = "noploop",
    .program = "noploop",
    .demand = noploop_demand,
    .arguments = noploop_arguments,
    .read = read_metric,
};

/* The smallest array that measures memory and not cache. */
static uint64_t stream_full_bytes(const struct job *job)
{
    uint64_t cache_bytes = machine_cache_bytes(MACHINE_CPU_DIR, &job->cpus);

    return STREAM_CACHE_FACTOR * (cache_bytes ? cache_bytes : ASSUMED_CACHE_BYTES);
}

/*
 * A sandbox's own memory counts against --memory-limit, so the three arrays leave a quarter of the
 * limit or 48 MiB free, whichever is more. But the arrays always get at least a quarter of the
 * limit.
 */
static uint64_t stream_array_bytes(const struct job *job)
{
    double limit = (double)job->options->memory_limit;
    double room = fmax(fmin(limit * 0.75, limit - 48 * MIB), limit / 4);

    if (job->options->stream_size)
        return job->options->stream_size;
    uint64_t full = stream_full_bytes(job);
    return limit > 0 && room / 3 < (double)full ? (uint64_t)(room / 3) : full;
}

static struct demand stream_demand(const struct job *job)
{
    double bytes = (double)stream_array_bytes(job);

    return (struct demand){.memory_bytes = 3 * bytes,
                           .run_ns = bytes * (1 + (double)job->options->stream_passes / 2)};
}

static void stream_arguments(const struct job *job, struct strings *arguments)
{
    strings_addf(arguments, "bytes=%" PRIu64, stream_array_bytes(job));
    strings_addf(arguments, "passes=%" PRIu64, job->options->stream_passes);
    strings_addf(arguments, "threads=%" PRIu64, job->options->threads);
    strings_addf(arguments, "stores=%s", job->options->stream_stores);
}

static char *stream_caveat(const struct job *job)
{
    uint64_t bytes = stream_array_bytes(job), full = stream_full_bytes(job);

    if (bytes >= full)
        return NULL;
    return xasprintf("stream measures cache, in part or whole: %s makes each array %s, and it "
                     "takes %s to keep the last-level cache from helping",
                     job->options->stream_size ? "--stream-size" : "the memory limit",
                     format_quantity((double)bytes, "B").text,
                     format_quantity((double)full, "B").text);
}

const struct workload stream_workload = {
    .name = "stream",
    .program = "stream",
    .threaded = true,
    .demand = stream_demand,
    .arguments = stream_arguments,
    .read = read_metric,
    .caveat = stream_caveat,
};

static struct demand linpack_demand(const struct job *job)
{
    double order = (double)job->options->linpack_size;

    return (struct demand){
        .memory_bytes = 2 * order * order * sizeof(double) + (double)job_threads(job) * 16 * MIB,
        .run_ns = (double)job->options->linpack_solves * order * order * (order / 30 + 10),
    };
}

static void linpack_arguments(const struct job *job, struct strings *arguments)
{
    strings_addf(arguments, "order=%" PRIu64, job->options->linpack_size);
    strings_addf(arguments, "solves=%" PRIu64, job->options->linpack_solves);
    strings_addf(arguments, "threads=%" PRIu64, job->options->threads);
}

const struct workload linpack_workload = {
    .name = "linpack",
    .program = "linpack",
    .threaded = true,
    .demand = linpack_demand,
    .arguments = linpack_arguments,
    .read = read_metric,
};

static struct demand pi_demand(const struct job *job)
{
    double digits = (double)job->options->pi_digits;

    return (struct demand){.memory_bytes = 16 * digits, .run_ns = digits * pow(log2(digits), 2)};
}

static void pi_arguments(const struct job *job, struct strings *arguments)
{
    strings_addf(arguments, "digits=%" PRIu64, job->options->pi_digits);
}

const struct workload pi_workload = {
    .name = "pi",
    .program = "pi",
    .demand = pi_demand,
    .arguments = pi_arguments,
    .read = read_metric,
};

static struct demand syscall_demand(const struct job *job)
{
    return (struct demand){.run_ns = 7 * (double)job->options->syscall_time_ns};
}

/* When threads share a CPU, each test runs longer, so that it still gets the same CPU time. */
static void syscall_arguments(const struct job *job, struct strings *arguments)
{
    strings_addf(arguments, "duration_ns=%.0f",
                 (double)job->options->syscall_time_ns * job->threads_per_cpu);
}

const struct workload syscall_workload = {
    .name = "syscall",
    .program = "syscall",
    .uses_files = true,
    .demand = syscall_demand,
    .arguments = syscall_arguments,
    .read = read_metric,
};
