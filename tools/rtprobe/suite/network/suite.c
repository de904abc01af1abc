/* Bandwidth and latency between two containers, on each kind of network. */
#include "suite/network/network.h"

#include <string.h>

#include "host/net/nat.h"
#include "host/rootfs.h"
#include "stats/stats.h"
#include "suite/network/keys.h"
#include "util/quantity.h"
#include "util/text.h"

#define FIELD(name) offsetof(struct network_options, name)

static const struct option_def network_option_defs[] = {
    {"pair", OPTION_WORDS, FIELD(pairs), "SERVER:CLIENT",
     "The networks of server and client, each bridge, host, macvlan or overlay. A single name "
     "applies to both. Repeatable",
     "bridge:bridge,host:bridge,macvlan:macvlan,overlay:overlay"},
    {"stress", OPTION_FLAG, FIELD(stress), NULL,
     "Repeat each pair with stress-ng in the server's container, and show the loss"},
    {"duration", OPTION_DURATION, FIELD(duration_ns), "TIME",
     "How long iperf3 and sockperf each run, in whole seconds", "1s", .min = 1e9, .max = 600e9,
     .scales = true},
    {"message-size", OPTION_SIZE, FIELD(message_bytes), "SIZE", "Size of sockperf's messages", "14",
     .min = 14, .max = 65000},
    {"tcp-latency", OPTION_FLAG, FIELD(latency_over_tcp), NULL, "Have sockperf use TCP, not UDP"},
    {"port", OPTION_COUNT, FIELD(port), "PORT", "The first of the server's three ports", "5200",
     .min = 1024, .max = 65533},
    {"mtu", OPTION_COUNT, FIELD(mtu), "BYTES", "MTU of the underlay; the overlay's is 50 less",
     "1500", .min = 1330, .max = 9216},
    {"subnet", OPTION_TEXT, FIELD(subnet), "CIDR", "The underlay's addresses, a /24",
     UNDERLAY_DEFAULT},
    {"half", OPTION_TEXT, FIELD(half), "SIDE",
     "Run only the server or the client; another machine runs the other", .choices = side_names},
    {"interface", OPTION_TEXT, FIELD(interface), "LINK",
     "With --half: the Ethernet link that leads to the other machine"},
    {"wait", OPTION_DURATION, FIELD(wait_ns), "TIME",
     "With --half: how long to wait for the other machine", "300s", .min = 1e6, .max = 86400e9},
    {0},
};

const struct metric network_metrics[] = {
    [NET_BANDWIDTH] = {NETWORK_BANDWIDTH, "bit/s", BETTER_HIGHER,
                       "One TCP stream from client to server, as received (iperf3)"},
    [NET_RETRANSMITS] = {"network.bandwidth.retransmits", "", BETTER_LOWER,
                         "Segments of that stream that were sent again"},
    [NET_CPU] = {"network.bandwidth.cpu", "ns", BETTER_LOWER,
                 "CPU time of both containers for each gigabyte of that stream"},
    [NET_BANDWIDTH_SLOWDOWN] = {NETWORK_BANDWIDTH_SLOWDOWN, "", BETTER_LOWER,
                                "Bandwidth without stress divided by bandwidth with it"},
    [NET_LATENCY] = {"network.latency", "ns", BETTER_LOWER,
                     "Median of half a round trip (sockperf)"},
    [NET_P99] = {"network.latency.p99", "ns", BETTER_LOWER, "99th percentile of half a round trip"},
    [NET_P999] = {"network.latency.p999", "ns", BETTER_LOWER,
                  "99.9th percentile of half a round trip"},
    [NET_LATENCY_SLOWDOWN] = {"network.latency.slowdown", "", BETTER_LOWER,
                              "Median latency with stress divided by that without it"},
    [NET_SETUP] = {NETWORK_SETUP, "ns", BETTER_LOWER,
                   "Building both hosts and their networks, NAT rules included"},
    [NET_SETUP_LINKS] = {"network.setup.links", "ns", BETTER_LOWER,
                         "Building both hosts and their networks, without the NAT rules"},
    [NET_FIRST_PACKET] = {"network.first_packet", "ns", BETTER_LOWER,
                          "From creating the client's container to the server's first answer"},
    {0},
};

static int parse_kind(const char *text, size_t length, enum network_kind *kind, struct error *err)
{
    AUTO_FREE char *name = xstrndup(text, length);
    AUTO_STRINGS struct strings names = {0};

    for (*kind = 0; *kind < NETWORK_KIND_COUNT; (*kind)++)
        if (strcmp(name, network_kind_names[*kind]) == 0)
            return 0;
    strings_add_all(&names, network_kind_names);
    return text_unknown("network", name, &names, err);
}

int network_parse_pair(const char *text, enum network_kind kinds[SIDE_COUNT], struct error *err)
{
    size_t length = strcspn(text, ":");
    const char *client = text[length] ? text + length + 1 : text;

    if (parse_kind(text, length, &kinds[SIDE_SERVER], err) < 0)
        return error_code(err);
    return parse_kind(client, strlen(client), &kinds[SIDE_CLIENT], err);
}

json_object *network_params(const enum network_kind kinds[SIDE_COUNT], bool stress)
{
    json_object *params = json_object_new_object();

    for (enum side side = 0; side < SIDE_COUNT; side++)
        json_set_text(params, side_names[side], network_kind_names[kinds[side]]);
    json_set_bool(params, NETWORK_PARAM_STRESS, stress);
    return params;
}

static int check(const struct run_settings *run, const void *values, struct error *err)
{
    const struct network_options *options = values;
    bool seen[NETWORK_KIND_COUNT][NETWORK_KIND_COUNT] = {{false}};
    enum network_kind kinds[SIDE_COUNT];
    uint32_t underlay;

    (void)run;
    for (size_t i = 0; i < options->pairs.count; i++) {
        const char *pair = options->pairs.items[i];

        if (network_parse_pair(pair, kinds, err) < 0)
            return error_wrap(err, "--pair %.100s", pair);
        if (seen[kinds[SIDE_SERVER]][kinds[SIDE_CLIENT]])
            return error_set(err, EINVAL, "--pair %s is given twice", pair);
        seen[kinds[SIDE_SERVER]][kinds[SIDE_CLIENT]] = true;
    }
    if (options->duration_ns % NS_PER_S)
        return error_set(err, EINVAL, "--duration: iperf3 and sockperf take whole seconds");
    if (!options->half != !options->interface)
        return error_set(err, EINVAL, "--half and --interface go together");
    if (topology_parse_underlay(options->subnet, &underlay, err) < 0)
        return error_wrap(err, "--subnet");
    return 0;
}

static bool wants_any(const struct recorder *recorder, enum network_metric first,
                      enum network_metric last)
{
    for (enum network_metric metric = first; metric <= last; metric++)
        if (recorder_wants(recorder, network_metrics[metric].name))
            return true;
    return false;
}

static bool is_server_half(const struct network_options *options)
{
    return options->half && strcmp(options->half, side_names[SIDE_SERVER]) == 0;
}

/* With --half server both tools are needed, because the client decides which ones run. */
static struct traffic traffic_of(const struct recorder *recorder,
                                 const struct network_options *options)
{
    return (struct traffic){
        .bandwidth =
            is_server_half(options) || wants_any(recorder, NET_BANDWIDTH, NET_BANDWIDTH_SLOWDOWN),
        .latency =
            is_server_half(options) || wants_any(recorder, NET_LATENCY, NET_LATENCY_SLOWDOWN),
        .latency_over_tcp = options->latency_over_tcp,
        .seconds = options->duration_ns / NS_PER_S,
        .message_bytes = options->message_bytes,
        .first_port = options->port,
    };
}

static int prepare(struct session *session, const void *values, struct error *err)
{
    const struct network_options *options = values;
    const struct traffic traffic = traffic_of(&session->recorder, options);
    const char *rootfs = session->workspace.rootfs;
    bool stresses = options->stress && (!options->half || is_server_half(options));
    AUTO_NETNS struct netns probe = {0}; /* created only to fail early without root */

    for (size_t i = 0; i < options->pairs.count; i++)
        if (strstr(options->pairs.items[i], "bridge") && nat_check_tool(err) < 0)
            return error_code(err);
    if (netns_create(&probe, err) < 0 || rootfs_add_helper(rootfs, "netpeer", err) < 0 ||
        (traffic.bandwidth && rootfs_add_program(rootfs, "iperf3", "iperf3", err) < 0) ||
        (traffic.latency && rootfs_add_program(rootfs, "sockperf", "sockperf", err) < 0) ||
        (stresses && rootfs_add_program(rootfs, "stress-ng", "stress-ng", err) < 0))
        return error_code(err);
    return 0;
}

/*
 * One target with one choice of server and client network. Its trials with and without stress share
 * this.
 */
struct combination {
    struct target *target;
    enum network_kind kinds[SIDE_COUNT];
    struct {
        uint32_t round;
        bool valid;
        struct network_readings readings;
    } latest[2]; /* [0] without stress, [1] with it */
};

struct measure_context {
    const struct network_options *options;
    struct remote *remote;
};

static void record_slowdown(struct trial *trial, const struct traffic *traffic,
                            const struct combination *combination)
{
    const struct network_readings *unstressed = &combination->latest[false].readings;
    const struct network_readings *stressed = &combination->latest[true].readings;
    /* Always recorded under stress=true, whichever of the two trials ran last. */
    AUTO_JSON json_object *params = network_params(combination->kinds, true);

    if (traffic->bandwidth)
        trial_record_with(trial, &network_metrics[NET_BANDWIDTH_SLOWDOWN], params,
                          unstressed->iperf.bits_per_second / stressed->iperf.bits_per_second);
    if (traffic->latency)
        trial_record_with(trial, &network_metrics[NET_LATENCY_SLOWDOWN], params,
                          stressed->sockperf.median_ns / unstressed->sockperf.median_ns);
}

/* Records a skip, or a failure if `skip_reason` is NULL. */
static void record_no_sample(struct trial *trial, const char *skip_reason)
{
    static const enum network_metric headlines[] = {NET_BANDWIDTH, NET_LATENCY, NET_FIRST_PACKET};

    for (size_t i = 0; i < ARRAY_SIZE(headlines); i++) {
        if (skip_reason)
            trial_skip(trial, &network_metrics[headlines[i]], skip_reason);
        else
            trial_count_failure(trial, &network_metrics[headlines[i]]);
    }
    trial->arm->dropped |= skip_reason != NULL;
}

static int measure(struct trial *trial, void *data, struct error *err)
{
    const struct measure_context *context = data;
    const struct network_options *options = context->options;
    struct combination *combination = trial->arm->data;
    bool stress = json_get_bool(trial->arm->params, NETWORK_PARAM_STRESS);
    struct network_readings readings = {0};
    struct testbed testbed = {
        trial,
        traffic_of(trial->recorder, options),
        {{combination->kinds[SIDE_SERVER], combination->kinds[SIDE_CLIENT]},
         .mtu = options->mtu,
         .interface = options->interface,
         .local_side = SIDE_CLIENT},
    };

    if (testbed_skip_reason(combination->target)) {
        record_no_sample(trial, testbed_skip_reason(combination->target));
        return 0;
    }
    if (testbed.traffic.latency && combination->target->known->no_latency_why) {
        trial_skip(trial, &network_metrics[NET_LATENCY],
                   combination->target->known->no_latency_why);
        testbed.traffic.latency = false;
    }
    testbed.traffic.stress = stress;
    if (topology_parse_underlay(options->subnet, &testbed.topology.underlay, err) < 0)
        return error_code(err);
    int r = network_trial(&testbed, context->remote, &readings, err);
    if (r == -TESTBED_UNSUPPORTED) {
        record_no_sample(trial, err->message);
        return 0;
    }
    if (r < 0 && r != -ECANCELED)
        record_no_sample(trial, NULL);
    if (r < 0 || trial->warmup)
        return r;

    combination->latest[stress].round = trial->round;
    combination->latest[stress].valid = true;
    combination->latest[stress].readings = readings;
    if (combination->latest[!stress].valid && combination->latest[!stress].round == trial->round)
        record_slowdown(trial, &testbed.traffic, combination);
    return 0;
}

/* Otherwise the repeated round would compute its slowdown from a discarded trial. */
static void discard_round(struct arm *arm, __attribute__((unused)) uint32_t round)
{
    struct combination *combination = arm->data;

    combination->latest[false].valid = combination->latest[true].valid = false;
}

/* Adds a note that gives the slowdown as the percentage of bandwidth lost. */
static void note_loss(struct session *session, const struct combination *combination)
{
    AUTO_JSON json_object *params = network_params(combination->kinds, true);
    const struct series_key key = {network_metrics[NET_BANDWIDTH_SLOWDOWN].name,
                                   combination->target->spec.label, session->recorder.host, params};
    const struct series *series = result_find(session->recorder.result, &key);

    if (!series || !series->count)
        return;
    double kept = 1 / series_summarise(series).median;
    AUTO_FREE char *text =
        xasprintf("under stress, bandwidth %s by %.0f%% in the median round",
                  kept <= 1 ? "fell" : "rose", 100 * (kept <= 1 ? 1 - kept : kept - 1));
    result_note(session->recorder.result, &key, text);
}

static int run_rounds(struct session *session, struct measure_context *context, struct error *err)
{
    const struct network_options *options = context->options;
    struct target *control = session_control(session);
    size_t target_count = session->target_count + (control == &session->machine);
    size_t count = options->pairs.count * target_count;
    AUTO_FREE struct combination *combinations = xcalloc(count, sizeof(*combinations));
    struct rounds rounds = {"network",
                            measure,
                            context,
                            .discard = discard_round,
                            .warmup = 0,
                            .budget_ns = 60 * NS_PER_S,
                            .min_runs = STATS_MIN_ROUNDS,
                            .max_runs = STATS_MIN_ROUNDS};

    for (size_t i = 0; i < count; i++) {
        size_t index = i % target_count;

        combinations[i].target = index < session->target_count ? &session->targets[index] : control;
        if (network_parse_pair(options->pairs.items[i / target_count], combinations[i].kinds, err) <
            0)
            return error_code(err);
    }
    for (int stress = 0; stress <= options->stress; stress++)
        for (size_t i = 0; i < count; i++)
            rounds_add_arm(&rounds, combinations[i].target,
                           network_params(combinations[i].kinds, stress), &combinations[i]);

    int r = session_run_rounds(session, &rounds, err);
    for (size_t i = 0; i < count; i++)
        note_loss(session, &combinations[i]);
    return r;
}

static int run(struct session *session, const void *values, struct error *err)
{
    const struct network_options *options = values;
    struct remote remote = {.fd = -1};
    struct measure_context context = {options, options->half ? &remote : NULL};

    if (is_server_half(options))
        return network_serve(session, options, err);

    int r = context.remote ? remote_open(&remote, SIDE_CLIENT, session, options, err) : 0;
    if (r == 0)
        r = run_rounds(session, &context, err);
    if (r == 0 && context.remote)
        remote_finish(&remote);
    remote_close(&remote);
    return r;
}

static uint64_t round_estimate_ns(const void *values)
{
    const struct network_options *options = values;

    return options->pairs.count * (1 + options->stress) * (2 * options->duration_ns + 3 * NS_PER_S);
}

const struct suite network_suite = {
    .name = "network",
    .summary = "Bandwidth and latency on bridge, host, macvlan and overlay networks",
    .options = network_option_defs,
    .options_size = sizeof(struct network_options),
    .metrics = network_metrics,
    .check = check,
    .round_estimate_ns = round_estimate_ns,
    .prepare = prepare,
    .run = run,
};
