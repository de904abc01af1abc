/*
 * The test network: two simulated hosts joined by an underlay (a veth pair or a real link). Each
 * host has one endpoint, the namespace of the server or client container. docs/network.md has a
 * diagram. Everything lives in namespaces that end with rtprobe, so nothing is journalled.
 */
#pragma once

#include "host/net/netns.h"
#include "host/net/subnet.h"

enum network_kind {
    NETWORK_BRIDGE,
    NETWORK_HOST,
    NETWORK_MACVLAN,
    NETWORK_OVERLAY,
    NETWORK_KIND_COUNT,
};
extern const char *const network_kind_names[]; /* ends with NULL */

enum side {
    SIDE_SERVER,
    SIDE_CLIENT,
    SIDE_COUNT,
};
extern const char *const side_names[];

#define UNDERLAY_DEFAULT "198.18.0.0/24"

struct topology {
    /* The caller sets these. */
    enum network_kind kinds[SIDE_COUNT];
    uint32_t underlay;               /* a /24 */
    unsigned mtu;                    /* of the underlay */
    unsigned first_port, port_count; /* the server's ports; forwarded by NAT if it is on a bridge */
    /* If set, only `local_side` is built, and this real link of the machine is the underlay. */
    const char *interface;
    enum side local_side;

    struct netns hosts[SIDE_COUNT];
    struct netns endpoints[SIDE_COUNT]; /* closed for an endpoint on the host's network */
};

/* Fails unless `text` is a /24 that the underlay can use. */
int topology_parse_underlay(const char *text, uint32_t *underlay, struct error *err);

/* Whether this machine builds that side. */
bool topology_has(const struct topology *topology, enum side side);

/*
 * Whether that side's host routes into the overlay network. This is the case if only the other side
 * uses an overlay.
 */
bool topology_is_gateway(const struct topology *topology, enum side side);

/*
 * The namespace of that side's container. If the caller opens it before topology_build_links(),
 * the topology uses that namespace and does not create one.
 */
struct netns *topology_netns(struct topology *topology, enum side side);

/*
 * topology_build_links() creates namespaces, links, addresses and routes. topology_build_nat() adds
 * NAT rules. Call topology_close() after a failure too.
 */
int topology_build_links(struct topology *topology, struct error *err);
int topology_build_nat(const struct topology *topology, struct error *err);
void topology_close(struct topology *topology);

/* The address of that side as the other side sees it, after any NAT. */
uint32_t topology_outer_address(const struct topology *topology, enum side side);

/* A link on the path, and the bytes that it has carried from the client to the server. */
struct hop {
    char name[32]; /* "client host vxlan0" */
    uint64_t bytes;
};
#define MAX_HOPS_PER_SIDE 6

int topology_read_path(struct topology *topology, enum side side, struct hop *hops, size_t *count,
                       struct error *err);
