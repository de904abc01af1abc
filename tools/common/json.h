/* The additions to json-c that both rtprobe and rtmini use. */
#pragma once

#include <json-c/json.h>

static inline void json_release(json_object **object)
{
    json_object_put(*object);
}
#define AUTO_JSON __attribute__((cleanup(json_release)))

/* 0 if `array` is NULL or of another type. */
static inline size_t json_length(json_object *array)
{
    return json_object_is_type(array, json_type_array) ? json_object_array_length(array) : 0;
}
