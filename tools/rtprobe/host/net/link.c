#include "host/net/link.h"

#include <arpa/inet.h>
#include <net/if.h>
#include <string.h>

#include <nsinspect.h>

#include "common/alloc.h"
#include "util/libnl.h"
#include "util/quantity.h"
#include "util/stop.h"

#define VXLAN_ID 4096
#define VXLAN_PORT 4789
#define CARRIER_TIMEOUT_NS (10 * NS_PER_S)
#define FIRST_NAME "rtprobe-new"
#define CREATE (NLM_F_CREATE | NLM_F_EXCL)

static void put_link(struct rtnl_link **object)
{
    libnl.rtnl_link_put(*object);
}
#define AUTO_LINK __attribute__((cleanup(put_link)))

/* `kind` may be NULL. */
static struct rtnl_link *new_object(const char *name, const char *kind, bool up)
{
    struct rtnl_link *object = libnl.rtnl_link_alloc();

    if (!object || libnl.rtnl_link_set_type(object, kind) < 0)
        abort();
    libnl.rtnl_link_set_name(object, name);
    if (up)
        libnl.rtnl_link_set_flags(object, IFF_UP);
    return object;
}

int link_read(const struct netns *netns, const char *name, struct link_state *state,
              struct error *err)
{
    AUTO_LINK struct rtnl_link *object = NULL;

    if (strlen(name) >= IFNAMSIZ)
        return error_set(err, ENODEV, "link %.100s: the name is too long", name);
    if (netlink_check(libnl.rtnl_link_get_kernel(netns->netlink, 0, name, &object), err) < 0)
        return error_wrap(err, "link %s", name);
    *state = (struct link_state){
        .index = libnl.rtnl_link_get_ifindex(object),
        .mtu = libnl.rtnl_link_get_mtu(object),
        .running = libnl.rtnl_link_get_flags(object) & IFF_RUNNING,
        .received_bytes = libnl.rtnl_link_get_stat(object, RTNL_LINK_RX_BYTES),
        .sent_bytes = libnl.rtnl_link_get_stat(object, RTNL_LINK_TX_BYTES),
    };
    return 0;
}

int link_up(const struct netns *netns, const char *name, struct error *err)
{
    AUTO_LINK struct rtnl_link *object = new_object(name, NULL, true);

    if (netlink_check(libnl.rtnl_link_change(netns->netlink, object, object, 0), err) < 0)
        return error_wrap(err, "cannot bring %s up", name);
    return 0;
}

int link_delete(const struct netns *netns, const char *name, struct error *err)
{
    AUTO_LINK struct rtnl_link *object = new_object(name, NULL, false);
    int r = netlink_check(libnl.rtnl_link_delete(netns->netlink, object), err);

    return r < 0 && r != -ENODEV ? error_wrap(err, "cannot delete the link %s", name) : 0;
}

/* Sets the namespace, MTU and bridge of a link that is about to be created. */
static int configure(struct rtnl_link *object, const struct link *link, struct error *err)
{
    struct link_state bridge = {0};

    libnl.rtnl_link_set_ns_fd(object, link->netns->fd);
    if (link->mtu)
        libnl.rtnl_link_set_mtu(object, link->mtu);
    if (!link->bridge)
        return 0;
    if (link_read(link->netns, link->bridge, &bridge, err) < 0)
        return error_code(err);
    libnl.rtnl_link_set_master(object, bridge.index);
    return 0;
}

static int check_created(int result, const char *kind, const struct link *link, struct error *err)
{
    int r = netlink_check(result, err);

    if (r == -EOPNOTSUPP)
        return error_set(err, EOPNOTSUPP,
                         "the kernel cannot create a %s link (%s); load its module: modprobe %s",
                         kind, err->message, kind);
    return r < 0 ? error_wrap(err, "cannot create the %s link %s", kind, link->name) : 0;
}

/* The kernel detects the carrier asynchronously, and drops packets until then. */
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
    AUTO_LINK struct rtnl_link *object = new_object(link->name, "veth", true);
    AUTO_LINK struct rtnl_link *peer_object = libnl.rtnl_link_veth_get_peer(object);

    libnl.rtnl_link_set_name(peer_object, peer->name);
    if (configure(object, link, err) < 0 || configure(peer_object, peer, err) < 0)
        return error_code(err);

    /* The kernel cannot bring the peer up in the request that creates the pair. */
    int result = libnl.rtnl_link_add(link->netns->netlink, object, CREATE);
    if (check_created(result, "veth", link, err) < 0 || link_up(peer->netns, peer->name, err) < 0 ||
        await_carrier(link, err) < 0)
        return error_code(err);
    return await_carrier(peer, err);
}

static int rename_and_raise(const struct netns *netns, const char *old, const char *name,
                            struct error *err)
{
    AUTO_LINK struct rtnl_link *object = NULL;
    AUTO_LINK struct rtnl_link *changes = new_object(name, NULL, true);

    if (netlink_check(libnl.rtnl_link_get_kernel(netns->netlink, 0, old, &object), err) < 0 ||
        netlink_check(libnl.rtnl_link_change(netns->netlink, object, changes, 0), err) < 0)
        return error_wrap(err, "cannot rename the link %s to %s", old, name);
    return 0;
}

/*
 * Linux 6.12 and older refuse a name that is taken in the parent's namespace, though the link goes
 * to another. So the link gets its real name afterwards.
 */
int link_add_macvlan(const struct link *link, const struct netns *parent_netns, const char *parent,
                     struct error *err)
{
    AUTO_LINK struct rtnl_link *object = new_object(FIRST_NAME, "macvlan", false);
    struct link_state lower = {0};

    if (link_read(parent_netns, parent, &lower, err) < 0 || configure(object, link, err) < 0)
        return error_code(err);
    if (!lower.running)
        return error_set(err, ENETDOWN, "the link %s is down", parent);
    libnl.rtnl_link_set_link(object, lower.index);
    libnl.rtnl_link_macvlan_set_mode(object, MACVLAN_MODE_BRIDGE);
    int result = libnl.rtnl_link_add(parent_netns->netlink, object, CREATE);
    if (check_created(result, "macvlan", link, err) < 0)
        return error_code(err);
    return rename_and_raise(link->netns, FIRST_NAME, link->name, err);
}

struct link_option {
    int type, size;
    const void *value;
};

/*
 * Creates a link with options that libnl-route 3.7 cannot express. That version has no bridge
 * options, and sends the VXLAN port with a wrong length, which puts a warning in the kernel log.
 */
static int add_with_options(const struct link *link, const char *kind, bool up,
                            const struct link_option *options, size_t count, struct error *err)
{
    AUTO_LINK struct rtnl_link *object = new_object(link->name, NULL, up);
    struct nl_msg *request;

    if (configure(object, link, err) < 0 ||
        netlink_check(libnl.rtnl_link_build_add_request(object, CREATE, &request), err) < 0)
        return error_code(err);

    /* These cannot fail, because the request fills a small part of its page. */
    struct nlattr *info = libnl.nla_nest_start(request, IFLA_LINKINFO);
    libnl.nla_put_string(request, IFLA_INFO_KIND, kind);
    struct nlattr *data = libnl.nla_nest_start(request, IFLA_INFO_DATA);
    for (size_t i = 0; i < count; i++)
        libnl.nla_put(request, options[i].type, options[i].size, options[i].value);
    libnl.nla_nest_end(request, data);
    libnl.nla_nest_end(request, info);
    return check_created(libnl.nl_send_sync(link->netns->netlink, request), kind, link, err);
}

int link_add_bridge(const struct link *link, struct error *err)
{
    /* Multicast snooping would send IGMP reports over the links whose bytes we count. */
    const struct link_option no_snooping = {IFLA_BR_MCAST_SNOOPING, 1, &(uint8_t){0}};

    return add_with_options(link, "bridge", false, &no_snooping, 1, err);
}

int link_add_vxlan(const struct link *link, uint32_t local, uint32_t remote, struct error *err)
{
    const struct link_option options[] = {
        {IFLA_VXLAN_ID, 4, &(uint32_t){VXLAN_ID}},
        {IFLA_VXLAN_LOCAL, 4, &(uint32_t){htonl(local)}},
        {IFLA_VXLAN_GROUP, 4, &(uint32_t){htonl(remote)}},
        {IFLA_VXLAN_PORT, 2, &(uint16_t){htons(VXLAN_PORT)}},
    };

    return add_with_options(link, "vxlan", true, options, ARRAY_SIZE(options), err);
}
