#include "report/section.h"

#include <string.h>

#include "util/text.h"

extern const struct section explain_section;
extern const struct section limits_section;
extern const struct section network_section;
extern const struct section nodes_section;
extern const struct section workload_section;

const struct section *const sections[] = {
    &explain_section, &limits_section, &workload_section, &network_section, &nodes_section, NULL,
};

bool metric_in_suite(const char *metric, const char *suite)
{
    return text_starts_with(metric, suite) && strchr(".", metric[strlen(suite)]);
}

bool section_applies(const struct section *section, const struct result *result)
{
    for (size_t i = 0; section->suite && i < result->series_count; i++)
        if (metric_in_suite(result->series[i]->key.metric, section->suite))
            return true;
    return !section->suite;
}

bool sections_own(const struct series *series)
{
    for (const struct section *const *at = sections; *at; at++) {
        const struct section *section = *at;
        if (section->owns &&
            (!section->suite || metric_in_suite(series->key.metric, section->suite)) &&
            section->owns(series))
            return true;
    }
    return false;
}
