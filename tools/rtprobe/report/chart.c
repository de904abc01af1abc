#include "report/chart.h"

#include <stdarg.h>
#include <string.h>

#include "stats/stats.h"

#define MAX_CURVE_POINTS 200
#define MAX_DOTS 600

struct chart *charts_add(struct charts *charts, enum chart_kind kind, const char *suite,
                         const char *unit, const char *title_format, ...)
{
    struct chart *chart = xcalloc(1, sizeof(*chart));
    va_list arguments;

    chart->kind = kind;
    chart->suite = xstrdup(suite);
    chart->unit = xstrdup(unit);
    va_start(arguments, title_format);
    chart->title = xvasprintf(title_format, arguments);
    va_end(arguments);
    *ARRAY_APPEND(charts->items, charts->count) = chart;
    return chart;
}

void chart_add_point(struct chart *chart, struct chart_point point)
{
    point.target = xstrdup(point.target ? point.target : point.name);
    point.name = xstrdup(point.name);
    point.part = xstrdup(point.part ? point.part : "");
    *ARRAY_APPEND(chart->points, chart->count) = point;
}

void chart_add_curve(struct chart *chart, const struct series *series)
{
    AUTO_FREE double *sorted = xcalloc(series->count, sizeof(double));
    size_t steps = series->count < MAX_CURVE_POINTS ? series->count : MAX_CURVE_POINTS;

    memcpy(sorted, series->samples, series->count * sizeof(double));
    stats_sort(sorted, series->count);
    for (size_t step = 0; steps && step <= steps; step++) {
        size_t rank = step * series->count / steps;
        chart_add_point(chart, (struct chart_point){.name = series->key.target,
                                                    .x = 100.0 * rank / series->count,
                                                    .y = sorted[rank ? rank - 1 : 0]});
    }
}

void chart_add_dots(struct chart *chart, const struct series *series)
{
    size_t stride = series->count <= MAX_DOTS ? 1 : 2 * series->count / MAX_DOTS;

    for (size_t first = 0; first < series->count; first += stride) {
        size_t ends[2] = {first, first};

        for (size_t i = first; i < first + stride && i < series->count; i++) {
            ends[0] = series->samples[i] < series->samples[ends[0]] ? i : ends[0];
            ends[1] = series->samples[i] > series->samples[ends[1]] ? i : ends[1];
        }
        for (size_t i = 0; i < (ends[0] == ends[1] ? 1U : 2U); i++)
            chart_add_point(chart, (struct chart_point){.name = series->key.target,
                                                        .x = series->rounds[ends[i]] + 1.0,
                                                        .y = series->samples[ends[i]]});
    }
}

static void chart_free(struct chart *chart)
{
    for (size_t i = 0; i < chart->count; i++) {
        free((char *)chart->points[i].name);
        free((char *)chart->points[i].part);
        free((char *)chart->points[i].target);
    }
    free(chart->points);
    free(chart->suite);
    free(chart->title);
    free(chart->unit);
    free(chart->x_title);
    free(chart->file);
    free(chart->svg);
    free(chart);
}

void charts_clear(struct charts *charts)
{
    for (size_t i = 0; i < charts->count; i++)
        chart_free(charts->items[i]);
    free(charts->items);
    *charts = (struct charts){0};
}
