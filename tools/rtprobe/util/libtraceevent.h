/* libtraceevent, loaded on demand: NAME() is libtraceevent.NAME() after libtraceevent_load(). */
#pragma once

#include <event-parse.h>
#include <kbuffer.h>

#include "common/error.h"

/* clang-format off */
#define LIBTRACEEVENT_FUNCTIONS(F) \
    F(kbuffer_alloc) \
    F(kbuffer_event_size) \
    F(kbuffer_free) \
    F(kbuffer_load_subbuffer) \
    F(kbuffer_next_event) \
    F(kbuffer_read_event) \
    F(tep_alloc) \
    F(tep_find_field) \
    F(tep_find_function) \
    F(tep_free) \
    F(tep_parse_format) \
    F(tep_parse_kallsyms)
/* clang-format on */

#define LIBTRACEEVENT_POINTER(name) __typeof__(name) *(name);
extern struct libtraceevent {
    LIBTRACEEVENT_FUNCTIONS(LIBTRACEEVENT_POINTER)
} libtraceevent;

int libtraceevent_load(struct error *err);
