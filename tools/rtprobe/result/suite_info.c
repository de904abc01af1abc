#include "result/suite_info.h"

#include <fnmatch.h>
#include <string.h>

#include "util/text.h"

bool metric_in_suite(const char *metric, const char *suite)
{
    return text_starts_with(metric, suite) && strchr(".", metric[strlen(suite)]);
}

static const struct suite_info *suite_of(const char *metric)
{
    for (const struct suite_info *suite = suite_infos; suite->name; suite++)
        if (metric_in_suite(metric, suite->name))
            return suite;
    return NULL;
}

const struct metric *metric_find(const char *name, size_t *index)
{
    const struct suite_info *suite = suite_of(name);
    const struct metric *metrics = suite ? *suite->metrics : NULL;

    for (size_t i = 0; metrics && metrics[i].name; i++) {
        if (fnmatch(metrics[i].name, name, 0) != 0)
            continue;
        if (index)
            *index = i;
        return &metrics[i];
    }
    return NULL;
}

const struct option_def *suite_option_find(const char *suite, const char *name)
{
    return suite_of(suite) ? option_find(*suite_of(suite)->options, name) : NULL;
}
