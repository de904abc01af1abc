/* libyaml, loaded on demand: yaml_NAME() is libyaml.NAME() after libyaml_load(). */
#pragma once

#include <yaml.h>

#include "common/error.h"

/* clang-format off */
#define LIBYAML_FUNCTIONS(F) \
    F(event_delete) \
    F(parser_delete) \
    F(parser_initialize) \
    F(parser_parse) \
    F(parser_set_input_string)
/* clang-format on */

#define LIBYAML_POINTER(name) __typeof__(yaml_##name) *(name);
extern struct libyaml {
    LIBYAML_FUNCTIONS(LIBYAML_POINTER)
} libyaml;

int libyaml_load(struct error *err);
