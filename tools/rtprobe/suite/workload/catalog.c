/* Which workloads there are, and what each measures. */
#include "suite/workload/workload.h"

#include <string.h>

#include "util/text.h"

static const struct workload *const workloads[] = {
    &noploop_workload, &stream_workload,       &linpack_workload,         &pi_workload,
    &syscall_workload, &sysbench_cpu_workload, &sysbench_memory_workload, &sysbench_fileio_workload,
    &bonnie_workload,
};

#define HIGHER(name, unit, summary) "workload." name, unit, BETTER_HIGHER, summary
#define LOWER(name, unit, summary) "workload." name, unit, BETTER_LOWER, summary

const struct metric workload_metrics[] = {
    {HIGHER("noploop.rate", "1/s", "NOPs executed")},
    {HIGHER("noploop.clock", "Hz", "The core's clock rate, from a chain of dependent additions")},
    {HIGHER("stream.copy", "B/s", "Memory bandwidth of c = a")},
    {HIGHER("stream.scale", "B/s", "Memory bandwidth of b = s * c")},
    {HIGHER("stream.add", "B/s", "Memory bandwidth of c = a + b")},
    {HIGHER("stream.triad", "B/s", "Memory bandwidth of a = b + s * c")},
    {HIGHER("linpack.rate", "flop/s", "Solving a dense linear system")},
    {LOWER("pi.time", "ns", "Computing the decimal digits of pi")},
    {HIGHER("syscall.call", "1/s", "System calls that do almost no work")},
    {HIGHER("syscall.fork", "1/s", "fork, exit and wait")},
    {HIGHER("syscall.exec", "1/s", "fork, exec of a static program, exit and wait")},
    {HIGHER("syscall.pipe", "1/s", "512 bytes written to a pipe and read back")},
    {HIGHER("syscall.context_switch", "1/s",
            "Switches between two processes that wake each other")},
    {HIGHER("syscall.page_fault", "1/s", "First touches of anonymous pages")},
    {HIGHER("syscall.small_file", "1/s", "Files of 1 KiB created, written, read and deleted")},
    {HIGHER("sysbench-cpu.rate", "1/s", "Events, each a search for primes")},
    {LOWER("sysbench-cpu.latency_mean", "ns", "Mean time of an event")},
    {LOWER("sysbench-cpu.latency_p95", "ns", "95th percentile of the time of an event")},
    {HIGHER("sysbench-memory.bandwidth", "B/s", "Memory written or read")},
    {LOWER("sysbench-memory.latency_min", "ns", "Shortest time for a block")},
    {LOWER("sysbench-memory.latency_mean", "ns", "Mean time for a block")},
    {LOWER("sysbench-memory.latency_max", "ns", "Longest time for a block")},
    {HIGHER("sysbench-fileio.read", "B/s", "Bytes read")},
    {HIGHER("sysbench-fileio.write", "B/s", "Bytes written")},
    {LOWER("sysbench-fileio.latency_mean", "ns", "Mean time of a request")},
    {LOWER("sysbench-fileio.latency_max", "ns", "Longest time of a request")},
    {HIGHER("bonnie.write", "B/s", "Sequential block writes")},
    {HIGHER("bonnie.rewrite", "B/s", "Blocks read, changed and written back")},
    {HIGHER("bonnie.read", "B/s", "Sequential block reads")},
    {HIGHER("bonnie.seek", "1/s", "Random seeks")},
    {HIGHER("bonnie.create", "1/s", "Files created in order")},
    {HIGHER("bonnie.stat", "1/s", "Files examined in order")},
    {HIGHER("bonnie.delete", "1/s", "Files deleted in order")},
    {HIGHER("bonnie.random_create", "1/s", "Files created in random order")},
    {HIGHER("bonnie.random_stat", "1/s", "Files examined in random order")},
    {HIGHER("bonnie.random_delete", "1/s", "Files deleted in random order")},
    {LOWER("*.elapsed", "ns", "One run, by the host's clock")},
    {HIGHER("*.fairness", "", "Jain's index of the containers' speeds; 1 if all are equal")},
    {HIGHER("*.*", "", "What --metric finds in the output of --command")},
    {0},
};

int job_for(const struct run_settings *run, const struct workload_options *options,
            const char *name, struct job *job, struct error *err)
{
    AUTO_STRINGS struct strings known = {0};

    *job = (struct job){&custom_workload, name, options, run, run->cpus, .threads_per_cpu = 1};
    for (size_t i = 0; i < ARRAY_SIZE(workloads); i++) {
        if (strcmp(workloads[i]->name, name) == 0)
            job->workload = workloads[i];
        strings_add(&known, workloads[i]->name);
    }
    if (job->workload == &custom_workload && !options->command)
        return text_unknown("workload", name, &known, err);
    if (job->workload->modes)
        job->mode = job->workload->modes(options)->items[0];
    if (job->workload->uses_files)
        job->storage = options->storages.items[0];
    return 0;
}

uint64_t job_threads(const struct job *job)
{
    return job->workload->threaded ? job->options->threads : 1;
}

void metrics_add(struct metrics *metrics, const struct job *job, const char *name, const char *unit,
                 enum better better)
{
    *ARRAY_APPEND(metrics->items, metrics->count) =
        (struct metric){xasprintf("workload.%s.%s", job->name, name), xstrdup(unit), better};
}

const char *metric_short_name(const struct metric *metric)
{
    return strrchr(metric->name, '.') + 1;
}

void job_metrics(const struct job *job, struct metrics *metrics)
{
    AUTO_FREE char *prefix = xasprintf("workload.%s.", job->name);

    if (job->workload->metrics)
        job->workload->metrics(job, metrics);
    for (const struct metric *row = workload_metrics; row->name; row++)
        if (text_starts_with(row->name, prefix) &&
            (!job->workload->has_metric || job->workload->has_metric(job, metric_short_name(row))))
            metrics_add(metrics, job, metric_short_name(row), row->unit, row->better);
    metrics_add(metrics, job, "elapsed", "ns", BETTER_LOWER);
}

void metrics_clear(struct metrics *metrics)
{
    for (size_t i = 0; i < metrics->count; i++) {
        free((char *)metrics->items[i].name);
        free((char *)metrics->items[i].unit);
    }
    free(metrics->items);
    *metrics = (struct metrics){0};
}
