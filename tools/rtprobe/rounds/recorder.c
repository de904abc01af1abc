#include "rounds/recorder.h"

#include <fnmatch.h>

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
