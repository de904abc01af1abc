/* Adds NAT rules by running nft. They go into a table of our own, so other rules are untouched. */
#pragma once

#include "host/net/netns.h"
#include "host/net/subnet.h"

struct nat {
    const char *table;
    const char *inner_link; /* packets that leave by any other link are masqueraded */
    uint32_t inner_address;
    /* These TCP and UDP ports of `outer_address` are forwarded to `inner_address`. */
    uint32_t outer_address;
    unsigned first_port, port_count; /* a count of 0 forwards nothing */
};

/* Fails if nft is not installed. The error names the package. */
int nat_check_tool(struct error *err);

int nat_add(const struct netns *netns, const struct nat *nat, struct error *err);

/* Succeeds if the table does not exist. */
int nat_delete(const struct netns *netns, const char *table, struct error *err);
