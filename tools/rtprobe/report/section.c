#include "report/section.h"

const struct section *section_of(const char *metric)
{
    static const struct section empty;

    for (const struct section *const *section = sections; *section; section++)
        if ((*section)->suite && metric_in_suite(metric, (*section)->suite))
            return *section;
    return &empty;
}

bool section_applies(const struct section *section, const struct result *result)
{
    for (size_t i = 0; section->suite && i < result->series_count; i++)
        if (metric_in_suite(result->series[i]->key.metric, section->suite))
            return true;
    return !section->suite;
}

bool section_owns(const struct series *series)
{
    const struct section *section = section_of(series->key.metric);

    return section->owns && section->owns(series);
}
