#include <math.h>
#include <string.h>

#include "suite/network/network.h"
#include "util/quantity.h"

#define SOCKPERF_IDLE_NS (3 * NS_PER_S) /* it sleeps between connecting and sending */
#define LAST_WORDS_NS NS_PER_S

struct run {
    struct stage *stage;
    struct remote *remote;
    struct network_readings *readings;
    uint64_t first_packet_ns, cpu_ns;
    struct error no_cpu_why; /* `code` is 0 if it could be measured */
    json_object *path;
};

static int await_client(struct run *run, enum reply_kind kind, uint64_t work_ns,
                        struct reply *reply, struct error *err)
{
    struct peer *peers = run->stage->peers;

    return helper_await(
        &peers[SIDE_CLIENT].helper, kind, run->remote ? NULL : &peers[SIDE_SERVER].helper,
        work_ns + trial_session(run->stage->trial)->settings.timeout_ns, reply, err);
}

static int await_greeting(struct run *run, struct error *err)
{
    const struct stage *stage = run->stage;
    struct address_text expected =
        address_format(topology_outer_address(&stage->topology, SIDE_CLIENT));
    struct reply greeting;

    if (await_client(run, REPLY_READY, 0, &greeting, err) < 0)
        return error_wrap(err, "no first packet");
    run->first_packet_ns = greeting.arrived_ns - stage->client_launch_ns;
    if (strcmp(greeting.text, expected.text) != 0)
        return error_set(err, EPROTO,
                         "the traffic took another path: the server saw the client as %s, not %s",
                         greeting.text, expected.text);
    return 0;
}

static uint64_t cpu_so_far_ns(struct run *run)
{
    uint64_t here_ns = 0, there_ns = 0;
    struct error err;

    if (!run->no_cpu_why.code &&
        (stage_cpu_ns(run->stage, &here_ns, &err) < 0 ||
         (run->remote && remote_stage_cpu_ns(run->remote, &there_ns, &err) < 0)))
        run->no_cpu_why = err;
    return here_ns + there_ns;
}

/* Its own complaint, if it has one, says more than its exit status. */
static int judge_tool(const char *tool, int parsed, const struct reply *end, struct error *err)
{
    bool succeeded = strcmp(end->text, "exited with 0") == 0;

    if (parsed < 0)
        return error_wrap(err, "%s%s%s", tool, succeeded ? "" : " ", succeeded ? "" : end->text);
    return succeeded ? 0 : error_set(err, EIO, "%s %s", tool, end->text);
}

/* What the client's last command printed. The caller frees it. */
static char *take_client_output(struct run *run)
{
    AUTO_STRINGS struct strings lines = helper_take_output(&run->stage->peers[SIDE_CLIENT].helper);

    return strings_join(&lines, "\n");
}

static int run_iperf(struct run *run, struct error *err)
{
    struct reply end;

    if (run->stage->traffic.stress)
        error_format(&run->no_cpu_why, EOPNOTSUPP, "it cannot be told from that of stress-ng");
    if (await_client(run, REPLY_CLOCK, 0, &end, err) < 0)
        return error_wrap(err, "iperf3");
    uint64_t before_ns = cpu_so_far_ns(run);
    if (await_client(run, REPLY_CLOCK, run->stage->traffic.seconds * NS_PER_S, &end, err) < 0)
        return error_wrap(err, "iperf3");
    run->cpu_ns = cpu_so_far_ns(run) - before_ns;
    if (await_client(run, REPLY_END, 0, &end, err) < 0)
        return error_wrap(err, "iperf3");

    AUTO_FREE char *output = take_client_output(run);
    return judge_tool("iperf3", iperf_parse(output, &run->readings->iperf, err), &end, err);
}

static int run_sockperf(struct run *run, struct error *err)
{
    uint64_t work_ns = run->stage->traffic.seconds * NS_PER_S + SOCKPERF_IDLE_NS;
    struct reply end;

    if (await_client(run, REPLY_END, work_ns, &end, err) < 0)
        return error_wrap(err, "sockperf");

    AUTO_FREE char *output = take_client_output(run);
    return judge_tool("sockperf", sockperf_parse(output, &run->readings->sockperf, err), &end, err);
}

/* A client's failure is often only the echo of the server's. */
static int blame(struct run *run, struct error *err)
{
    struct error cause;

    if (err->code == ECANCELED || run->stage->peers[SIDE_SERVER].helper.failed)
        return error_code(err);
    if ((run->remote ? remote_stage_verify(run->remote, 0, run->path, &cause)
                     : stage_check_server(run->stage, LAST_WORDS_NS, &cause)) < 0)
        *err = cause;
    return error_code(err);
}

static int exchange(struct run *run, struct error *err)
{
    const struct traffic *traffic = &run->stage->traffic;

    if (await_greeting(run, err) < 0 || (traffic->bandwidth && run_iperf(run, err) < 0) ||
        (traffic->latency && run_sockperf(run, err) < 0))
        return blame(run, err);

    uint64_t bytes =
        1 + run->readings->iperf.bytes + run->readings->sockperf.messages * traffic->message_bytes;
    if (stage_verify(run->stage, bytes, run->path, err) < 0)
        return error_code(err);
    return run->remote ? remote_stage_verify(run->remote, bytes, run->path, err) : 0;
}

/* Keeps the latest round's evidence beside the samples. */
static struct series *record_with_path(const struct run *run, enum network_metric metric,
                                       double value)
{
    const struct stage *stage = run->stage;
    struct series *series = trial_record_with(stage->trial, &network_metrics[metric], NULL, value);

    if (series) {
        json_set(series->extra, "path", json_object_get(run->path));
        json_set_text(series->extra, "server_cpus", stage->peers[SIDE_SERVER].cpus);
        json_set_text(series->extra, "client_cpus", stage->peers[SIDE_CLIENT].cpus);
    }
    return series;
}

static void record_bandwidth(const struct run *run)
{
    const struct iperf_report *iperf = &run->readings->iperf;
    struct trial *trial = run->stage->trial;
    struct series *series = record_with_path(run, NET_BANDWIDTH, round(iperf->bits_per_second));

    if (series && iperf->congestion[0])
        json_set_text(series->extra, "congestion_control", iperf->congestion);
    if (iperf->retransmits < 0)
        trial_skip(trial, &network_metrics[NET_RETRANSMITS],
                   "its network stack does not report retransmits");
    else
        trial_record(trial, &network_metrics[NET_RETRANSMITS], iperf->retransmits);
    if (run->no_cpu_why.code)
        trial_skip(trial, &network_metrics[NET_CPU], run->no_cpu_why.message);
    else
        trial_record(trial, &network_metrics[NET_CPU],
                     round((double)run->cpu_ns * 1e9 / (double)iperf->bytes));
}

static void record(const struct run *run)
{
    const struct sockperf_report *sockperf = &run->readings->sockperf;
    const struct stage *stage = run->stage;

    if (stage->traffic.bandwidth)
        record_bandwidth(run);
    if (stage->traffic.latency) {
        record_with_path(run, NET_LATENCY, sockperf->median_ns);
        trial_record(stage->trial, &network_metrics[NET_P99], sockperf->p99_ns);
        trial_record(stage->trial, &network_metrics[NET_P999], sockperf->p999_ns);
    }
    stage_record(stage);
    if (!stage->plugged_in)
        record_with_path(run, NET_FIRST_PACKET, (double)run->first_packet_ns);
}

int network_trial(struct stage *stage, struct remote *remote, struct network_readings *readings,
                  struct error *err)
{
    AUTO_JSON json_object *path = json_object_new_array();
    struct run run = {stage, remote, readings, .path = path};
    int r = remote ? remote_stage_open(remote, stage, err) : 0;

    if (r == 0)
        r = stage_open(stage, err);
    if (r == 0)
        r = exchange(&run, err);
    if (r == 0)
        record(&run);
    stage_close(stage);
    if (remote)
        remote_stage_close(remote);
    return r;
}
