#include "rounds/recorder.h"

#include <fnmatch.h>
#include <stdarg.h>
#include <string.h>

#include "util/cause.h"
#include "util/message.h"

/* Keeps a run with thousands of different errors from taking quadratic time. */
#define ERRORS_TO_SEARCH 200

bool recorder_wants(const struct recorder *recorder, const char *metric)
{
    for (size_t i = 0; i < recorder->filters->count; i++)
        if (fnmatch(recorder->filters->items[i], metric, 0) == 0)
            return true;
    return recorder->filters->count == 0;
}

static bool same_key(const char *message, const char *key)
{
    AUTO_FREE char *own = cause_key(message);

    return strcmp(own, key) == 0;
}

/*
 * Returns whether the target has already failed from this cause. If it did so in the same step,
 * `*message` becomes the earlier one, which differs only in such things as the time taken.
 */
static bool find_earlier(const struct result *result, const char *target, const char **message)
{
    json_object *errors = result_list(result, "errors");
    AUTO_FREE char *whole = cause_key(*message);
    AUTO_FREE char *cause = cause_key(cause_in_message(*message));
    size_t count = json_length(errors);
    bool found = false;

    for (size_t i = count > ERRORS_TO_SEARCH ? count - ERRORS_TO_SEARCH : 0; i < count; i++) {
        json_object *entry = json_object_array_get_idx(errors, i);
        const char *earlier = json_text_or_empty(entry, "message");

        if (strcmp(json_text_or_empty(entry, RECORD_TARGET), target) != 0 ||
            !same_key(cause_in_message(earlier), cause))
            continue;
        found = true;
        if (same_key(earlier, whole)) {
            *message = earlier;
            break;
        }
    }
    return found;
}

void recorder_report(struct recorder *recorder, const struct target *target, json_object *params,
                     const struct error *err)
{
    const struct series_key key = {NULL, target ? target->spec.label : NULL, recorder->host,
                                   params};
    AUTO_FREE char *setting = params_text(params);
    const char *text = err->message;

    if (!find_earlier(recorder->result, target ? key.target : "", &text))
        message("%s%s%s%s%s", target ? target->spec.label : "", *setting ? " " : "", setting,
                target || *setting ? ": " : "", text);
    result_error(recorder->result, &key, text);
    recorder->incomplete = recorder->incomplete || !target || target->named;
}

void recorder_warn(struct recorder *recorder, const char *code, const char *format, ...)
{
    json_object *entry = json_push(json_ensure_array(recorder->result->document, RESULT_WARNINGS),
                                   json_object_new_object());
    va_list arguments;

    va_start(arguments, format);
    AUTO_FREE char *text = xvasprintf(format, arguments);
    va_end(arguments);
    json_set_text(entry, "code", code);
    json_set_text(entry, "message", text);
    json_set_text(entry, RECORD_HOST, recorder->host);
}
