/* Runs one trial: follows the client through iperf3 and sockperf, and records the samples. */
#include <math.h>
#include <string.h>

#include "suite/network/network.h"
#include "util/quantity.h"

#define SOCKPERF_IDLE_NS (3 * NS_PER_S) /* sockperf sleeps between connecting and sending */
#define SERVER_ERROR_WAIT_NS NS_PER_S

struct run {
    struct testbed *testbed;
    struct remote *remote;
    struct network_readings *readings;
    uint64_t first_packet_ns, cpu_ns;
    struct error cpu_error; /* `code` is 0 if the CPU time could be measured */
    json_object *path;
};

static int await_client(struct run *run, enum reply_kind kind, uint64_t work_ns,
                        struct reply *reply, struct error *err)
{
    struct peer *peers = run->testbed->peers;

    return helper_await(
        &peers[SIDE_CLIENT].helper, kind, run->remote ? NULL : &peers[SIDE_SERVER].helper,
        work_ns + trial_session(run->testbed->trial)->settings.timeout_ns, reply, err);
}

static int await_first_packet(struct run *run, struct error *err)
{
    const struct testbed *testbed = run->testbed;
    struct address_text expected =
        address_format(topology_outer_address(&testbed->topology, SIDE_CLIENT));
    struct reply reply;

    if (await_client(run, REPLY_READY, 0, &reply, err) < 0)
        return error_wrap(err, "no first packet");
    run->first_packet_ns = reply.arrived_ns - testbed->client_launch_ns;
    if (strcmp(reply.text, expected.text) != 0)
        return error_set(err, EPROTO,
                         "the traffic took another path: the server saw the client as %s, not %s",
                         reply.text, expected.text);
    return testbed_read_back(testbed, SIDE_CLIENT, err);
}

static uint64_t cpu_so_far_ns(struct run *run)
{
    uint64_t here_ns = 0, there_ns = 0;
    struct error err;

    if (!run->cpu_error.code &&
        (testbed_cpu_ns(run->testbed, &here_ns, &err) < 0 ||
         (run->remote && remote_testbed_cpu_ns(run->remote, &there_ns, &err) < 0)))
        run->cpu_error = err;
    return here_ns + there_ns;
}

/*
 * `parsed` is what the parser of the tool's output returned. A parser error is reported in
 * preference to the exit status, since it says more.
 */
static int check_tool_result(const char *tool, int parsed, const struct reply *end,
                             struct error *err)
{
    bool succeeded = strcmp(end->text, "exited with 0") == 0;

    if (parsed < 0)
        return error_wrap(err, "%s%s%s", tool, succeeded ? "" : " ", succeeded ? "" : end->text);
    return succeeded ? 0 : error_set(err, EIO, "%s %s", tool, end->text);
}

/* What the client's last command printed. The caller frees it. */
static char *take_client_output(struct run *run)
{
    AUTO_STRINGS struct strings lines =
        helper_take_output(&run->testbed->peers[SIDE_CLIENT].helper);

    return strings_join(&lines, "\n");
}

static int run_iperf(struct run *run, struct error *err)
{
    struct reply end;

    if (run->testbed->traffic.stress)
        error_format(&run->cpu_error, EOPNOTSUPP,
                     "it cannot be separated from the CPU time of stress-ng");
    if (await_client(run, REPLY_CLOCK, 0, &end, err) < 0)
        return error_wrap(err, "iperf3");
    uint64_t before_ns = cpu_so_far_ns(run);
    if (await_client(run, REPLY_CLOCK, run->testbed->traffic.seconds * NS_PER_S, &end, err) < 0)
        return error_wrap(err, "iperf3");
    run->cpu_ns = cpu_so_far_ns(run) - before_ns;
    if (await_client(run, REPLY_END, 0, &end, err) < 0)
        return error_wrap(err, "iperf3");

    AUTO_FREE char *output = take_client_output(run);
    return check_tool_result("iperf3", iperf_parse(output, &run->readings->iperf, err), &end, err);
}

static int run_sockperf(struct run *run, struct error *err)
{
    uint64_t work_ns = run->testbed->traffic.seconds * NS_PER_S + SOCKPERF_IDLE_NS;
    struct reply end;

    if (await_client(run, REPLY_END, work_ns, &end, err) < 0)
        return error_wrap(err, "sockperf");

    AUTO_FREE char *output = take_client_output(run);
    return check_tool_result("sockperf", sockperf_parse(output, &run->readings->sockperf, err),
                             &end, err);
}

/* A client often fails only because the server did, so report the server's error if it has one. */
static int prefer_server_error(struct run *run, struct error *err)
{
    struct error cause;

    if (err->code == ECANCELED || run->testbed->peers[SIDE_SERVER].helper.failed)
        return error_code(err);
    if ((run->remote ? remote_testbed_verify(run->remote, 0, run->path, &cause)
                     : testbed_check_server(run->testbed, SERVER_ERROR_WAIT_NS, &cause)) < 0)
        *err = cause;
    return error_code(err);
}

static int run_and_verify(struct run *run, struct error *err)
{
    const struct traffic *traffic = &run->testbed->traffic;

    if (await_first_packet(run, err) < 0 || (traffic->bandwidth && run_iperf(run, err) < 0) ||
        (traffic->latency && run_sockperf(run, err) < 0))
        return prefer_server_error(run, err);

    uint64_t bytes =
        1 + run->readings->iperf.bytes + run->readings->sockperf.messages * traffic->message_bytes;
    if (testbed_verify(run->testbed, bytes, run->path, err) < 0)
        return error_code(err);
    return run->remote ? remote_testbed_verify(run->remote, bytes, run->path, err) : 0;
}

/* Records a sample, and stores the latest round's link counters and CPUs in its series. */
static struct series *record_with_path(const struct run *run, enum network_metric metric,
                                       double value)
{
    const struct testbed *testbed = run->testbed;
    struct series *series =
        trial_record_with(testbed->trial, &network_metrics[metric], NULL, value);

    if (series) {
        json_set(series->extra, "path", json_object_get(run->path));
        json_set_text(series->extra, "server_cpus", testbed->peers[SIDE_SERVER].cpus);
        json_set_text(series->extra, "client_cpus", testbed->peers[SIDE_CLIENT].cpus);
    }
    return series;
}

static void record_bandwidth(const struct run *run)
{
    const struct iperf_report *iperf = &run->readings->iperf;
    struct trial *trial = run->testbed->trial;
    struct series *series = record_with_path(run, NET_BANDWIDTH, round(iperf->bits_per_second));

    if (series && iperf->congestion[0])
        json_set_text(series->extra, "congestion_control", iperf->congestion);
    if (iperf->retransmits < 0)
        trial_skip(trial, &network_metrics[NET_RETRANSMITS],
                   "its network stack does not report retransmits");
    else
        trial_record(trial, &network_metrics[NET_RETRANSMITS], iperf->retransmits);
    if (run->cpu_error.code)
        trial_skip(trial, &network_metrics[NET_CPU], run->cpu_error.message);
    else
        trial_record(trial, &network_metrics[NET_CPU],
                     round((double)run->cpu_ns * 1e9 / (double)iperf->bytes));
}

static void record(const struct run *run)
{
    const struct sockperf_report *sockperf = &run->readings->sockperf;
    const struct testbed *testbed = run->testbed;

    if (testbed->traffic.bandwidth)
        record_bandwidth(run);
    if (testbed->traffic.latency) {
        record_with_path(run, NET_LATENCY, sockperf->median_ns);
        trial_record(testbed->trial, &network_metrics[NET_P99], sockperf->p99_ns);
        trial_record(testbed->trial, &network_metrics[NET_P999], sockperf->p999_ns);
    }
    testbed_record(testbed);
    if (!testbed->links_added_later)
        record_with_path(run, NET_FIRST_PACKET, (double)run->first_packet_ns);
}

int network_trial(struct testbed *testbed, struct remote *remote, struct network_readings *readings,
                  struct error *err)
{
    AUTO_JSON json_object *path = json_object_new_array();
    struct run run = {testbed, remote, readings, .path = path};
    int r = remote ? remote_testbed_open(remote, testbed, err) : 0;

    if (r == 0)
        r = testbed_open(testbed, err);
    if (r == 0)
        r = run_and_verify(&run, err);
    if (r == 0)
        record(&run);
    testbed_close(testbed);
    if (remote)
        remote_testbed_close(remote);
    return r;
}
