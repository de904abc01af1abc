/* Creates, reads and deletes network interfaces: bridges, veth pairs, macvlans and VXLANs. */
#pragma once

#include <stdint.h>

#include "host/net/netns.h"

#define VXLAN_OVERHEAD_BYTES 50 /* Ethernet, IPv4, UDP and VXLAN headers */

/* A link to create. */
struct link {
    const struct netns *netns;
    const char *name;
    unsigned mtu;       /* 0 for the kernel's default */
    const char *bridge; /* the bridge to attach the link to, or NULL */
};

/* New links are up. A bridge is the exception: add its ports, then call link_up(). */
int link_add_bridge(const struct link *link, struct error *err);
int link_add_veth(const struct link *link, const struct link *peer, struct error *err);
int link_add_macvlan(const struct link *link, const struct netns *parent_netns, const char *parent,
                     struct error *err);
int link_add_vxlan(const struct link *link, uint32_t local, uint32_t remote, struct error *err);

int link_up(const struct netns *netns, const char *name, struct error *err);

/* Succeeds if the link does not exist. */
int link_delete(const struct netns *netns, const char *name, struct error *err);

struct link_state {
    int index;
    unsigned mtu;
    bool running;
    uint64_t received_bytes, sent_bytes;
};

int link_read(const struct netns *netns, const char *name, struct link_state *state,
              struct error *err);
