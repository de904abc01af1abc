#include "host/net/route.h"

#include <arpa/inet.h>
#include <string.h>

#include "common/alloc.h"
#include "host/net/link.h"
#include "util/libnl.h"

static void put_address(struct nl_addr **address)
{
    libnl.nl_addr_put(*address);
}
#define AUTO_ADDRESS __attribute__((cleanup(put_address)))

static struct nl_addr *new_address(uint32_t address, unsigned prefix)
{
    struct nl_addr *object = libnl.nl_addr_build(AF_INET, &(uint32_t){htonl(address)}, 4);

    if (!object)
        abort();
    libnl.nl_addr_set_prefixlen(object, (int)prefix);
    return object;
}

int address_add(const struct netns *netns, const char *link, uint32_t address, unsigned prefix,
                struct error *err)
{
    AUTO_ADDRESS struct nl_addr *local = new_address(address, prefix);
    struct link_state state;

    if (link_read(netns, link, &state, err) < 0)
        return error_code(err);

    struct rtnl_addr *object = libnl.rtnl_addr_alloc();
    libnl.rtnl_addr_set_ifindex(object, state.index);
    libnl.rtnl_addr_set_local(object, local);
    int r = netlink_check(libnl.rtnl_addr_add(netns->netlink, object, NLM_F_EXCL), err);
    libnl.rtnl_addr_put(object);
    return r < 0 ? error_wrap(err, "cannot give %s the address %s", link,
                              address_format(address).text)
                 : 0;
}

/* The next hop is `gateway`, or the link with that index if `gateway` is NULL. */
static int add_route(const struct netns *netns, struct subnet to, struct nl_addr *gateway,
                     int link_index, struct error *err)
{
    AUTO_ADDRESS struct nl_addr *destination = new_address(to.address, to.prefix);
    struct rtnl_route *route = libnl.rtnl_route_alloc();
    struct rtnl_nexthop *hop = libnl.rtnl_route_nh_alloc();

    libnl.rtnl_route_nh_set_gateway(hop, gateway);
    libnl.rtnl_route_nh_set_ifindex(hop, link_index);
    libnl.rtnl_route_add_nexthop(route, hop);
    libnl.rtnl_route_set_dst(route, destination);
    int r = netlink_check(libnl.rtnl_route_add(netns->netlink, route, NLM_F_EXCL), err);
    libnl.rtnl_route_put(route);
    return r;
}

int route_add_default(const struct netns *netns, uint32_t gateway, struct error *err)
{
    AUTO_ADDRESS struct nl_addr *via = new_address(gateway, 32);

    if (add_route(netns, (struct subnet){0}, via, 0, err) < 0)
        return error_wrap(err, "cannot add a route through %s", address_format(gateway).text);
    return 0;
}

int route_add_neighbour(const struct netns *netns, const char *link, uint32_t address,
                        struct error *err)
{
    struct link_state state;

    if (link_read(netns, link, &state, err) < 0 ||
        add_route(netns, (struct subnet){address, 32}, NULL, state.index, err) < 0)
        return error_wrap(err, "cannot add a route to %s", address_format(address).text);
    return 0;
}

/* Skips NULL, other families and the destination of a default route. */
static void add_subnet(struct subnets *used, const struct nl_addr *address)
{
    unsigned prefix = address ? libnl.nl_addr_get_prefixlen(address) : 0;
    uint32_t wire;

    if (prefix == 0 || libnl.nl_addr_get_family(address) != AF_INET)
        return;
    memcpy(&wire, libnl.nl_addr_get_binary_addr(address), sizeof(wire));
    *ARRAY_APPEND(used->items, used->count) = (struct subnet){ntohl(wire), prefix};
}

static void collect_address(struct nl_object *address, void *used)
{
    add_subnet(used, libnl.rtnl_addr_get_local((struct rtnl_addr *)address));
    add_subnet(used, libnl.rtnl_addr_get_peer((struct rtnl_addr *)address));
}

static void collect_gateway(struct rtnl_nexthop *hop, void *used)
{
    add_subnet(used, libnl.rtnl_route_nh_get_gateway(hop));
}

static void collect_route(struct nl_object *route, void *used)
{
    add_subnet(used, libnl.rtnl_route_get_dst((struct rtnl_route *)route));
    libnl.rtnl_route_foreach_nexthop((struct rtnl_route *)route, collect_gateway, used);
}

int subnets_in_use(const struct netns *netns, struct subnets *used, struct error *err)
{
    struct nl_cache *addresses = NULL, *routes = NULL;

    /* Routes are not enough: a link that is down keeps its addresses but loses its routes. */
    int r = libnl.rtnl_addr_alloc_cache(netns->netlink, &addresses);
    if (r == 0)
        r = libnl.rtnl_route_alloc_cache(netns->netlink, AF_INET, 0, &routes);
    if (r == 0) {
        libnl.nl_cache_foreach(addresses, collect_address, used);
        libnl.nl_cache_foreach(routes, collect_route, used);
    }
    libnl.nl_cache_free(addresses);
    libnl.nl_cache_free(routes);
    return netlink_check(r, err) < 0 ? error_wrap(err, "cannot list addresses and routes") : 0;
}
