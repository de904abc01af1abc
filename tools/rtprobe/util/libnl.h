/* libnl, loaded on demand: NAME() is libnl.NAME() after libnl_load(). */
#pragma once

#include <netlink/msg.h>
#include <netlink/netlink.h>

#include "common/error.h"

/* clang-format off */
#define LIBNL_FUNCTIONS(F) \
    F(nl_cb_err) \
    F(nl_cb_put) \
    F(nl_cb_set) \
    F(nl_connect) \
    F(nl_geterror) \
    F(nl_recvmsgs) \
    F(nl_send_auto) \
    F(nl_socket_alloc) \
    F(nl_socket_disable_auto_ack) \
    F(nl_socket_disable_seq_check) \
    F(nl_socket_free) \
    F(nl_socket_get_cb) \
    F(nl_socket_get_fd) \
    F(nla_get_string) \
    F(nla_get_u32) \
    F(nla_memcpy) \
    F(nla_nest_end) \
    F(nla_nest_start) \
    F(nla_put_string) \
    F(nla_put_u16) \
    F(nla_put_u32) \
    F(nla_put_u8) \
    F(nlmsg_alloc_simple) \
    F(nlmsg_append) \
    F(nlmsg_data) \
    F(nlmsg_find_attr) \
    F(nlmsg_free) \
    F(nlmsg_hdr)
/* clang-format on */

#define LIBNL_POINTER(name) __typeof__(name) *(name);
extern struct libnl {
    LIBNL_FUNCTIONS(LIBNL_POINTER)
} libnl;

int libnl_load(struct error *err);
