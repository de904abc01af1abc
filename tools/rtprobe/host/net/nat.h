/* Address translation, each time in an nftables table of our own. */
#pragma once

#include "host/net/netns.h"
#include "host/net/subnet.h"

struct nat {
    const char *table;
    const char *inner_link; /* what leaves by any other link is masqueraded */
    uint32_t inner_address;
    /* TCP and UDP ports of `outer_address` that lead to `inner_address`; a count of 0 for none. */
    uint32_t outer_address;
    unsigned first_port, port_count;
};

/* Fails, naming the package, unless nft is installed. */
int nat_check_tool(struct error *err);

int nat_add(const struct netns *netns, const struct nat *nat, struct error *err);

/* A table that is not there is no error. */
int nat_delete(const struct netns *netns, const char *table, struct error *err);
