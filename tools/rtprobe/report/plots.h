/* From a result to charts, and from charts to files. */
#pragma once

#include "report/chart.h"
#include "report/view.h"

/* The general charts of every chapter, and those of the sections. */
void plots_choose(const struct view *view, struct charts *charts);

/*
 * Writes each chart's CSV into `subdirectory`, and has gnuplot draw the SVG and PNG. If gnuplot is
 * missing or fails, that is a message and no error. `colours` is an object that keeps the colour of
 * each label from one call to the next.
 */
int plots_draw(const struct result *result, struct charts *charts, json_object *colours,
               struct output_dir *dir, const char *subdir, struct error *err);

/* The file that the scripts in plots/ read. */
void chart_write_csv(const struct chart *chart, json_object *colours, FILE *out);
void colours_assign(json_object *colours, const struct result *result);
