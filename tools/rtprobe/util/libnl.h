/* libnl and libnl-route, loaded on demand: NAME() is libnl.NAME() after libnl_load(). */
#pragma once

#include <netlink/msg.h>
#include <netlink/route/addr.h>
#include <netlink/route/link/macvlan.h>
#include <netlink/route/link/veth.h>
#include <netlink/route/route.h>

#include "common/error.h"

/* clang-format off */
#define LIBNL_FUNCTIONS(F) \
    F(nl_addr_build) \
    F(nl_addr_get_binary_addr) \
    F(nl_addr_get_family) \
    F(nl_addr_get_prefixlen) \
    F(nl_addr_put) \
    F(nl_addr_set_prefixlen) \
    F(nl_cache_foreach) \
    F(nl_cache_free) \
    F(nl_connect) \
    F(nl_geterror) \
    F(nl_send_sync) \
    F(nl_socket_alloc) \
    F(nl_socket_free) \
    F(nl_socket_get_fd) \
    F(nl_socket_modify_err_cb) \
    F(nla_get_string) \
    F(nla_nest_end) \
    F(nla_nest_start) \
    F(nla_put) \
    F(nla_put_string) \
    F(nlmsg_find_attr) \
    F(rtnl_addr_add) \
    F(rtnl_addr_alloc) \
    F(rtnl_addr_alloc_cache) \
    F(rtnl_addr_get_local) \
    F(rtnl_addr_get_peer) \
    F(rtnl_addr_put) \
    F(rtnl_addr_set_ifindex) \
    F(rtnl_addr_set_local) \
    F(rtnl_link_add) \
    F(rtnl_link_alloc) \
    F(rtnl_link_build_add_request) \
    F(rtnl_link_change) \
    F(rtnl_link_delete) \
    F(rtnl_link_get_flags) \
    F(rtnl_link_get_ifindex) \
    F(rtnl_link_get_kernel) \
    F(rtnl_link_get_mtu) \
    F(rtnl_link_get_stat) \
    F(rtnl_link_macvlan_set_mode) \
    F(rtnl_link_put) \
    F(rtnl_link_set_flags) \
    F(rtnl_link_set_link) \
    F(rtnl_link_set_master) \
    F(rtnl_link_set_mtu) \
    F(rtnl_link_set_name) \
    F(rtnl_link_set_ns_fd) \
    F(rtnl_link_set_type) \
    F(rtnl_link_veth_get_peer) \
    F(rtnl_route_add) \
    F(rtnl_route_add_nexthop) \
    F(rtnl_route_alloc) \
    F(rtnl_route_alloc_cache) \
    F(rtnl_route_foreach_nexthop) \
    F(rtnl_route_get_dst) \
    F(rtnl_route_nh_alloc) \
    F(rtnl_route_nh_get_gateway) \
    F(rtnl_route_nh_set_gateway) \
    F(rtnl_route_nh_set_ifindex) \
    F(rtnl_route_put) \
    F(rtnl_route_set_dst)
/* clang-format on */

#define LIBNL_POINTER(name) __typeof__(name) *(name);
extern struct libnl {
    LIBNL_FUNCTIONS(LIBNL_POINTER)
} libnl;

int libnl_load(struct error *err);
