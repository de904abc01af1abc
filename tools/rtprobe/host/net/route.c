#include "host/net/route.h"

#include <arpa/inet.h>

#include "common/alloc.h"
#include "host/net/link.h"
#include "util/libnl.h"

#define CREATE (NLM_F_CREATE | NLM_F_EXCL)

int address_add(const struct netns *netns, const char *link, uint32_t address, unsigned prefix,
                struct error *err)
{
    struct link_state state;

    if (link_read(netns, link, &state, err) < 0)
        return error_code(err);

    struct ifaddrmsg header = {AF_INET, prefix, .ifa_index = state.index};
    struct nl_msg *request = netns_new_request(RTM_NEWADDR, CREATE, &header, sizeof(header));
    libnl.nla_put_u32(request, IFA_LOCAL, htonl(address));
    if (netns_request(netns, request, NULL, NULL, err) < 0)
        return error_wrap(err, "cannot give %s the address %s", link, address_format(address).text);
    return 0;
}

static struct nl_msg *new_route(unsigned prefix, unsigned scope)
{
    struct rtmsg header = {AF_INET,
                           prefix,
                           .rtm_table = RT_TABLE_MAIN,
                           .rtm_protocol = RTPROT_STATIC,
                           .rtm_scope = scope,
                           .rtm_type = RTN_UNICAST};

    return netns_new_request(RTM_NEWROUTE, CREATE, &header, sizeof(header));
}

int route_add_default(const struct netns *netns, uint32_t gateway, struct error *err)
{
    struct nl_msg *request = new_route(0, RT_SCOPE_UNIVERSE);

    libnl.nla_put_u32(request, RTA_GATEWAY, htonl(gateway));
    if (netns_request(netns, request, NULL, NULL, err) < 0)
        return error_wrap(err, "cannot add a route through %s", address_format(gateway).text);
    return 0;
}

int route_add_neighbour(const struct netns *netns, const char *link, uint32_t address,
                        struct error *err)
{
    struct link_state state;

    if (link_read(netns, link, &state, err) < 0)
        return error_code(err);

    struct nl_msg *request = new_route(32, RT_SCOPE_LINK);
    libnl.nla_put_u32(request, RTA_DST, htonl(address));
    libnl.nla_put_u32(request, RTA_OIF, state.index);
    if (netns_request(netns, request, NULL, NULL, err) < 0)
        return error_wrap(err, "cannot add a route to %s", address_format(address).text);
    return 0;
}

static void keep(struct subnets *used, const struct nlattr *address, unsigned prefix)
{
    if (address)
        *ARRAY_APPEND(used->items, used->count) =
            (struct subnet){ntohl(libnl.nla_get_u32(address)), prefix};
}

static int keep_address(struct nl_msg *message, void *used)
{
    const struct ifaddrmsg *header = libnl.nlmsg_data(libnl.nlmsg_hdr(message));

    keep(used, libnl.nlmsg_find_attr(libnl.nlmsg_hdr(message), sizeof(*header), IFA_ADDRESS),
         header->ifa_prefixlen);
    return NL_OK;
}

static int keep_route(struct nl_msg *message, void *used)
{
    const struct rtmsg *header = libnl.nlmsg_data(libnl.nlmsg_hdr(message));

    keep(used, libnl.nlmsg_find_attr(libnl.nlmsg_hdr(message), sizeof(*header), RTA_DST),
         header->rtm_dst_len);
    keep(used, libnl.nlmsg_find_attr(libnl.nlmsg_hdr(message), sizeof(*header), RTA_GATEWAY), 32);
    return NL_OK;
}

int subnets_in_use(const struct netns *netns, struct subnets *used, struct error *err)
{
    struct ifaddrmsg addresses = {AF_INET};
    struct rtmsg routes = {AF_INET};

    /* Both, because a link that is down keeps its addresses and loses its routes. */
    if (netns_request(netns,
                      netns_new_request(RTM_GETADDR, NLM_F_DUMP, &addresses, sizeof(addresses)),
                      keep_address, used, err) < 0 ||
        netns_request(netns, netns_new_request(RTM_GETROUTE, NLM_F_DUMP, &routes, sizeof(routes)),
                      keep_route, used, err) < 0)
        return error_wrap(err, "cannot list addresses and routes");
    return 0;
}
