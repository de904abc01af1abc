/* Chooses the charts that open a page: the ratios and their intervals, one chart for each suite. */
#include <math.h>
#include <string.h>

#include "report/answer.h"
#include "report/plots.h"
#include "result/suite_info.h"

#define MAX_ROWS 36
#define MAX_FURTHER_METRICS 4

/* The rows under one heading: one metric, against one baseline. */
static bool share_heading(const struct answer_item *a, const struct answer_item *b)
{
    return a->baseline == b->baseline;
}

static bool is_proven(const struct answer_item *item)
{
    return item->verdict == VERDICT_BETTER || item->verdict == VERDICT_WORSE;
}

struct choice {
    const struct answer *answer;
    struct chart *chart;
    bool *is_left; /* for each item: it belongs in the chart, and is not in it yet */
    size_t rows;
};

/* Adds `lead` and the other items under its heading, unless they would overfill the chart. */
static void add_heading(struct choice *choice, const struct answer_item *lead)
{
    const struct answer *answer = choice->answer;
    AUTO_FREE char *title = answer_item_title(lead);
    AUTO_FREE char *heading =
        xasprintf("%s%s, against %s%s", title, lead->where, lead->baseline->key.target,
                  lead->series->better == BETTER_HIGHER ? " (higher is better)" : "");
    size_t rows = 1;

    for (size_t i = 0; i < answer->count; i++)
        rows += choice->is_left[i] && share_heading(&answer->items[i], lead);
    bool fits = choice->rows == 0 || choice->rows + rows <= MAX_ROWS;
    choice->rows += fits ? rows : 0;
    for (size_t i = 0; i < answer->count; i++) {
        const struct answer_item *item = &answer->items[i];

        if (!choice->is_left[i] || !share_heading(item, lead))
            continue;
        choice->is_left[i] = false;
        if (fits)
            chart_add_point(choice->chart,
                            (struct chart_point){.name = item->series->key.target,
                                                 .part = heading,
                                                 .y = item->ratio,
                                                 .low = item->low,
                                                 .high = item->high,
                                                 .remark = answer_item_verdict(item)});
    }
}

static const struct answer_item *largest_left(const struct choice *choice)
{
    const struct answer_item *largest = NULL;

    for (size_t i = 0; i < choice->answer->count; i++) {
        const struct answer_item *item = &choice->answer->items[i];

        if (choice->is_left[i] && is_proven(item) &&
            (!largest || answer_item_size(item) > answer_item_size(largest)))
            largest = item;
    }
    return largest;
}

/*
 * Draws the main metrics, and then the largest other differences. Where real runtimes are compared
 * with each other, the ratios to builtin or the control would squeeze theirs, and are left out.
 */
static void draw_suite(const struct answer *answer, const char *suite, struct charts *charts)
{
    AUTO_FREE bool *is_left = xcalloc(answer->count + 1, sizeof(bool));
    struct choice choice = {answer, .is_left = is_left};
    bool has_primary = false;

    for (size_t i = 0; i < answer->count; i++) {
        const struct answer_item *item = &answer->items[i];

        /* A logarithmic axis has no place for 0. */
        is_left[i] = metric_in_suite(item->series->key.metric, suite) && item->low > 0;
        has_primary |= is_left[i] && !item->is_secondary;
    }
    for (size_t i = 0; i < answer->count; i++)
        is_left[i] &= !has_primary || !answer->items[i].is_secondary;

    choice.chart =
        charts_add(charts, CHART_RATIOS, suite, "", "%s: ratios and their 95%% intervals", suite);
    choice.chart->hint = "ratio, on a log scale; the grey band is within 5% of 1";
    for (size_t i = 0; i < answer->count; i++)
        if (is_left[i] && answer->items[i].is_headline)
            add_heading(&choice, &answer->items[i]);
    for (size_t i = 0; i < MAX_FURTHER_METRICS && largest_left(&choice); i++)
        add_heading(&choice, largest_left(&choice));
}

void plots_choose_ratios(const struct view *view, struct charts *charts)
{
    AUTO_ANSWER struct answer answer = answer_of(view);

    for (size_t i = 0; i < view->suites.count; i++)
        draw_suite(&answer, view->suites.items[i], charts);
}
