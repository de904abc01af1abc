/* Builds, reads and parses JSON with json-c. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "common/alloc.h"
#include "common/error.h"
#include "common/json.h"

/* A string that is valid UTF-8 whatever bytes `text` holds. */
json_object *json_text(const char *text);
/* An integer if `number` is whole, and null if it is not finite. */
json_object *json_number(double number);
/* An array of the strings in `texts`, which ends with NULL. */
json_object *json_texts(const char *const *texts);

/* json_set() and json_push() take ownership of `value`, and return it. */
json_object *json_set(json_object *object, const char *key, json_object *value);
json_object *json_push(json_object *array, json_object *value);
/* A NULL `text` adds no key. */
void json_set_text(json_object *object, const char *key, const char *text);
void json_set_int(json_object *object, const char *key, int64_t number);
void json_set_number(json_object *object, const char *key, double number);
void json_set_bool(json_object *object, const char *key, bool flag);

/* The object or array under `key`, made if it is not there. Borrowed. */
json_object *json_ensure_object(json_object *object, const char *key);
json_object *json_ensure_array(json_object *object, const char *key);

/* Borrowed. NULL or 0 if `object` is NULL, or if the key is missing or of another type. */
json_object *json_get(json_object *object, const char *key, json_type type);
const char *json_get_text(json_object *object, const char *key);
int64_t json_get_int(json_object *object, const char *key);
bool json_get_bool(json_object *object, const char *key);
/* Appends the items of the array under `key` to `texts`. */
void json_get_texts(json_object *object, const char *key, struct strings *texts);
/* As json_get_text(), with "" for NULL. */
const char *json_text_or_empty(json_object *object, const char *key);
/* An integer or a double; NAN if the key is missing or of another type. */
double json_get_number(json_object *object, const char *key);

/*
 * Declares `json_object *item` and runs the next statement for each element of `array`, or not at
 * all if it is not an array. `array` is evaluated repeatedly. The inner loop runs once and exists
 * only to declare `item`; a `break` leaves `item##_done` at 0, which ends the outer loop too.
 */
#define json_array_foreach(array, item)                                                            \
    for (size_t item##_index = 0, item##_done = 1;                                                 \
         item##_done && item##_index < json_length(array); item##_index++)                         \
        for (json_object * (item) =                                                                \
                 (item##_done = 0, json_object_array_get_idx(array, item##_index));                \
             !item##_done; item##_done = 1)

/*
 * Declares `json_object_iter member` and runs the next statement for each member of `object`, with
 * `member.key` and `member.val` set. Unlike json-c's macros, it accepts NULL or a non-object.
 */
#define json_member_foreach(object, member)                                                        \
    for (json_object_iter member = json_first_member(object); (member).entry;                      \
         (member) = json_member_at((member).entry->next))
json_object_iter json_first_member(json_object *object);
json_object_iter json_member_at(struct lh_entry *entry);

/* Parses exactly one JSON value, nested at most 64 deep. The error names the line. */
int json_parse(const char *text, size_t length, json_object **value, struct error *err);
int json_read_file(const char *path, size_t limit_bytes, json_object **value, struct error *err);

/* The value as one line of text, which is valid until `value` changes. */
const char *json_compact(json_object *value);
