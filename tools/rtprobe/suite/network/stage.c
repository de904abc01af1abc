#include <inttypes.h>
#include <string.h>
#include <sys/stat.h>

#include "driver/usage.h"
#include "host/cpu_split.h"
#include "host/net/route.h"
#include "host/rootfs.h"
#include "suite/network/network.h"
#include "util/cpus.h"
#include "util/quantity.h"
#include "util/stop.h"

/* The kernel takes the last trial's namespaces apart in the background, under a lock we need. */
#define SETTLE_NS (100 * NS_PER_MS)

static struct container_spec peer_spec(void)
{
    /* iperf3 maps its buffer from a file in TMPDIR. /dev/shm is memory under every target. */
    static const char *const environment[] = {"TMPDIR=/dev/shm", NULL};

    return (struct container_spec){.env = environment, .cwd = ROOTFS_BIN};
}

const char *stage_cannot(const struct target *target)
{
    struct container_spec spec = peer_spec();

    if (target->guest_kernel && !(target->abilities & CAN_JOIN_NETNS))
        return "as it is set up, it cannot join a network namespace, and its guest kernel would "
               "not see links that are added later";
    if (!(target->abilities & (CAN_JOIN_NETNS | CAN_BE_PLUGGED_IN)))
        return "it can neither join a network namespace nor start with an empty one";
    return target_cannot_run(target, &spec);
}

static void cpus_of(const struct stage *stage, enum side side, cpu_set_t *cpus)
{
    cpu_set_t halves[SIDE_COUNT];

    *cpus = trial_session(stage->trial)->settings.cpus;
    if (!stage->topology.interface && cpus_split(cpus, CPU_TOPOLOGY, halves))
        *cpus = halves[side];
}

static int start_peer(struct stage *stage, enum side side, struct error *err)
{
    uint64_t timeout_ns = trial_session(stage->trial)->settings.timeout_ns;
    struct container_spec spec = peer_spec();
    struct peer *peer = &stage->peers[side];
    cpu_set_t cpus;

    cpus_of(stage, side, &cpus);
    *peer = (struct peer){{.name = side_names[side], .exit_grace_ns = NS_PER_S},
                          .cpus = cpus_format(&cpus)};
    if (side == SIDE_SERVER)
        traffic_server_argv(&stage->traffic, CPU_COUNT(&cpus),
                            2 * stage->traffic.seconds + 4 * (timeout_ns / NS_PER_S) + 10,
                            &peer->argv);
    else
        traffic_client_argv(&stage->traffic, topology_outer_address(&stage->topology, SIDE_SERVER),
                            &peer->argv);
    spec.argv = strings_argv(&peer->argv);
    spec.limits.cpus = peer->cpus;
    if (!stage->plugged_in) {
        spec.netns_path = topology_netns(&stage->topology, side)->path;
        spec.netns_routes = stage->topology.kinds[side] == NETWORK_HOST &&
                            topology_is_gateway(&stage->topology, side);
    }

    if (container_new(stage->trial->arm->target, &spec, &peer->helper.container, err) < 0)
        return error_wrap(err, "%s", side_names[side]);
    stage->client_launch_ns = nsi_clock_now_ns();
    if (container_launch(peer->helper.container, err) < 0)
        return error_wrap(err, "%s", side_names[side]);
    if (side == SIDE_CLIENT)
        return 0;
    return helper_await(&peer->helper, REPLY_READY, NULL, timeout_ns, &(struct reply){0}, err);
}

static int start_peers(struct stage *stage, struct error *err)
{
    for (enum side side = 0; side < SIDE_COUNT; side++)
        if (topology_has(&stage->topology, side) && start_peer(stage, side, err) < 0)
            return error_code(err);
    return 0;
}

static bool is_our_netns(const struct netns *netns)
{
    struct stat ours, theirs;

    return stat(NETNS_OURS, &ours) < 0 || fstat(netns->fd, &theirs) < 0 ||
           ours.st_ino == theirs.st_ino;
}

/* Takes the namespace that an engine made, if nothing but loopback is in use there. */
static int adopt_netns(const struct container *container, struct netns *netns, struct error *err)
{
    AUTO_FREE char *path = xasprintf("/proc/%d/ns/net", container->pid);
    struct subnets used = {0};

    if (container->pid <= 0)
        return error_set(err, STAGE_UNSUPPORTED,
                         "it can neither join a network namespace nor name its own");
    int r = netns_open(netns, path, err) < 0 ? error_code(err) : subnets_in_use(netns, &used, err);
    bool taken = r == 0 && is_our_netns(netns);
    for (size_t i = 0; i < used.count; i++)
        taken |= used.items[i].address >> 24 != 127;
    free(used.items);
    if (r < 0 || taken)
        netns_close(netns);
    return taken ? error_set(err, STAGE_UNSUPPORTED,
                             "it cannot join a network namespace, and its own is not empty")
                 : r;
}

static int build_network(struct stage *stage, struct error *err)
{
    uint64_t begin_ns = nsi_clock_now_ns();

    if (topology_build_links(&stage->topology, err) < 0)
        return error_code(err);
    stage->links_ns = nsi_clock_now_ns() - begin_ns;
    if (topology_build_nat(&stage->topology, err) < 0)
        return error_code(err);
    stage->setup_ns = nsi_clock_now_ns() - begin_ns;
    return 0;
}

int stage_open(struct stage *stage, struct error *err)
{
    stage->topology.first_port = stage->traffic.first_port;
    stage->topology.port_count = PORT_COUNT;
    stage->plugged_in = !(stage->trial->arm->target->abilities & CAN_JOIN_NETNS);
    if (sleep_for(SETTLE_NS) < 0)
        return error_set(err, ECANCELED, "interrupted");
    if (!stage->plugged_in)
        return build_network(stage, err) < 0 ? error_code(err) : start_peers(stage, err);

    if (start_peers(stage, err) < 0)
        return error_code(err);
    for (enum side side = 0; side < SIDE_COUNT; side++)
        if (stage->peers[side].helper.container &&
            adopt_netns(stage->peers[side].helper.container, topology_netns(&stage->topology, side),
                        err) < 0)
            return error_code(err);
    return build_network(stage, err);
}

static void peer_close(struct peer *peer)
{
    container_free(peer->helper.container);
    helper_clear(&peer->helper);
    strings_clear(&peer->argv);
    free(peer->cpus);
    *peer = (struct peer){0};
}

void stage_close(struct stage *stage)
{
    peer_close(&stage->peers[SIDE_CLIENT]);
    peer_close(&stage->peers[SIDE_SERVER]);
    topology_close(&stage->topology);
}

int stage_check_server(struct stage *stage, uint64_t wait_ns, struct error *err)
{
    struct helper *server = &stage->peers[SIDE_SERVER].helper;

    /* A server never sends REPLY_END, so this wait ends with a failure or at the timeout. */
    int r = helper_await(server, REPLY_END, NULL, wait_ns, &(struct reply){0}, err);
    return r == -ETIMEDOUT ? 0 : r;
}

int stage_cpu_ns(const struct stage *stage, uint64_t *cpu_ns, struct error *err)
{
    uint64_t sum_ns = 0, one_ns;

    for (enum side side = 0; side < SIDE_COUNT; side++) {
        const struct container *container = stage->peers[side].helper.container;

        if (!container)
            continue;
        if (usage_billed(container, COUNTER_CPU, &one_ns, err) < 0)
            return error_code(err);
        sum_ns += one_ns;
    }
    *cpu_ns = sum_ns;
    return 0;
}

static int verify_side(struct stage *stage, enum side side, uint64_t bytes, json_object *path,
                       struct error *err)
{
    struct hop hops[MAX_HOPS_PER_SIDE];
    size_t count;

    if (topology_read_path(&stage->topology, side, hops, &count, err) < 0)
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

int stage_verify(struct stage *stage, uint64_t bytes, json_object *path, struct error *err)
{
    if (stage->peers[SIDE_CLIENT].helper.container &&
        verify_side(stage, SIDE_CLIENT, bytes, path, err) < 0)
        return error_code(err);
    if (!stage->peers[SIDE_SERVER].helper.container)
        return 0;
    if (stage_check_server(stage, 0, err) < 0)
        return error_code(err);
    return verify_side(stage, SIDE_SERVER, bytes, path, err);
}

static void note_differences(const struct stage *stage)
{
    if (!stage->topology.interface && CPU_COUNT(&trial_session(stage->trial)->settings.cpus) < 2)
        trial_note(stage->trial, "server and client share the only CPU");
    if (stage->plugged_in)
        trial_note(stage->trial, "our links were added to the namespaces that the engine made");
    for (enum side side = 0; side < SIDE_COUNT; side++) {
        const struct container *container = stage->peers[side].helper.container;

        if (container && container->stack == STACK_HOST)
            trial_note(stage->trial,
                       "the %s ran on the host's network stack, not on the runtime's own",
                       side_names[side]);
        if (container && container->stack == STACK_OWN &&
            stage->topology.kinds[side] == NETWORK_HOST)
            trial_note(
                stage->trial,
                "the %s ran on the runtime's own network stack, which took over the host's link",
                side_names[side]);
    }
}

void stage_record(const struct stage *stage)
{
    AUTO_JSON json_object *params = json_object_new_object();

    note_differences(stage);
    if (stage->topology.interface)
        json_set_text(params, "half", side_names[stage->topology.half]);
    if (stage->plugged_in) {
        const char *reason = "the engine makes the containers' namespaces, before the network";

        trial_skip(stage->trial, &network_metrics[NET_SETUP], reason);
        trial_skip(stage->trial, &network_metrics[NET_SETUP_LINKS], reason);
        trial_skip(stage->trial, &network_metrics[NET_FIRST_PACKET], reason);
    } else if (!stage->traffic.stress) {
        trial_record_with(stage->trial, &network_metrics[NET_SETUP], params,
                          (double)stage->setup_ns);
        trial_record_with(stage->trial, &network_metrics[NET_SETUP_LINKS], params,
                          (double)stage->links_ns);
    }
}
