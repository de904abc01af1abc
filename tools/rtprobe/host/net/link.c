#include "host/net/link.h"

#include <arpa/inet.h>
#include <net/if.h>
#include <string.h>

#include <linux/veth.h>
#include <nsinspect.h>

#include "util/libnl.h"
#include "util/quantity.h"
#include "util/stop.h"

#define VXLAN_ID 4096
#define VXLAN_PORT 4789
#define CARRIER_TIMEOUT_NS (10 * NS_PER_S)

/* No nla_put() here can fail: each message is a small part of its page. */
static struct nl_msg *new_request(int type, int flags, const char *name, bool up)
{
    struct ifinfomsg header = {.ifi_flags = up ? IFF_UP : 0, .ifi_change = up ? IFF_UP : 0};
    struct nl_msg *message = netns_new_request(type, flags, &header, sizeof(header));

    libnl.nla_put_string(message, IFLA_IFNAME, name);
    return message;
}

static int keep_state(struct nl_msg *message, void *context)
{
    struct nlmsghdr *header = libnl.nlmsg_hdr(message);
    const struct ifinfomsg *info = libnl.nlmsg_data(header);
    const struct nlattr *mtu = libnl.nlmsg_find_attr(header, sizeof(*info), IFLA_MTU);
    const struct nlattr *counted = libnl.nlmsg_find_attr(header, sizeof(*info), IFLA_STATS64);
    struct rtnl_link_stats64 counters = {0};

    libnl.nla_memcpy(&counters, counted, sizeof(counters));
    *(struct link_state *)context =
        (struct link_state){info->ifi_index, mtu ? libnl.nla_get_u32(mtu) : 0,
                            info->ifi_flags & IFF_RUNNING, counters.rx_bytes, counters.tx_bytes};
    return NL_OK;
}

int link_read(const struct netns *netns, const char *name, struct link_state *state,
              struct error *err)
{
    if (strlen(name) >= IFNAMSIZ)
        return error_set(err, ENODEV, "link %.100s: the name is too long", name);
    if (netns_request(netns, new_request(RTM_GETLINK, 0, name, false), keep_state, state, err) < 0)
        return error_wrap(err, "link %s", name);
    return 0;
}

int link_up(const struct netns *netns, const char *name, struct error *err)
{
    if (netns_request(netns, new_request(RTM_SETLINK, 0, name, true), NULL, NULL, err) < 0)
        return error_wrap(err, "cannot bring %s up", name);
    return 0;
}

int link_delete(const struct netns *netns, const char *name, struct error *err)
{
    int r = netns_request(netns, new_request(RTM_DELLINK, 0, name, false), NULL, NULL, err);

    return r < 0 && r != -ENODEV ? error_wrap(err, "cannot delete the link %s", name) : 0;
}

/* A request for a new link, open at the attributes of its kind. */
struct draft {
    const struct link *link;
    const char *kind;
    struct nl_msg *message;
    struct nlattr *info, *data;
};

static void put_placement(struct nl_msg *message, const struct link *link)
{
    libnl.nla_put_u32(message, IFLA_NET_NS_FD, link->netns->fd);
    if (link->mtu)
        libnl.nla_put_u32(message, IFLA_MTU, link->mtu);
}

static int draft_begin(struct draft *draft, bool up, int parent_index, struct error *err)
{
    const struct link *link = draft->link;
    struct link_state bridge = {0};

    if (link->bridge && link_read(link->netns, link->bridge, &bridge, err) < 0)
        return error_code(err);
    draft->message = new_request(RTM_NEWLINK, NLM_F_CREATE | NLM_F_EXCL, link->name, up);
    put_placement(draft->message, link);
    if (link->bridge)
        libnl.nla_put_u32(draft->message, IFLA_MASTER, bridge.index);
    if (parent_index)
        libnl.nla_put_u32(draft->message, IFLA_LINK, parent_index);
    draft->info = libnl.nla_nest_start(draft->message, IFLA_LINKINFO);
    libnl.nla_put_string(draft->message, IFLA_INFO_KIND, draft->kind);
    draft->data = libnl.nla_nest_start(draft->message, IFLA_INFO_DATA);
    return 0;
}

static int draft_send(struct draft *draft, const struct netns *netns, struct error *err)
{
    libnl.nla_nest_end(draft->message, draft->data);
    libnl.nla_nest_end(draft->message, draft->info);

    int r = netns_request(netns, draft->message, NULL, NULL, err);
    if (r == -EOPNOTSUPP)
        return error_set(err, EOPNOTSUPP,
                         "the kernel cannot make a %s link (%s); load its module: modprobe %s",
                         draft->kind, err->message, draft->kind);
    return r < 0 ? error_wrap(err, "cannot make the %s link %s", draft->kind, draft->link->name)
                 : 0;
}

int link_add_bridge(const struct link *link, struct error *err)
{
    struct draft draft = {link, "bridge"};

    if (draft_begin(&draft, false, 0, err) < 0)
        return error_code(err);
    /* Snooping would send group reports over the links that we count. */
    libnl.nla_put_u8(draft.message, IFLA_BR_MCAST_SNOOPING, 0);
    return draft_send(&draft, link->netns, err);
}

/* The kernel notices a carrier in the background, and drops packets until it has. */
static int await_carrier(const struct link *link, struct error *err)
{
    uint64_t deadline_ns = nsi_clock_now_ns() + CARRIER_TIMEOUT_NS;
    struct link_state state = {0};

    while (link_read(link->netns, link->name, &state, err) == 0) {
        if (state.running)
            return 0;
        if (nsi_clock_now_ns() > deadline_ns)
            return error_set(err, ETIMEDOUT, "the link %s has no carrier", link->name);
        if (sleep_for(50 * NS_PER_US) < 0)
            return error_set(err, ECANCELED, "interrupted");
    }
    return error_code(err);
}

int link_add_veth(const struct link *link, const struct link *peer, struct error *err)
{
    struct draft draft = {link, "veth"};

    if (draft_begin(&draft, true, 0, err) < 0)
        return error_code(err);
    struct nlattr *nested = libnl.nla_nest_start(draft.message, VETH_INFO_PEER);
    struct ifinfomsg down = {0}; /* it cannot go up before it is paired */
    libnl.nlmsg_append(draft.message, &down, sizeof(down), NLMSG_ALIGNTO);
    libnl.nla_put_string(draft.message, IFLA_IFNAME, peer->name);
    put_placement(draft.message, peer);
    libnl.nla_nest_end(draft.message, nested);

    if (draft_send(&draft, link->netns, err) < 0 || link_up(peer->netns, peer->name, err) < 0 ||
        await_carrier(link, err) < 0)
        return error_code(err);
    return await_carrier(peer, err);
}

int link_add_macvlan(const struct link *link, const struct netns *parent_netns, const char *parent,
                     struct error *err)
{
    struct draft draft = {link, "macvlan"};
    struct link_state lower = {0};

    if (link_read(parent_netns, parent, &lower, err) < 0)
        return error_code(err);
    if (!lower.running)
        return error_set(err, ENETDOWN, "the link %s is down", parent);
    if (draft_begin(&draft, true, lower.index, err) < 0)
        return error_code(err);
    libnl.nla_put_u32(draft.message, IFLA_MACVLAN_MODE, MACVLAN_MODE_BRIDGE);
    return draft_send(&draft, parent_netns, err);
}

int link_add_vxlan(const struct link *link, uint32_t local, uint32_t remote, struct error *err)
{
    struct draft draft = {link, "vxlan"};

    if (draft_begin(&draft, true, 0, err) < 0)
        return error_code(err);
    libnl.nla_put_u32(draft.message, IFLA_VXLAN_ID, VXLAN_ID);
    libnl.nla_put_u32(draft.message, IFLA_VXLAN_LOCAL, htonl(local));
    libnl.nla_put_u32(draft.message, IFLA_VXLAN_GROUP, htonl(remote));
    libnl.nla_put_u16(draft.message, IFLA_VXLAN_PORT, htons(VXLAN_PORT));
    return draft_send(&draft, link->netns, err);
}
