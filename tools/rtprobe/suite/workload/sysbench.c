/* Runs the cpu, memory and fileio tests of sysbench 1.0, and reads its report. */
#include "suite/workload/workload.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "util/quantity.h"
#include "util/text.h"

#define MIB (1 << 20)
#define FILE_BLOCK_BYTES 16384
/* Each event reads the clock, which is a system call in some sandboxes. */
#define SLOWEST_EVENT_NS 5e5
#define NUMBER " *([0-9.]+)"

static const struct figure {
    const char *name, *pattern;
    double factor;
    const char *divisor; /* the pattern of a number to divide by, or NULL */
} figures[] = {
    {READING_TIMED, "^ *total time:" NUMBER "s", NS_PER_S},
    {"rate", "^ *events per second:" NUMBER, 1},
    {"bandwidth", "MiB transferred \\(" NUMBER " MiB/sec", MIB},
    {"read", "^ *read, MiB/s:" NUMBER, MIB},
    {"write", "^ *written, MiB/s:" NUMBER, MIB},
    {"latency_min", "^ *min:" NUMBER, NS_PER_MS},
    /* sysbench rounds its own mean to 0.01 ms, which gives 0.00 for a small block. */
    {"latency_mean", "^ *sum:" NUMBER, NS_PER_MS, "^ *total number of events:" NUMBER},
    {"latency_p95", "^ *95th percentile:" NUMBER, NS_PER_MS},
    {"latency_max", "^ *max:" NUMBER, NS_PER_MS},
};

static int read_figure(const char *name, const struct strings *output, double *value,
                       struct error *err)
{
    const struct figure *figure = figures;
    double number, divisor = 1;

    while (strcmp(figure->name, name) != 0)
        figure++;
    if (pattern_read(figure->pattern, output, &number, err) < 0 ||
        (figure->divisor && pattern_read(figure->divisor, output, &divisor, err) < 0))
        return error_code(err);
    if (number == 0 || divisor == 0)
        return error_set(err, ERANGE, "sysbench rounded it to 0, and such runs give no sample");
    *value = number * figure->factor / divisor;
    return 0;
}

static int read_report(const struct job *job, const char *name, const struct strings *output,
                       double *value, struct error *err)
{
    double events, timed_ns;

    (void)job;
    /* sysbench prints the rate with two decimals, which is too coarse below 10 events a second. */
    if (strcmp(name, "rate") == 0 && read_figure(READING_TIMED, output, &timed_ns, err) == 0 &&
        pattern_read("^ *total number of events:" NUMBER, output, &events, err) == 0 &&
        events > 0 && events < timed_ns / NS_PER_S * 10) {
        *value = events * NS_PER_S / timed_ns;
        return 0;
    }
    return read_figure(name, output, value, err);
}

static int check(const struct job *job, struct error *err)
{
    const struct workload_options *options = job->options;
    uint64_t block = options->sysbench_memory_block;

    if (options->sysbench_time_ns % NS_PER_S)
        return error_set(err, EINVAL, "--sysbench-time: sysbench counts in whole seconds");
    if (block & (block - 1))
        return error_set(err, EINVAL, "--sysbench-memory-block: %" PRIu64 " is not a power of two",
                         block);
    if (options->sysbench_memory_total && options->sysbench_memory_total < block * options->threads)
        return error_set(err, EINVAL,
                         "--sysbench-memory-total is less than a block for each thread");
    if (options->fileio_size < options->fileio_files * FILE_BLOCK_BYTES)
        return error_set(err, EINVAL, "--fileio-size is less than 16 KiB for each file");
    return 0;
}

/*
 * How long to run, or 0 for a fixed amount of work. The memory test defaults to one second, since
 * its speed differs too much between sandboxes for a fixed amount of work to suit them all.
 */
static uint64_t seconds_of(const struct job *job)
{
    if (job->options->sysbench_time_ns)
        return job->options->sysbench_time_ns / NS_PER_S;
    return job->workload == &sysbench_memory_workload && !job->options->sysbench_memory_total;
}

/* `events` is 0 for the memory test, whose work is given in bytes. */
static void add_common(const struct job *job, const char *test, uint64_t events,
                       struct strings *arguments)
{
    uint64_t seconds = seconds_of(job);

    strings_add(arguments, "run=sysbench");
    strings_addf(arguments, "run=%s", test);
    strings_add(arguments, "run=run");
    strings_addf(arguments, "run=--threads=%" PRIu64, job->options->threads);
    strings_addf(arguments, "run=--time=%" PRIu64, seconds);
    strings_addf(arguments, "run=--events=%" PRIu64, seconds ? 0 : events);
}

static struct demand demand_of(const struct job *job, double memory_bytes, double work_ns)
{
    return (struct demand){.memory_bytes = memory_bytes + 8 * MIB,
                           .run_ns = 3e7 + fmax(work_ns, (double)(seconds_of(job) * NS_PER_S))};
}

static struct demand cpu_demand(const struct job *job)
{
    double event_ns = pow((double)job->options->sysbench_primes, 1.5) / 3;

    return demand_of(
        job, 0,
        event_ns * (job->options->sysbench_time_ns ? 1 : (double)job->options->sysbench_events));
}

static void cpu_arguments(const struct job *job, struct strings *arguments)
{
    add_common(job, "cpu", job->options->sysbench_events, arguments);
    strings_addf(arguments, "run=--cpu-max-prime=%" PRIu64, job->options->sysbench_primes);
}

static struct demand memory_demand(const struct job *job)
{
    double block = (double)job->options->sysbench_memory_block;
    double total = seconds_of(job) ? 0 : (double)job->options->sysbench_memory_total;
    struct demand demand = demand_of(job, block, total / 3);

    demand.sandbox_ns = total / block * SLOWEST_EVENT_NS;
    return demand;
}

static void memory_arguments(const struct job *job, struct strings *arguments)
{
    const struct workload_options *options = job->options;

    add_common(job, "memory", 0, arguments);
    strings_addf(arguments, "run=--memory-block-size=%" PRIu64, options->sysbench_memory_block);
    strings_addf(arguments, "run=--memory-total-size=%" PRIu64,
                 seconds_of(job) ? UINT64_C(1) << 56 : options->sysbench_memory_total);
    strings_addf(arguments, "run=--memory-oper=%s", options->sysbench_memory_operation);
}

static uint64_t fileio_requests(const struct workload_options *options)
{
    return options->fileio_requests ? options->fileio_requests
                                    : options->fileio_size / FILE_BLOCK_BYTES;
}

static struct demand fileio_demand(const struct job *job)
{
    double bytes = (double)job->options->fileio_size;
    struct demand demand = demand_of(job, 0, bytes + 1e5 * (double)fileio_requests(job->options));

    demand.disk_bytes = bytes;
    return demand;
}

static void fileio_arguments(const struct job *job, struct strings *arguments)
{
    static const char *const commands[] = {"prepare", "run"};
    const struct workload_options *options = job->options;

    strings_add_all(arguments, (const char *const[]){"prepare=sysbench", "prepare=fileio",
                                                     "prepare=prepare", NULL});
    add_common(job, "fileio", fileio_requests(options), arguments);
    strings_addf(arguments, "run=--file-test-mode=%s", job->mode);
    /* Whole blocks: sysbench refuses files that are not exactly the size it expects. */
    uint64_t bytes =
        options->fileio_size - options->fileio_size % (options->fileio_files * FILE_BLOCK_BYTES);
    for (size_t i = 0; i < ARRAY_SIZE(commands); i++) {
        strings_addf(arguments, "%s=--file-num=%" PRIu64, commands[i], options->fileio_files);
        strings_addf(arguments, "%s=--file-total-size=%" PRIu64, commands[i], bytes);
    }
}

static const struct strings *fileio_modes(const struct workload_options *options)
{
    return &options->fileio_modes;
}

static bool fileio_has_metric(const struct job *job, const char *name)
{
    bool only_reads = text_ends_with(job->mode, "rd");

    return strcmp(job->mode, "rndrw") == 0 || strcmp(name, only_reads ? "write" : "read") != 0;
}

#define SYSBENCH                                                                                   \
    .program = "wrap", .tool = "sysbench", .package = "sysbench", .threaded = true,                \
    .read = read_report, .check = check

const struct workload sysbench_cpu_workload = {
    .name = "sysbench-cpu",
    .demand = cpu_demand,
    .arguments = cpu_arguments,
    SYSBENCH,
};

const struct workload sysbench_memory_workload = {
    .name = "sysbench-memory",
    .demand = memory_demand,
    .arguments = memory_arguments,
    SYSBENCH,
};

const struct workload sysbench_fileio_workload = {
    .name = "sysbench-fileio",
    .uses_files = true,
    .demand = fileio_demand,
    .arguments = fileio_arguments,
    .modes = fileio_modes,
    .has_metric = fileio_has_metric,
    SYSBENCH,
};
