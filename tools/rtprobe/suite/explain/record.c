#include "suite/explain/record.h"

#include <string.h>

#include "suite/explain/keys.h"

json_object *records_of(const struct result *result)
{
    return json_get(result->document, EXPLAIN_RECORDS, json_type_array);
}

json_object *record_phases(json_object *record)
{
    return json_get(record, EXPLAIN_PHASES, json_type_array);
}

json_object *record_difference(json_object *record)
{
    return json_get(record, EXPLAIN_DIFFERENCE, json_type_object);
}

json_object *record_params(json_object *record)
{
    return json_get(record, RECORD_PARAMS, json_type_object);
}

static bool same_text(json_object *a, json_object *b, const char *key)
{
    return strcmp(json_text_or_empty(a, key), json_text_or_empty(b, key)) == 0;
}

static bool same_conditions(json_object *a, json_object *b)
{
    return same_text(a, b, RECORD_HOST) && json_object_equal(record_params(a), record_params(b));
}

size_t record_run_number(const struct result *result, json_object *record)
{
    size_t number = 1;

    json_array_foreach (records_of(result), other) {
        if (other == record)
            break;
        number += same_conditions(other, record) && same_text(other, record, RECORD_TARGET);
    }
    return number;
}

char *record_suffix(const struct result *result, json_object *record)
{
    AUTO_FREE char *params = params_text(record_params(record));
    AUTO_STRINGS struct strings parts = {0};
    size_t run = record_run_number(result, record);

    if (*params)
        strings_addf(&parts, " (%s)", params);
    if (result_host_count(result) > 1)
        strings_addf(&parts, " on %s", json_text_or_empty(record, RECORD_HOST));
    if (run > 1)
        strings_addf(&parts, " in run %zu", run);
    return strings_join(&parts, "");
}

json_object *record_baseline(const struct result *result, json_object *record)
{
    json_array_foreach (records_of(result), other)
        if (other == record ||
            (same_conditions(other, record) && json_length(record_phases(other))))
            return other;
    return record;
}

char *record_name(const struct result *result, json_object *record)
{
    AUTO_FREE char *suffix = record_suffix(result, record);
    AUTO_STRINGS struct strings command = {0};

    json_get_texts(record, EXPLAIN_COMMAND, &command);
    return xasprintf("%s%s",
                     command.count ? basename(command.items[0])
                                   : json_text_or_empty(record, RECORD_TARGET),
                     suffix);
}

json_object *record_same_phase(json_object *record, json_object *phase)
{
    json_array_foreach (record_phases(record), own)
        if (same_text(own, phase, EXPLAIN_PHASE))
            return own;
    return NULL;
}

json_object *records_phases_by_name(const struct result *result)
{
    json_object *phases = json_object_new_object();

    json_array_foreach (records_of(result), record)
        json_array_foreach (record_phases(record), phase)
            json_set(phases, json_text_or_empty(phase, EXPLAIN_PHASE), json_object_get(phase));
    return phases;
}
