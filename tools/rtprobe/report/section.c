#include "report/section.h"

#include <string.h>

#include "util/text.h"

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

bool metric_is_headline(const char *metric)
{
    const struct section *section = section_of(metric);

    for (size_t i = 0; section->headlines && i <= section->optional_headlines; i++)
        if (text_starts_with(metric, section->headlines[i]) &&
            text_is_among(metric + strlen(section->headlines[i]),
                          (const char *const[]){"", ".cpu", ".memory", NULL}))
            return true;
    return false;
}
