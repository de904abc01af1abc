/* Sets up, verifies and tears down this machine's network and containers for one trial. */
#include <inttypes.h>
#include <sys/stat.h>

#include "driver/readback.h"
#include "driver/usage.h"
#include "host/machine.h"
#include "host/net/route.h"
#include "host/rootfs.h"
#include "suite/network/network.h"
#include "util/cpus.h"
#include "util/quantity.h"
#include "util/stop.h"

/*
 * A pause before each trial. The kernel destroys the previous trial's namespaces in the background,
 * and meanwhile holds a lock that would slow down our set-up.
 */
#define SETTLE_NS (100 * NS_PER_MS)

static struct container_spec peer_spec(void)
{
    /* iperf3 maps its buffer from a file in TMPDIR. /dev/shm is a tmpfs on every target. */
    static const char *const environment[] = {"TMPDIR=/dev/shm", NULL};

    return (struct container_spec){.env = environment, .cwd = ROOTFS_BIN};
}

const char *testbed_skip_reason(const struct target *target)
{
    struct container_spec spec = peer_spec();

    if (target->guest_kernel && !(target->abilities & CAN_JOIN_NETNS))
        return "with these settings it cannot join a network namespace, and its guest kernel would "
               "not see links that are added later";
    if (!(target->abilities & (CAN_JOIN_NETNS | CAN_BE_PLUGGED_IN)))
        return "it can neither join a network namespace nor start with an empty one";
    return target_cannot_run(target, &spec);
}

static void cpus_of(const struct testbed *testbed, enum side side, cpu_set_t *cpus)
{
    cpu_set_t halves[SIDE_COUNT];

    *cpus = trial_session(testbed->trial)->settings.cpus;
    if (!testbed->topology.interface && cpus_split(cpus, MACHINE_CPU_DIR, halves))
        *cpus = halves[side];
}

int testbed_read_back(const struct testbed *testbed, enum side side, struct error *err)
{
    if (readback_check(testbed->peers[side].helper.container, NULL, err) < 0)
        return error_wrap(err, "%s", side_names[side]);
    return 0;
}

static int start_peer(struct testbed *testbed, enum side side, struct error *err)
{
    uint64_t timeout_ns = trial_session(testbed->trial)->settings.timeout_ns;
    struct container_spec spec = peer_spec();
    struct peer *peer = &testbed->peers[side];
    cpu_set_t cpus;

    cpus_of(testbed, side, &cpus);
    *peer = (struct peer){{.name = side_names[side], .exit_grace_ns = NS_PER_S},
                          .cpus = cpus_format(&cpus)};
    if (side == SIDE_SERVER)
        traffic_server_argv(&testbed->traffic, CPU_COUNT(&cpus),
                            2 * testbed->traffic.seconds + 4 * (timeout_ns / NS_PER_S) + 10,
                            &peer->argv);
    else
        traffic_client_argv(&testbed->traffic,
                            topology_outer_address(&testbed->topology, SIDE_SERVER), &peer->argv);
    spec.argv = strings_argv(&peer->argv);
    spec.limits.cpus = peer->cpus;
    if (!testbed->links_added_later) {
        spec.netns_path = topology_netns(&testbed->topology, side)->path;
        spec.netns_routes = testbed->topology.kinds[side] == NETWORK_HOST &&
                            topology_is_gateway(&testbed->topology, side);
    }

    if (container_new(testbed->trial->arm->target, &spec, &peer->helper.container, err) < 0) {
        if (err->code == EOPNOTSUPP)
            err->code = TESTBED_UNSUPPORTED;
        return error_wrap(err, "%s", side_names[side]);
    }
    testbed->client_launch_ns = nsi_clock_now_ns();
    if (container_launch(peer->helper.container, err) < 0)
        return error_wrap(err, "%s", side_names[side]);
    if (side == SIDE_CLIENT)
        return 0;
    if (helper_await(&peer->helper, REPLY_READY, NULL, timeout_ns, &(struct reply){0}, err) < 0)
        return error_code(err);
    return testbed_read_back(testbed, side, err);
}

static int start_peers(struct testbed *testbed, struct error *err)
{
    for (enum side side = 0; side < SIDE_COUNT; side++)
        if (topology_has(&testbed->topology, side) && start_peer(testbed, side, err) < 0)
            return error_code(err);
    return 0;
}

static bool is_our_netns(const struct netns *netns)
{
    struct stat ours, theirs;

    return stat(NETNS_OURS, &ours) < 0 || fstat(netns->fd, &theirs) < 0 ||
           ours.st_ino == theirs.st_ino;
}

/* Opens the network namespace that an engine created. Fails if it has more than loopback. */
static int adopt_netns(const struct container *container, struct netns *netns, struct error *err)
{
    AUTO_FREE char *path = xasprintf("/proc/%d/ns/net", container->pid);
    struct subnets used = {0};

    if (container->pid <= 0)
        return error_set(err, TESTBED_UNSUPPORTED,
                         "it cannot join a network namespace, and its own cannot be found");
    int r = netns_open(netns, path, err) < 0 ? error_code(err) : subnets_in_use(netns, &used, err);
    bool taken = r == 0 && is_our_netns(netns);
    for (size_t i = 0; i < used.count; i++)
        taken |= used.items[i].address >> 24 != 127;
    free(used.items);
    if (r < 0 || taken)
        netns_close(netns);
    return taken ? error_set(err, TESTBED_UNSUPPORTED,
                             "it cannot join a network namespace, and its own is not empty")
                 : r;
}

static int build_network(struct testbed *testbed, struct error *err)
{
    uint64_t begin_ns = nsi_clock_now_ns();

    if (topology_build_links(&testbed->topology, err) < 0)
        return error_code(err);
    testbed->links_ns = nsi_clock_now_ns() - begin_ns;
    if (topology_build_nat(&testbed->topology, err) < 0)
        return error_code(err);
    testbed->setup_ns = nsi_clock_now_ns() - begin_ns;
    return 0;
}

int testbed_open(struct testbed *testbed, struct error *err)
{
    testbed->topology.first_port = testbed->traffic.first_port;
    testbed->topology.port_count = PORT_COUNT;
    testbed->links_added_later = !(testbed->trial->arm->target->abilities & CAN_JOIN_NETNS);
    if (sleep_for(SETTLE_NS) < 0)
        return error_set(err, ECANCELED, "interrupted");
    if (!testbed->links_added_later)
        return build_network(testbed, err) < 0 ? error_code(err) : start_peers(testbed, err);

    if (start_peers(testbed, err) < 0)
        return error_code(err);
    for (enum side side = 0; side < SIDE_COUNT; side++)
        if (testbed->peers[side].helper.container &&
            adopt_netns(testbed->peers[side].helper.container,
                        topology_netns(&testbed->topology, side), err) < 0)
            return error_code(err);
    return build_network(testbed, err);
}

static void peer_close(struct peer *peer)
{
    container_free(peer->helper.container);
    helper_clear(&peer->helper);
    strings_clear(&peer->argv);
    free(peer->cpus);
    *peer = (struct peer){0};
}

void testbed_close(struct testbed *testbed)
{
    peer_close(&testbed->peers[SIDE_CLIENT]);
    peer_close(&testbed->peers[SIDE_SERVER]);
    topology_close(&testbed->topology);
}

int testbed_check_server(struct testbed *testbed, uint64_t wait_ns, struct error *err)
{
    struct helper *server = &testbed->peers[SIDE_SERVER].helper;

    /* A server never sends REPLY_END, so this wait ends with a failure or at the timeout. */
    int r = helper_await(server, REPLY_END, NULL, wait_ns, &(struct reply){0}, err);
    return r == -ETIMEDOUT ? 0 : r;
}

int testbed_cpu_ns(const struct testbed *testbed, uint64_t *cpu_ns, struct error *err)
{
    uint64_t sum_ns = 0, one_ns;

    for (enum side side = 0; side < SIDE_COUNT; side++) {
        const struct container *container = testbed->peers[side].helper.container;

        if (!container)
            continue;
        if (usage_billed(container, COUNTER_CPU, &one_ns, err) < 0)
            return error_code(err);
        sum_ns += one_ns;
    }
    *cpu_ns = sum_ns;
    return 0;
}

static int verify_side(struct testbed *testbed, enum side side, uint64_t bytes, json_object *path,
                       struct error *err)
{
    struct hop hops[MAX_HOPS_PER_SIDE];
    size_t count;

    if (topology_read_path(&testbed->topology, side, hops, &count, err) < 0)
        return error_code(err);
    for (size_t i = 0; i < count; i++) {
        const struct hop *hop = &hops[side == SIDE_CLIENT ? i : count - 1 - i];

        if (hop->bytes < bytes)
            return error_set(err, EPROTO,
                             "the traffic took another path: %s carried %" PRIu64 " of %" PRIu64
                             " bytes",
                             hop->name, hop->bytes, bytes);
        json_object *entry = json_push(path, json_object_new_object());
        json_set_text(entry, "link", hop->name);
        json_set_int(entry, "bytes", (int64_t)hop->bytes);
    }
    return 0;
}

int testbed_verify(struct testbed *testbed, uint64_t bytes, json_object *path, struct error *err)
{
    if (testbed->peers[SIDE_CLIENT].helper.container &&
        verify_side(testbed, SIDE_CLIENT, bytes, path, err) < 0)
        return error_code(err);
    if (!testbed->peers[SIDE_SERVER].helper.container)
        return 0;
    if (testbed_check_server(testbed, 0, err) < 0)
        return error_code(err);
    return verify_side(testbed, SIDE_SERVER, bytes, path, err);
}

static void note_differences(const struct testbed *testbed)
{
    if (!testbed->topology.interface &&
        CPU_COUNT(&trial_session(testbed->trial)->settings.cpus) < 2)
        trial_note(testbed->trial, "server and client share the only CPU");
    if (testbed->links_added_later)
        trial_note(testbed->trial, "our links were added to the namespaces that the engine made");
    for (enum side side = 0; side < SIDE_COUNT; side++) {
        const struct container *container = testbed->peers[side].helper.container;

        if (container && container->stack == STACK_HOST)
            trial_note(testbed->trial,
                       "the %s ran on the host's network stack, not on the runtime's own",
                       side_names[side]);
        if (container && container->stack == STACK_OWN &&
            testbed->topology.kinds[side] == NETWORK_HOST)
            trial_note(
                testbed->trial,
                "the %s ran on the runtime's own network stack, which took over the host's link",
                side_names[side]);
    }
}

void testbed_record(const struct testbed *testbed)
{
    AUTO_JSON json_object *params = json_object_new_object();

    note_differences(testbed);
    if (testbed->topology.interface)
        json_set_text(params, "half", side_names[testbed->topology.local_side]);
    if (testbed->links_added_later) {
        const char *reason = "the engine starts the containers before the network is built";

        trial_skip(testbed->trial, &network_metrics[NET_SETUP], reason);
        trial_skip(testbed->trial, &network_metrics[NET_SETUP_LINKS], reason);
        trial_skip(testbed->trial, &network_metrics[NET_FIRST_PACKET], reason);
    } else if (!testbed->traffic.stress) {
        trial_record_with(testbed->trial, &network_metrics[NET_SETUP], params,
                          (double)testbed->setup_ns);
        trial_record_with(testbed->trial, &network_metrics[NET_SETUP_LINKS], params,
                          (double)testbed->links_ns);
    }
}
