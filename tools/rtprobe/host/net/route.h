/* IPv4 addresses and routes, over netlink. */
#pragma once

#include "host/net/netns.h"
#include "host/net/subnet.h"

int address_add(const struct netns *netns, const char *link, uint32_t address, unsigned prefix,
                struct error *err);

int route_add_default(const struct netns *netns, uint32_t gateway, struct error *err);

/* To one address, directly on that link. */
int route_add_neighbour(const struct netns *netns, const char *link, uint32_t address,
                        struct error *err);

struct subnets {
    struct subnet *items;
    size_t count;
};

/* Those of every address, and of every route in every table. Free `items`, also on failure. */
int subnets_in_use(const struct netns *netns, struct subnets *used, struct error *err);
