/* What iperf3, sockperf, sysbench, bonnie++ and our own workloads print. */
#include <math.h>

#include "driver/usage.h"
#include "fuzz.h"
#include "suite/network/tools.h"
#include "suite/worker.h"
#include "suite/workload/workload.h"

static const struct {
    const struct workload *workload;
    const char *name;
} readings[] = {
    {&sysbench_cpu_workload, "rate"},
    {&sysbench_cpu_workload, "latency_mean"},
    {&sysbench_cpu_workload, "latency_min"},
    {&sysbench_memory_workload, "bandwidth"},
    {&sysbench_fileio_workload, "read"},
    {&sysbench_cpu_workload, READING_TIMED},
    {&bonnie_workload, "write"},
    {&bonnie_workload, "random_delete"},
};

static void read_network_tools(const char *text)
{
    struct iperf_report iperf;
    struct sockperf_report sockperf;
    struct error err;

    if (accepted(iperf_parse(text, &iperf, &err), &err))
        EXPECT(isfinite(iperf.bits_per_second) && iperf.bits_per_second > 0 &&
               isfinite(iperf.retransmits));
    if (accepted(sockperf_parse(text, &sockperf, &err), &err))
        EXPECT(isfinite(sockperf.median_ns) && isfinite(sockperf.p99_ns) &&
               isfinite(sockperf.p999_ns) && sockperf.median_ns > 0);
}

static void read_workload_tools(const char *text)
{
    AUTO_STRINGS struct strings lines = {0};
    AUTO_FREE char *copy = xstrdup(text);
    struct error err;
    double value;

    for (char *rest = copy, *line; (line = strtok_r(rest, "\n", &rest));)
        strings_add(&lines, line);
    for (size_t i = 0; i < ARRAY_SIZE(readings); i++) {
        if (accepted(readings[i].workload->read(NULL, readings[i].name, &lines, &value, &err),
                     &err))
            EXPECT(isfinite(value) && value > 0);
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t length)
{
    AUTO_FREE char *text = fuzz_text(bytes, length);
    struct worker worker = {.facts = json_object_new_object(), .running = true};
    uint64_t sum;

    read_network_tools(text);
    read_workload_tools(text);
    usage_sum_after(text, "rbytes=", &sum);
    usage_sum_after(text, "", &sum);

    worker_hear(&worker, (const char *)bytes, length, 1);
    json_object_put(worker.facts);
    strings_clear(&worker.output);
    return 0;
}
