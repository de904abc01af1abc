/* Adds and lists IPv4 addresses and routes, over netlink. */
#pragma once

#include "host/net/netns.h"
#include "host/net/subnet.h"

int address_add(const struct netns *netns, const char *link, uint32_t address, unsigned prefix,
                struct error *err);

int route_add_default(const struct netns *netns, uint32_t gateway, struct error *err);

/* Adds a route to a single address that is directly reachable on `link`. */
int route_add_neighbour(const struct netns *netns, const char *link, uint32_t address,
                        struct error *err);

struct subnets {
    struct subnet *items;
    size_t count;
};

/* Lists the subnets of all addresses and of all routes in all tables. The caller frees `items`. */
int subnets_in_use(const struct netns *netns, struct subnets *used, struct error *err);
