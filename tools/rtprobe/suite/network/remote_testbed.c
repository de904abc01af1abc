/*
 * The requests of a --half run. In each trial the client machine asks the server machine to open a
 * testbed, report its CPU time, verify it and close it. A request names a target only by its
 * label, so the client cannot make the server run a program of the client's choice.
 */
#include <string.h>

#include "suite/network/network.h"
#include "util/quantity.h"

#define PROTOCOL 1

static json_object *new_request(const char *verb)
{
    json_object *request = json_object_new_object();

    json_set_int(request, "protocol", PROTOCOL);
    json_set_text(request, "do", verb);
    return request;
}

/* Sends `request` and frees it. The caller frees `*answer`, also after a failure. */
static int ask(struct remote *remote, json_object *request, json_object **answer, struct error *err)
{
    int r = remote_send(remote, request, err);

    json_object_put(request);
    if (r < 0 || remote_receive(remote, answer, err) < 0)
        return error_code(err);
    if (json_get_text(*answer, "error"))
        return error_set(err, json_get_bool(*answer, "unsupported") ? TESTBED_UNSUPPORTED : EIO,
                         "server half: %s", json_get_text(*answer, "error"));
    return 0;
}

int remote_testbed_open(struct remote *remote, const struct testbed *testbed, struct error *err)
{
    json_object *request = new_request("open");
    AUTO_JSON json_object *answer = NULL;
    AUTO_FREE char *pair =
        xasprintf("%s:%s", network_kind_names[testbed->topology.kinds[SIDE_SERVER]],
                  network_kind_names[testbed->topology.kinds[SIDE_CLIENT]]);

    json_set_text(request, "target", testbed->trial->arm->target->spec.label);
    json_set_text(request, "pair", pair);
    json_set_int(request, "round", testbed->trial->round);
    json_set_bool(request, "warmup", testbed->trial->warmup);
    json_set_bool(request, "bandwidth", testbed->traffic.bandwidth);
    json_set_bool(request, "latency", testbed->traffic.latency);
    json_set_bool(request, "stress", testbed->traffic.stress);
    json_set_bool(request, "tcp", testbed->traffic.latency_over_tcp);
    json_set_int(request, "seconds", (int64_t)testbed->traffic.seconds);
    json_set_int(request, "port", (int64_t)testbed->traffic.first_port);
    json_set_int(request, "mtu", testbed->topology.mtu);
    return ask(remote, request, &answer, err);
}

int remote_testbed_cpu_ns(struct remote *remote, uint64_t *cpu_ns, struct error *err)
{
    AUTO_JSON json_object *answer = NULL;

    if (ask(remote, new_request("cpu"), &answer, err) < 0)
        return error_code(err);
    *cpu_ns = (uint64_t)json_get_int(answer, "cpu_ns");
    return 0;
}

int remote_testbed_verify(struct remote *remote, uint64_t bytes, json_object *path,
                          struct error *err)
{
    json_object *request = new_request("verify");
    AUTO_JSON json_object *answer = NULL;

    json_set_int(request, "bytes", (int64_t)bytes);
    if (ask(remote, request, &answer, err) < 0)
        return error_code(err);

    json_object *hops = json_get(answer, "path", json_type_array);
    json_array_foreach (hops, hop)
        json_push(path, json_object_get(hop));
    return 0;
}

/* Ignores failure: the next request, or the other machine, reports a lost connection. */
static void notify(struct remote *remote, const char *verb)
{
    AUTO_JSON json_object *answer = NULL;
    struct error ignored;

    ask(remote, new_request(verb), &answer, &ignored);
}

void remote_testbed_close(struct remote *remote)
{
    notify(remote, "close");
}

void remote_finish(struct remote *remote)
{
    notify(remote, "finish");
}

struct server {
    struct session *session;
    const struct network_options *options;
    struct remote remote;
    struct arm arm;
    struct trial trial;
    struct testbed testbed;
    bool is_open, finished;
    uint32_t round;
};

static void close_testbed(struct server *server)
{
    testbed_close(&server->testbed);
    json_object_put(server->arm.params);
    server->arm = (struct arm){0};
    server->is_open = false;
}

static int find_target(struct server *server, const char *label, struct error *err)
{
    for (size_t i = 0; i < server->session->target_count; i++)
        if (strcmp(server->session->targets[i].spec.label, label) == 0)
            server->arm.target = &server->session->targets[i];
    if (!server->arm.target && strcmp(server->session->machine.spec.label, label) == 0)
        server->arm.target = session_control(server->session);
    if (!server->arm.target)
        return error_set(err, ENOENT, "it has no target \"%.100s\"; give both the same --runtime",
                         label);
    if (testbed_skip_reason(server->arm.target))
        return error_set(err, TESTBED_UNSUPPORTED, "%s", testbed_skip_reason(server->arm.target));
    return 0;
}

static bool is_within(int64_t number, int64_t least, int64_t most)
{
    return number >= least && number <= most;
}

static int open_testbed(struct server *server, json_object *request, struct error *err)
{
    const char *label = json_get_text(request, "target"), *pair = json_get_text(request, "pair");
    int64_t seconds = json_get_int(request, "seconds"), port = json_get_int(request, "port");
    int64_t round = json_get_int(request, "round");
    const struct network_options *options = server->options;
    struct testbed *testbed = &server->testbed;

    close_testbed(server);
    if (!label || !pair || !is_within(seconds, 1, 600) || !is_within(port, 1024, 65533) ||
        !is_within(round, json_get_bool(request, "warmup") ? 0 : server->round, UINT32_MAX))
        return error_set(err, EPROTO, "the request is malformed");
    if (json_get_int(request, "mtu") != (int64_t)options->mtu)
        return error_set(err, EINVAL, "its MTU differs; give both the same --mtu");
    if (json_get_bool(request, "stress") && !options->stress)
        return error_set(err, EINVAL, "it was started without --stress");

    server->trial = (struct trial){&server->session->recorder, &server->arm, round,
                                   json_get_bool(request, "warmup")};
    server->round = server->trial.warmup ? server->round : round;
    *testbed = (struct testbed){
        &server->trial,
        {json_get_bool(request, "bandwidth"), json_get_bool(request, "latency"),
         json_get_bool(request, "stress"), json_get_bool(request, "tcp"), seconds,
         .first_port = port},
        {.mtu = options->mtu, .interface = options->interface, .local_side = SIDE_SERVER},
    };
    if (network_parse_pair(pair, testbed->topology.kinds, err) < 0 ||
        topology_parse_underlay(options->subnet, &testbed->topology.underlay, err) < 0 ||
        find_target(server, label, err) < 0)
        return error_code(err);
    server->arm.params = network_params(testbed->topology.kinds, testbed->traffic.stress);
    server->remote.timeout_ns =
        options->wait_ns + 4 * server->session->settings.timeout_ns + seconds * NS_PER_S;
    if (testbed_open(testbed, err) < 0)
        return error_code(err);
    server->is_open = true;
    testbed_record(testbed);
    return 0;
}

static int handle_request(struct server *server, json_object *request, json_object *answer,
                          struct error *err)
{
    const char *verb = json_get_text(request, "do");
    uint64_t cpu_ns;

    if (!verb || json_get_int(request, "protocol") != PROTOCOL)
        return error_set(err, EPROTO, "the two machines run different versions of rtprobe");
    if (strcmp(verb, "open") == 0)
        return open_testbed(server, request, err);
    if (strcmp(verb, "verify") == 0 && server->is_open)
        return testbed_verify(&server->testbed, (uint64_t)json_get_int(request, "bytes"),
                              json_ensure_array(answer, "path"), err);
    if (strcmp(verb, "cpu") == 0 && server->is_open) {
        struct error why_not;

        /*
         * On this error the client just skips the CPU metric, so the request itself does not fail.
         */
        if (testbed_cpu_ns(&server->testbed, &cpu_ns, &why_not) < 0)
            json_set_text(answer, "error", why_not.message);
        else
            json_set_int(answer, "cpu_ns", (int64_t)cpu_ns);
        return 0;
    }
    server->finished = strcmp(verb, "finish") == 0;
    if (!server->finished && strcmp(verb, "close") != 0)
        return error_set(err, EPROTO, "the request is unknown or out of order");
    close_testbed(server);
    return 0;
}

static int serve_request(struct server *server, struct error *err)
{
    AUTO_JSON json_object *request = NULL;
    AUTO_JSON json_object *answer = json_object_new_object();

    if (remote_receive(&server->remote, &request, err) < 0)
        return error_code(err);

    int r = handle_request(server, request, answer, err);
    if (r == -ECANCELED)
        return r;
    if (r < 0) {
        json_set_text(answer, "error", err->message);
        json_set_bool(answer, "unsupported", r == -TESTBED_UNSUPPORTED);
    }
    if (r < 0 && r != -TESTBED_UNSUPPORTED)
        recorder_report(&server->session->recorder, server->arm.target, server->arm.params, err);
    return remote_send(&server->remote, answer, err);
}

int network_serve(struct session *session, const struct network_options *options, struct error *err)
{
    struct server server = {session, options};
    int r = remote_open(&server.remote, SIDE_SERVER, session, options, err);

    while (r == 0 && !server.finished)
        r = serve_request(&server, err);
    close_testbed(&server);
    remote_close(&server.remote);
    return r;
}
