/* Writes the general table of each suite. */
#include <math.h>
#include <string.h>

#include "report/answer.h"
#include "report/report.h"
#include "report/section.h"
#include "result/gate.h"
#include "stats/stats.h"
#include "util/quantity.h"

static void add_median(struct grid *grid, const struct series *series)
{
    grid_cell(grid, "%s",
              series && series->count ? format_quantity(series->summary.median, series->unit).text
                                      : "");
}

static void add_figures(struct grid *grid, const struct series *series)
{
    const struct summary *summary = &series->summary;

    if (series->count == 0) {
        grid_cell(grid, "no samples");
        grid_cell(grid, "%s", "");
        grid_cell(grid, "%s", "");
        return;
    }

    double divisor = unit_scale_for(summary->median, series->unit).divisor;
    add_median(grid, series);
    if (series->rounds[0] == series->rounds[series->count - 1])
        grid_cell(grid, "%s", "");
    else
        grid_cell(grid, "%s%s%s", format_digits(summary->ci_low / divisor).text,
                  summary->ci_low < 0 ? " to " : "-",
                  format_digits(summary->ci_high / divisor).text);
    grid_cell(grid, "%s",
              series->count > 1 ? format_quantity(summary->p95, series->unit).text : "");
}

static void add_ratio(struct grid *grid, const struct row *row)
{
    const struct comparison *comparison = row->comparison;

    if (!comparison) {
        grid_cell(grid, "%s", row->is_baseline ? "baseline" : "");
        grid_cell(grid, "%s", "");
        return;
    }

    enum verdict verdict = comparison_direction(comparison);
    double low = comparison->pairs > 1 && !comparison->lacks_interval ? comparison->ci_low : NAN;
    grid_cell(grid, "%s", format_ratio(comparison->ratio, low, comparison->ci_high).text);
    grid_cell(grid, "%s",
              comparison->gate != GATE_NONE
                  ? gate_verdict_name(comparison->gate)
                  : verdict_words(verdict, verdict != comparison->verdict));
}

static void add_row(struct grid *grid, const struct row *row, const char *name)
{
    grid_row(grid);
    grid_cell(grid, "%s", name);
    add_figures(grid, row->series);
    add_ratio(grid, row);
    add_median(grid, row->cpu);
    add_median(grid, row->memory);
    if (row->series->failures)
        grid_cell(grid, "%zu", row->series->failures);
}

/* A per-engine metric gets a separate heading and baseline for each engine. */
static void add_group(struct grid *grid, const struct group *group)
{
    AUTO_STRINGS struct strings engines = {0};

    for (size_t i = 0; i < group->count; i++)
        if (!strings_contain(&engines, series_engine(group->rows[i].series)))
            strings_add(&engines, series_engine(group->rows[i].series));
    for (size_t i = 0; i < engines.count; i++) {
        const char *engine = engines.items[i];
        bool named = engines.count > 1 && *engine;
        AUTO_FREE char *title =
            xasprintf("%s%s%s%s", group->title, named ? " through " : "", named ? engine : "",
                      group->better == BETTER_HIGHER ? ", higher is better" : "");

        grid_heading_row(grid, title);
        for (const struct row *row = group->rows; row < group->rows + group->count; row++)
            if (strcmp(series_engine(row->series), engine) == 0)
                add_row(grid, row, row->series->key.target);
    }
}

static void add_definition(const struct series *series, struct strings *definitions)
{
    const struct metric *metric = series ? metric_find(series->key.metric, NULL) : NULL;

    if (!metric || !metric->summary)
        return;

    AUTO_FREE char *text = xasprintf("%s: %s", metric->name, metric->summary);
    if (!strings_contain(definitions, text))
        strings_add(definitions, text);
}

/*
 * Writes the definitions of the table's metrics. HTML and Markdown define every metric, since their
 * reader may not have `rtprobe list`. The terminal defines only the CPU and memory columns, and
 * only if they are not per operation but, for example, per gigabyte.
 */
static void define_metrics(const struct table *table, struct document *document)
{
    AUTO_STRINGS struct strings definitions = {0};

    for (const struct group *group = table->groups; group < table->groups + table->count; group++) {
        if (document->format != &document_terminal)
            add_definition(group->rows[0].series, &definitions);
        for (size_t i = 0; i < group->count && !table->section->costs_are_per_operation; i++) {
            add_definition(group->rows[i].cpu, &definitions);
            add_definition(group->rows[i].memory, &definitions);
        }
    }
    document_list(document, &definitions);
}

/*
 * Whether some series has too few rounds for a 95% confidence interval. The table then shows the
 * range of its values instead.
 */
static bool has_too_few_rounds(const struct table *table)
{
    for (size_t i = 0; i < table->count; i++) {
        for (size_t j = 0; j < table->groups[i].count; j++) {
            size_t rounds = series_round_count(table->groups[i].rows[j].series);

            if (rounds > 1 && rounds < STATS_MIN_ROUNDS)
                return true;
        }
    }
    return false;
}

/* One target has nothing to summarise, and takes only a line for each metric. So all are shown. */
static bool is_main(const struct table *table, const struct group *group, bool has_one_target)
{
    const struct group *headline = table_headline(table, group);

    if (group_is_incidental(table, group) && table->count > 1)
        return false;
    return has_one_target || strcmp(headline->metric, group->metric) == 0;
}

static void write_table(const struct table *table, enum table_detail detail,
                        struct document *document)
{
    const char *only_target = table_only_target(table);
    AUTO_GRID struct grid grid = {0};

    grid_column(&grid, only_target ? only_target : "target", ALIGN_LEFT);
    grid_column(&grid, "median", ALIGN_RIGHT);
    grid_column(&grid, "95% interval", ALIGN_RIGHT);
    grid_column(&grid, "p95", ALIGN_RIGHT);
    grid_column(&grid, "ratio", ALIGN_RIGHT);
    grid_column(&grid, "verdict", ALIGN_LEFT);
    grid_column(&grid, "CPU", ALIGN_RIGHT);
    grid_column(&grid, "memory", ALIGN_RIGHT);
    grid_column(&grid, "failures", ALIGN_RIGHT);
    for (size_t i = 0; i < table->count; i++) {
        if (detail == TABLES_MAIN && !is_main(table, &table->groups[i], only_target))
            continue;
        if (only_target)
            add_row(&grid, table->groups[i].rows, table->groups[i].title);
        else
            add_group(&grid, &table->groups[i]);
    }
    document_grid(document, &grid);
    if (has_too_few_rounds(table))
        document_paragraph(document,
                           "An interval from fewer than %d values is only their range, so its "
                           "confidence is below 95%%.",
                           STATS_MIN_ROUNDS);
    define_metrics(table, document);
}

void general_tables_write(const struct view *view, const char *suite, enum table_detail detail,
                          struct document *document)
{
    for (size_t i = 0; i < view->table_count; i++) {
        const struct table *table = &view->tables[i];

        if (suite && strcmp(table->suite, suite) != 0)
            continue;
        if (*table->where)
            document_heading(document, 3, "%s%s", table->suite, table->where);
        if (view->pooled)
            document_paragraph(document, "Each host counts as one sample: its median.");
        write_table(table, detail, document);
    }
}

void tables_write(const struct view *view, const char *suite, struct document *document)
{
    if (suite) {
        general_tables_write(view, suite, TABLES_WHOLE, document);
        answer_write_ratios(view, suite, document);
    }
    for (const struct section *const *at = sections; *at; at++) {
        const struct section *section = *at;
        if (section->write && (suite && section->suite ? strcmp(suite, section->suite) == 0
                                                       : suite == section->suite))
            section->write(view->result, document);
    }
}
