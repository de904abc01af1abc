/* Fuzzes the parsers of the output of iperf3, sockperf, sysbench, bonnie++ and our workloads. */
#include <math.h>
#include <sys/mman.h>
#include <unistd.h>

#include "common/file.h"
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

static void read_replies(const uint8_t *bytes, size_t length)
{
    AUTO_CLOSE int fd = memfd_create("replies", MFD_CLOEXEC);
    struct container container = {.output_fd = fd, .log_fd = -1};
    struct worker worker = {.helper = {&container}, .facts = json_object_new_object()};

    EXPECT(pwrite(fd, bytes, length, 0) == (ssize_t)length);
    worker_receive(&worker, (struct pollfd[HELPER_FDS]){{.revents = POLLIN}});
    EXPECT(worker_failed(&worker) && worker.item.failure.message[0]); /* EOF counts as death */
    worker_close(&worker);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t length)
{
    AUTO_FREE char *text = fuzz_text(bytes, length);
    uint64_t sum;

    read_network_tools(text);
    read_workload_tools(text);
    counter_parse(text, "rbytes=", &sum);
    counter_parse(text, "", &sum);
    read_replies(bytes, length);
    return 0;
}
