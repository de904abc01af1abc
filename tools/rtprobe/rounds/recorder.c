#include "rounds/recorder.h"

#include <fnmatch.h>
#include <stdarg.h>

#include "util/message.h"

bool recorder_wants(const struct recorder *recorder, const char *metric)
{
    for (size_t i = 0; i < recorder->filters->count; i++)
        if (fnmatch(recorder->filters->items[i], metric, 0) == 0)
            return true;
    return recorder->filters->count == 0;
}

void recorder_report(struct recorder *recorder, const struct target *target, json_object *params,
                     const struct error *err)
{
    const struct series_key key = {NULL, target ? target->spec.label : NULL, recorder->host,
                                   params};
    AUTO_FREE char *setting = params_text(params);

    message("%s%s%s%s%s", target ? target->spec.label : "", *setting ? " " : "", setting,
            target || *setting ? ": " : "", err->message);
    result_error(recorder->result, &key, err->message);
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
