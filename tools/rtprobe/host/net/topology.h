/*
 * Two simulated hosts on an underlay, each with one endpoint on some kind of network.
 * docs/network.md draws them. All of it lives in namespaces of ours, so none of it is journalled.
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
    /* In. */
    enum network_kind kinds[SIDE_COUNT];
    uint32_t underlay;               /* a /24 */
    unsigned mtu;                    /* of the underlay */
    unsigned first_port, port_count; /* the server's, which a bridge publishes */
    /* If set, only the side `half` is built, and its underlay is this link of the machine. */
    const char *interface;
    enum side half;

    struct netns hosts[SIDE_COUNT];
    struct netns endpoints[SIDE_COUNT]; /* closed for an endpoint on the host's network */
};

/* Fails unless this /24 can be the underlay. */
int topology_parse_underlay(const char *text, uint32_t *underlay, struct error *err);

bool topology_has(const struct topology *topology, enum side side);

/* Whether that side's endpoint is off the overlay and faces one on it: its host routes there. */
bool topology_is_gateway(const struct topology *topology, enum side side);

/* Where that side's container belongs. One that is open before the links are built is used. */
struct netns *topology_netns(struct topology *topology, enum side side);

/* Namespaces, links, addresses and routes; then the NAT rules. Close it after a failure too. */
int topology_build_links(struct topology *topology, struct error *err);
int topology_build_nat(const struct topology *topology, struct error *err);
void topology_close(struct topology *topology);

/* What the client connects to, and whom the server should see it as. */
uint32_t topology_outer_address(const struct topology *topology, enum side side);

/* A link that all traffic must cross, and what it has carried from the client to the server. */
struct hop {
    char name[32]; /* "client host vxlan0" */
    uint64_t bytes;
};
#define MAX_HOPS_PER_SIDE 6

int topology_read_path(struct topology *topology, enum side side, struct hop *hops, size_t *count,
                       struct error *err);
