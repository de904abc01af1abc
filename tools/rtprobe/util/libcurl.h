/* libcurl, loaded on demand: curl_NAME() is libcurl.NAME() after libcurl_load(). */
#pragma once

#include <curl/curl.h>

#include "common/error.h"

/* clang-format off */
#define LIBCURL_FUNCTIONS(F) \
    F(easy_cleanup) \
    F(easy_escape) \
    F(easy_getinfo) \
    F(easy_init) \
    F(easy_reset) \
    F(easy_setopt) \
    F(easy_strerror) \
    F(free) \
    F(multi_add_handle) \
    F(multi_cleanup) \
    F(multi_info_read) \
    F(multi_init) \
    F(multi_perform) \
    F(multi_poll) \
    F(multi_remove_handle) \
    F(slist_append) \
    F(slist_free_all)
/* clang-format on */

#define LIBCURL_POINTER(name) __typeof__(curl_##name) *(name);
extern struct libcurl {
    LIBCURL_FUNCTIONS(LIBCURL_POINTER)
} libcurl;

int libcurl_load(struct error *err);
