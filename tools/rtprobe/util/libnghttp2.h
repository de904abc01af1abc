/* libnghttp2, loaded on demand: nghttp2_NAME() is libnghttp2.NAME() after libnghttp2_load(). */
#pragma once

#include <nghttp2/nghttp2.h>

#include "common/error.h"

/* clang-format off */
#define LIBNGHTTP2_FUNCTIONS(F) \
    F(http2_strerror) \
    F(session_callbacks_del) \
    F(session_callbacks_new) \
    F(session_callbacks_set_on_data_chunk_recv_callback) \
    F(session_callbacks_set_on_header_callback) \
    F(session_callbacks_set_on_stream_close_callback) \
    F(session_check_request_allowed) \
    F(session_client_new) \
    F(session_del) \
    F(session_get_stream_user_data) \
    F(session_mem_recv) \
    F(session_mem_send) \
    F(session_want_read) \
    F(submit_request) \
    F(submit_settings)
/* clang-format on */

#define LIBNGHTTP2_POINTER(name) __typeof__(nghttp2_##name) *(name);
extern struct libnghttp2 {
    LIBNGHTTP2_FUNCTIONS(LIBNGHTTP2_POINTER)
} libnghttp2;

int libnghttp2_load(struct error *err);
