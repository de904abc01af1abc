/* sd-bus, loaded on demand: sd_bus_NAME() is libsystemd.NAME() after libsystemd_load(). */
#pragma once

#include <systemd/sd-bus.h>

#include "common/error.h"

/* clang-format off */
#define LIBSYSTEMD_FUNCTIONS(F) \
    F(call) \
    F(call_method) \
    F(error_free) \
    F(flush_close_unref) \
    F(get_fd) \
    F(get_property_string) \
    F(message_append) \
    F(message_append_array) \
    F(message_close_container) \
    F(message_enter_container) \
    F(message_new_method_call) \
    F(message_open_container) \
    F(message_read) \
    F(message_unref) \
    F(open_system) \
    F(open_user)
/* clang-format on */

#define LIBSYSTEMD_POINTER(name) __typeof__(sd_bus_##name) *(name);
extern struct libsystemd {
    LIBSYSTEMD_FUNCTIONS(LIBSYSTEMD_POINTER)
} libsystemd;

int libsystemd_load(struct error *err);
