#include "host/net/topology.h"

#include <stdio.h>

#include "common/alloc.h"
#include "host/net/link.h"
#include "host/net/nat.h"
#include "host/net/route.h"

const char *const network_kind_names[] = {"bridge", "host", "macvlan", "overlay", NULL};
const char *const side_names[] = {"server", "client", NULL};

#define UPLINK "eth0" /* the outward link, both in a host and in an endpoint */
#define BRIDGE "br0"
#define PORT "veth0"
#define TUNNEL "vxlan0"
#define SHIM "shim0"

/* Both hosts use the same bridge subnet, as Docker does, so traffic can only cross through NAT. */
#define BRIDGE_SUBNET IPV4(172, 17, 0, 0)
#define OVERLAY_SUBNET IPV4(10, 0, 9, 0)

/* The last byte of the server's addresses; the client's is one more. */
enum {
    HOST_BYTE = 1,
    ENDPOINT_BYTE = 11,
    SHIM_BYTE = 21
};

static enum side other(enum side side)
{
    return side == SIDE_SERVER ? SIDE_CLIENT : SIDE_SERVER;
}

int topology_parse_underlay(const char *text, uint32_t *underlay, struct error *err)
{
    struct subnet subnet;

    if (subnet_parse(text, &subnet, err) < 0)
        return error_code(err);
    unsigned first_byte = subnet.address >> 24;
    if (subnet.prefix != 24 || first_byte == 0 || first_byte == 127 || first_byte >= 224)
        return error_set(err, EINVAL, "%s is not a /24 of unicast addresses", text);
    if (subnet.address == BRIDGE_SUBNET || subnet.address == OVERLAY_SUBNET)
        return error_set(err, EINVAL, "%s is taken by the bridge or the overlay", text);
    *underlay = subnet.address;
    return 0;
}

bool topology_has(const struct topology *topology, enum side side)
{
    return !topology->interface || topology->local_side == side;
}

struct netns *topology_netns(struct topology *topology, enum side side)
{
    return topology->kinds[side] == NETWORK_HOST ? &topology->hosts[side]
                                                 : &topology->endpoints[side];
}

bool topology_is_gateway(const struct topology *topology, enum side side)
{
    return topology->kinds[side] != NETWORK_OVERLAY &&
           topology->kinds[other(side)] == NETWORK_OVERLAY;
}

uint32_t topology_outer_address(const struct topology *topology, enum side side)
{
    if (topology->kinds[side] == NETWORK_MACVLAN)
        return topology->underlay + ENDPOINT_BYTE + side;
    if (topology->kinds[side] == NETWORK_OVERLAY)
        return OVERLAY_SUBNET + ENDPOINT_BYTE + side;
    return (topology_is_gateway(topology, side) ? OVERLAY_SUBNET : topology->underlay) + HOST_BYTE +
           side;
}

static int add_tunnel(const struct topology *topology, enum side side, const char *bridge,
                      struct error *err)
{
    const struct link tunnel = {&topology->hosts[side], TUNNEL,
                                topology->mtu - VXLAN_OVERHEAD_BYTES, bridge};

    return link_add_vxlan(&tunnel, topology->underlay + HOST_BYTE + side,
                          topology->underlay + HOST_BYTE + other(side), err);
}

/* A bridge on the host, with a veth pair to the endpoint. */
static int add_bridged(const struct topology *topology, enum side side, unsigned mtu,
                       uint32_t address, struct error *err)
{
    const struct netns *host = &topology->hosts[side], *endpoint = &topology->endpoints[side];

    if (link_add_bridge(&(struct link){host, BRIDGE, mtu}, err) < 0 ||
        link_add_veth(&(struct link){host, PORT, mtu, BRIDGE},
                      &(struct link){endpoint, UPLINK, mtu}, err) < 0 ||
        link_up(host, BRIDGE, err) < 0)
        return error_code(err);
    return address_add(endpoint, UPLINK, address, 24, err);
}

static int build_bridge(const struct topology *topology, enum side side, struct error *err)
{
    const struct netns *host = &topology->hosts[side];

    if (add_bridged(topology, side, topology->mtu, BRIDGE_SUBNET + 2, err) < 0 ||
        address_add(host, BRIDGE, BRIDGE_SUBNET + 1, 24, err) < 0 ||
        route_add_default(&topology->endpoints[side], BRIDGE_SUBNET + 1, err) < 0)
        return error_code(err);
    return netns_set(host, "ipv4/ip_forward", "1", err);
}

static int build_overlay(const struct topology *topology, enum side side, struct error *err)
{
    if (add_bridged(topology, side, topology->mtu - VXLAN_OVERHEAD_BYTES,
                    topology_outer_address(topology, side), err) < 0 ||
        add_tunnel(topology, side, BRIDGE, err) < 0)
        return error_code(err);
    if (!topology_is_gateway(topology, other(side)))
        return 0;
    return route_add_default(&topology->endpoints[side], OVERLAY_SUBNET + HOST_BYTE + other(side),
                             err);
}

/* A macvlan cannot reach its parent link, so a gateway host needs its own macvlan, the "shim". */
static int add_shim(const struct topology *topology, enum side side, struct error *err)
{
    const struct netns *host = &topology->hosts[side];
    uint32_t address = topology->underlay + SHIM_BYTE + side;

    if (netns_set(host, "ipv4/conf/all/arp_ignore", "1", err) < 0 ||
        netns_set(host, "ipv4/ip_forward", "1", err) < 0 ||
        link_add_macvlan(&(struct link){host, SHIM, topology->mtu}, host, UPLINK, err) < 0 ||
        address_add(host, SHIM, address, 32, err) < 0 ||
        route_add_neighbour(host, SHIM, topology_outer_address(topology, side), err) < 0)
        return error_code(err);
    return route_add_default(&topology->endpoints[side], address, err);
}

static int build_macvlan(const struct topology *topology, enum side side, struct error *err)
{
    const struct link link = {&topology->endpoints[side], UPLINK, topology->mtu};

    if (link_add_macvlan(&link, &topology->hosts[side], UPLINK, err) < 0 ||
        address_add(link.netns, UPLINK, topology_outer_address(topology, side), 24, err) < 0)
        return error_code(err);
    return topology_is_gateway(topology, side) ? add_shim(topology, side, err) : 0;
}

static int build_side(const struct topology *topology, enum side side, struct error *err)
{
    const struct netns *host = &topology->hosts[side];

    if (address_add(host, UPLINK, topology->underlay + HOST_BYTE + side, 24, err) < 0)
        return error_code(err);
    if (topology_is_gateway(topology, side) &&
        (add_tunnel(topology, side, NULL, err) < 0 ||
         address_add(host, TUNNEL, OVERLAY_SUBNET + HOST_BYTE + side, 24, err) < 0))
        return error_code(err);

    switch (topology->kinds[side]) {
    case NETWORK_BRIDGE:
        return build_bridge(topology, side, err);
    case NETWORK_MACVLAN:
        return build_macvlan(topology, side, err);
    case NETWORK_OVERLAY:
        return build_overlay(topology, side, err);
    default:
        return 0;
    }
}

static int build_underlay(const struct topology *topology, struct error *err)
{
    AUTO_NETNS struct netns machine = {0};
    const struct link uplinks[] = {{&topology->hosts[SIDE_SERVER], UPLINK, topology->mtu},
                                   {&topology->hosts[SIDE_CLIENT], UPLINK, topology->mtu}};

    if (!topology->interface)
        return link_add_veth(&uplinks[SIDE_SERVER], &uplinks[SIDE_CLIENT], err);
    if (netns_open(&machine, NETNS_OURS, err) < 0)
        return error_code(err);
    return link_add_macvlan(&uplinks[topology->local_side], &machine, topology->interface, err);
}

static int ensure_netns(struct netns *netns, struct error *err)
{
    return netns->netlink ? 0 : netns_create(netns, err);
}

int topology_build_links(struct topology *topology, struct error *err)
{
    for (enum side side = 0; side < SIDE_COUNT; side++)
        if (topology_has(topology, side) && (ensure_netns(&topology->hosts[side], err) < 0 ||
                                             ensure_netns(topology_netns(topology, side), err) < 0))
            return error_code(err);
    if (build_underlay(topology, err) < 0)
        return error_code(err);
    for (enum side side = 0; side < SIDE_COUNT; side++)
        if (topology_has(topology, side) && build_side(topology, side, err) < 0)
            return error_code(err);
    return 0;
}

int topology_build_nat(const struct topology *topology, struct error *err)
{
    for (enum side side = 0; side < SIDE_COUNT; side++) {
        const struct nat nat = {"rtprobe",
                                BRIDGE,
                                BRIDGE_SUBNET + 2,
                                topology_outer_address(topology, side),
                                topology->first_port,
                                side == SIDE_SERVER ? topology->port_count : 0};

        if (topology_has(topology, side) && topology->kinds[side] == NETWORK_BRIDGE &&
            nat_add(&topology->hosts[side], &nat, err) < 0)
            return error_code(err);
    }
    return 0;
}

static void close_netns(const struct topology *topology, struct netns *netns)
{
    struct error ignored;

    /*
     * The kernel destroys a namespace asynchronously. Until then its links could answer ARP on the
     * real network, for addresses that the next topology uses.
     */
    if (topology->interface && netns->netlink) {
        link_delete(netns, SHIM, &ignored);
        link_delete(netns, UPLINK, &ignored);
    }
    netns_close(netns);
}

void topology_close(struct topology *topology)
{
    for (enum side side = 0; side < SIDE_COUNT; side++) {
        close_netns(topology, &topology->endpoints[side]);
        close_netns(topology, &topology->hosts[side]);
    }
}

int topology_read_path(struct topology *topology, enum side side, struct hop *hops, size_t *count,
                       struct error *err)
{
    enum network_kind kind = topology->kinds[side];
    bool gateway = topology_is_gateway(topology, side);
    /* A macvlan created on another macvlan attaches to their real parent, bypassing the first. */
    bool bypasses_uplink = topology->interface && kind == NETWORK_MACVLAN && !gateway;
    const struct {
        bool crossed, on_host;
        bool faces_underlay; /* packets that this link sends travel towards the other side */
        const char *link;
    } path[] = {
        {kind != NETWORK_HOST, false, true, UPLINK},
        {kind == NETWORK_BRIDGE || kind == NETWORK_OVERLAY, true, false, PORT},
        {kind == NETWORK_BRIDGE, true, false, BRIDGE},
        {kind == NETWORK_MACVLAN && gateway, true, false, SHIM},
        {kind == NETWORK_OVERLAY || gateway, true, true, TUNNEL},
        {!bypasses_uplink, true, true, UPLINK},
    };

    *count = 0;
    for (size_t i = 0; i < ARRAY_SIZE(path); i++) {
        const struct netns *netns =
            path[i].on_host ? &topology->hosts[side] : &topology->endpoints[side];
        struct link_state state;

        if (!path[i].crossed)
            continue;
        if (link_read(netns, path[i].link, &state, err) < 0)
            return error_code(err);
        struct hop *hop = &hops[(*count)++];
        snprintf(hop->name, sizeof(hop->name), "%s%s %s", side_names[side],
                 path[i].on_host ? " host" : "", path[i].link);
        hop->bytes = path[i].faces_underlay == (side == SIDE_CLIENT) ? state.sent_bytes
                                                                     : state.received_bytes;
    }
    return 0;
}
