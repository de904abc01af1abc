/*
 * A veth pair from a new namespace to the machine's own network, perhaps with masquerading: the
 * only things that rtprobe ever adds there. The sandbox's journal removes them.
 */
#pragma once

#include "host/net/netns.h"
#include "host/workspace.h"

struct host_veth {
    struct netns netns; /* the caller closes it, also after a failure */
    char link[16];      /* the machine's end */
    uint32_t host_address, address;
};

int host_veth_open(struct host_veth *host_veth, struct workspace *workspace, bool masquerade,
                   struct error *err);

/* Whether the machine passes on what arrives from the tether. */
bool host_veth_is_forwarded(const struct host_veth *host_veth);
