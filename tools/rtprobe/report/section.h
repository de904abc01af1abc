/*
 * A section is a suite's own part of the report: it adjusts the general table, findings and
 * charts, and adds to them. Each suite defines one in suite/NAME/section.c.
 */
#pragma once

#include "report/document.h"
#include "report/plots.h"
#include "report/view.h"
#include "result/output_dir.h"
#include "result/suite_info.h"

/* Every member is optional. */
struct section {
    /*
     * The section applies to a result that has a metric of this suite, and is written after that
     * suite's table. If `suite` is NULL, the section applies to every result, comes last, and
     * writes its own heading.
     */
    const char *suite;

    /*
     * Metrics are grouped into tasks, and each task gets one finding (a summary sentence). Normally
     * a metric named SUITE.TASK.NAME belongs to SUITE.TASK. With this flag the whole suite is one
     * task, and its finding compares every target with the baseline.
     */
    bool is_one_task;
    /*
     * A task's finding is about one of its metrics, called the headline. This lists the metrics to
     * prefer as headlines, most preferred first, and ends with NULL. The default is the task's
     * first metric that has a unit.
     */
    const char *const *headlines;
    /* How many of the first headlines are measured only if the user gives an option. */
    size_t optional_headlines;
    /*
     * Set if METRIC.cpu and METRIC.memory are simply the cost of one operation. They then get
     * charts, and no definition below the table.
     */
    bool costs_are_per_operation;
    /*
     * A numeric param to prefer as the x axis of line charts. It gets a chart even with only two
     * values.
     */
    const char *x_param;
    /* Metrics whose names end with this get charts of their samples, as headline metrics do. */
    const char *chart_samples_suffix;
    /*
     * The top-level key of the suite's verdicts. A result with that key is not empty, even if it
     * has no samples.
     */
    const char *verdicts_key;

    /* Returns true for a series to leave out of the general table, charts and findings. */
    bool (*owns)(const struct series *series);
    /* Whether a finding should rank the targets of `group`. The default is `is_headline`. */
    bool (*ranks)(const struct table *table, const struct group *group, bool is_headline);
    /*
     * Whether `group` only describes the run, as the length of a timed test does. The summary then
     * names it only if it differs, and a shortened table leaves it out.
     */
    bool (*is_incidental)(const struct table *table, const struct group *group);
    /* Adds findings about one of the suite's tables, straight after the general ones. */
    void (*find_in_table)(const struct view *view, const struct table *table,
                          struct strings *sentences);
    /* Runs before a table's general charts, which skip the groups that it sets in `drawn`. */
    void (*draw_table)(struct drawing *drawing);

    /* The callbacks below get the whole analysed result, with all of its hosts. */

    /* Adds findings after those of all tables. */
    void (*find)(const struct view *view, struct strings *sentences);
    /* Writes the section's own tables, for the terminal, the page and Markdown alike. */
    void (*write)(const struct result *result, struct document *document);
    /* Takes the place of `write` on a terminal without --verbose. */
    void (*write_brief)(const struct result *result, struct document *document);
    void (*draw)(const struct result *result, struct charts *charts);
    /* Adds files to the --output directory. */
    int (*save)(const struct result *result, struct output_dir *dir, struct error *err);
};

extern const struct section *const sections[]; /* in registry.c; ends with NULL */

/* The section of the metric's suite. A suite that this build lacks gets an empty section. */
const struct section *section_of(const char *metric);
bool section_applies(const struct section *section, const struct result *result);
/*
 * Whether the metric is one of its suite's optional headlines or the first of the others, or the
 * CPU time or memory of such a headline.
 */
bool metric_is_headline(const char *metric);
bool section_owns(const struct series *series);
