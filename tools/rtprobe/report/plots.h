/* Chooses the charts of a result, and saves them as files. */
#pragma once

#include "report/chart.h"
#include "report/view.h"

/* The state while the charts of one table are chosen. */
struct drawing {
    const struct view *view;
    const struct table *table;
    struct charts *charts;
    struct strings targets; /* the targets' labels, including targets that were always skipped */
    bool *drawn;            /* for each group of the table: whether some chart shows it already */
};

/* Adds an empty chart in the unit of `group`. Its title is `title`, the host and `suffix`. */
struct chart *drawing_add_chart(const struct drawing *drawing, enum chart_kind kind,
                                const struct group *group, const char *title, const char *suffix);
/*
 * The target's median and confidence interval in `group`. Its y is NAN if the target has no
 * samples.
 */
struct chart_point median_point(const struct group *group, const char *target);

/* Adds a chart of ratios for each suite. Part of plots_choose(). */
void plots_choose_ratios(const struct view *view, struct charts *charts);

/* Adds the charts of ratios, the general charts of every table, and the sections' own charts. */
void plots_choose(const struct view *view, struct charts *charts);

/*
 * Writes each chart's CSV into `subdir`, and runs gnuplot to draw the SVG and PNG. If gnuplot is
 * missing, prints a message and still succeeds. If it fails, sets the `omission` of `dir`, so that
 * the other files are still saved. `colours` is a JSON object that remembers each target's colour
 * from one call to the next.
 */
int plots_draw(const struct result *result, struct charts *charts, json_object *colours,
               struct output_dir *dir, const char *subdir, struct error *err);

/* Writes the CSV file that the scripts in plots/ read. */
void chart_write_csv(const struct chart *chart, json_object *colours, FILE *out);
/* Gives each target that has no colour yet the next one, in the user's order of targets. */
void colours_assign(json_object *colours, const struct result *result);
