#include "util/json.h"

#include <limits.h>
#include <math.h>
#include <stdio.h>

#include "common/file.h"
#include "util/text.h"

#define MAX_DEPTH 64

json_object *json_text(const char *text)
{
    AUTO_FREE char *valid = text_valid_utf8(text);

    return json_object_new_string(valid);
}

json_object *json_number(double number)
{
    char digits[32];

    if (!isfinite(number))
        return NULL;
    if (number == rint(number) && fabs(number) < 0x1p53)
        return json_object_new_int64((int64_t)number);
    snprintf(digits, sizeof(digits), "%.12g", number);
    return json_object_new_double_s(number, digits);
}

json_object *json_texts(const char *const *texts)
{
    json_object *array = json_object_new_array();

    for (; texts && *texts; texts++)
        json_push(array, json_text(*texts));
    return array;
}

json_object *json_set(json_object *object, const char *key, json_object *value)
{
    json_object_object_add(object, key, value);
    return value;
}

json_object *json_push(json_object *array, json_object *value)
{
    json_object_array_add(array, value);
    return value;
}

void json_set_text(json_object *object, const char *key, const char *text)
{
    if (text)
        json_set(object, key, json_text(text));
}

void json_set_int(json_object *object, const char *key, int64_t number)
{
    json_set(object, key, json_object_new_int64(number));
}

void json_set_number(json_object *object, const char *key, double number)
{
    json_set(object, key, json_number(number));
}

void json_set_bool(json_object *object, const char *key, bool flag)
{
    json_set(object, key, json_object_new_boolean(flag));
}

json_object *json_ensure_object(json_object *object, const char *key)
{
    json_object *member = json_get(object, key, json_type_object);

    return member ? member : json_set(object, key, json_object_new_object());
}

json_object *json_ensure_array(json_object *object, const char *key)
{
    json_object *member = json_get(object, key, json_type_array);

    return member ? member : json_set(object, key, json_object_new_array());
}

json_object *json_get(json_object *object, const char *key, json_type type)
{
    json_object *member;

    if (!json_object_object_get_ex(object, key, &member) || !json_object_is_type(member, type))
        return NULL;
    return member;
}

const char *json_get_text(json_object *object, const char *key)
{
    return json_object_get_string(json_get(object, key, json_type_string));
}

int64_t json_get_int(json_object *object, const char *key)
{
    return json_object_get_int64(json_get(object, key, json_type_int));
}

double json_get_number(json_object *object, const char *key)
{
    json_object *value =
        json_get(object, key, json_type_int) ?: json_get(object, key, json_type_double);

    return value ? json_object_get_double(value) : NAN;
}

bool json_get_bool(json_object *object, const char *key)
{
    return json_object_get_boolean(json_get(object, key, json_type_boolean));
}

const char *json_text_or_empty(json_object *object, const char *key)
{
    return json_get_text(object, key) ?: "";
}

json_object_iter json_member_at(struct lh_entry *entry)
{
    if (!entry)
        return (json_object_iter){0};
    return (json_object_iter){lh_entry_k(entry), lh_entry_v(entry), entry};
}

json_object_iter json_first_member(json_object *object)
{
    struct lh_table *members = json_object_get_object(object);

    return json_member_at(members ? members->head : NULL);
}

static size_t line_at(const char *text, size_t offset)
{
    size_t line = 1;

    for (size_t i = 0; i < offset; i++)
        line += text[i] == '\n';
    return line;
}

int json_parse(const char *text, size_t length, json_object **value, struct error *err)
{
    if (length > INT_MAX)
        return error_set(err, EFBIG, "more than 2 GiB of JSON");

    json_tokener *tokener = json_tokener_new_ex(MAX_DEPTH);
    json_object *parsed = json_tokener_parse_ex(tokener, text, (int)length);
    enum json_tokener_error failure = json_tokener_get_error(tokener);
    size_t end = json_tokener_get_parse_end(tokener);

    json_tokener_free(tokener);
    if (failure == json_tokener_continue)
        return error_set(err, EINVAL, "the JSON is empty or cut short");
    if (failure != json_tokener_success || end < length) {
        json_object_put(parsed);
        return error_set(err, EINVAL, "line %zu: not JSON: %s", line_at(text, end),
                         failure ? json_tokener_error_desc(failure) : "text follows the value");
    }
    *value = parsed;
    return 0;
}

int json_read_file(const char *path, size_t limit_bytes, json_object **value, struct error *err)
{
    AUTO_FREE char *bytes = NULL;
    AUTO_FREE char *text = NULL;
    size_t length;

    if (file_read(path, limit_bytes, &bytes, &length, err) < 0)
        return error_code(err);
    if (text_decode(bytes, length, &text, &length, err) < 0 ||
        json_parse(text, length, value, err) < 0)
        return error_wrap(err, "%s", path);
    return 0;
}

const char *json_compact(json_object *value)
{
    return json_object_to_json_string_ext(value,
                                          JSON_C_TO_STRING_PLAIN | JSON_C_TO_STRING_NOSLASHESCAPE);
}

void json_get_texts(json_object *object, const char *key, struct strings *texts)
{
    json_object *list = json_get(object, key, json_type_array);

    json_array_foreach (list, item)
        strings_add(texts, json_object_get_string(item) ?: "");
}
