#include "cmd/outline_print.h"

#include <math.h>

#include "report/document.h"
#include "result/conditions.h"
#include "util/quantity.h"

/* No finer than an estimate deserves. The caller frees it. */
static char *rough_time(json_object *entry)
{
    double seconds =
        json_object_get_double(json_object_object_get(entry, "estimate_ns")) / NS_PER_S;

    if (seconds < 100)
        return xasprintf("%.0f s", ceil(seconds));
    return seconds < 6000 ? xasprintf("%.0f min", seconds / 60)
                          : xasprintf("%.1f h", seconds / 3600);
}

static void add_row(struct grid *grid, size_t number, json_object *cell)
{
    json_object *runs = json_get(cell, "runs", json_type_int);
    AUTO_FREE char *title = cell_title(cell);
    AUTO_FREE char *time = rough_time(cell);

    grid_row(grid);
    grid_cell(grid, "%zu", number);
    grid_cell(grid, "%s", runs ? json_compact(runs) : "auto");
    grid_cell(grid, "%s", time);
    grid_cell(grid, "%s", title);
}

void outline_print_table(json_object *outline, FILE *out)
{
    json_object *cells = json_get(outline, "cells", json_type_array);
    json_object *targets = json_get(outline, "targets", json_type_array);
    struct document document = {.format = &document_terminal, .out = out};
    AUTO_STRINGS struct strings names = {0};
    AUTO_GRID struct grid grid = {0};

    if (json_get_text(outline, "description"))
        document_paragraph(&document, "%s", json_get_text(outline, "description"));
    grid_column(&grid, "cell", ALIGN_RIGHT);
    grid_column(&grid, "runs", ALIGN_RIGHT);
    grid_column(&grid, "time", ALIGN_RIGHT);
    grid_column(&grid, "suite and settings", ALIGN_LEFT);
    for (size_t i = 0; i < json_length(cells); i++)
        add_row(&grid, i + 1, json_object_array_get_idx(cells, i));
    document_grid(&document, &grid);

    for (size_t i = 0; i < json_length(targets); i++)
        strings_add(&names, json_object_get_string(json_object_array_get_idx(targets, i)));
    AUTO_FREE char *joined = strings_join(&names, ", ");
    AUTO_FREE char *time = rough_time(outline);
    document_paragraph(&document, "%zu cell%s on %s. Estimated time: %s.", json_length(cells),
                       json_length(cells) == 1 ? "" : "s", joined, time);
}
