/*
 * Connects a new network namespace to the host's network with a veth pair, and optionally with a
 * masquerading rule. rtprobe adds nothing else to the host's network, and the journal removes both.
 */
#pragma once

#include "host/net/netns.h"
#include "host/workspace.h"

struct host_veth {
    struct netns netns; /* the caller closes it, also after a failure */
    char link[16];      /* the name of the host's end */
    uint32_t host_address, address;
};

int host_veth_open(struct host_veth *host_veth, struct workspace *workspace, bool masquerade,
                   struct error *err);

/* Whether the host forwards packets that arrive on the veth. */
bool host_veth_is_forwarded(const struct host_veth *host_veth);
