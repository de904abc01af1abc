#include "suite/lifecycle/parts_table.h"

#include <string.h>

#include "driver/op_table.h"
#include "util/quantity.h"
#include "util/text.h"

struct column {
    const char *suffix; /* of the metric, after "lifecycle.PHASE" */
    const char *title;
};

static const struct column cpu_columns[] = {{".cpu.daemon", "daemon"},
                                            {".cpu.runtime", "shim and runtime"},
                                            {".cpu.container", "container"},
                                            {".systemd_cpu", "systemd (not in CPU)"},
                                            {0}};
static const struct column memory_columns[] = {{".memory.daemon", "daemon"},
                                               {".memory.shim", "shim"},
                                               {".memory.container", "container's peak"},
                                               {0}};

#define PHASE_METRIC(id, name, ...) "lifecycle." name,
static const char *const phases[] = {OP_TABLE(PHASE_METRIC, PHASE_METRIC)};

static const struct column *column_of(const struct column *columns, const struct series *series)
{
    for (; columns->suffix; columns++)
        if (text_ends_with(series->key.metric, columns->suffix))
            return columns;
    return NULL;
}

bool lifecycle_is_part(const struct series *series)
{
    return column_of(cpu_columns, series) || column_of(memory_columns, series);
}

/* A row for the target, host and params of `key`. */
static void add_row(struct grid *grid, const struct result *result, const struct column *columns,
                    const char *phase, struct series_key key, const char *title)
{
    grid_row(grid);
    grid_cell(grid, "%s", title);
    for (; columns->suffix; columns++) {
        AUTO_FREE char *metric = xasprintf("%s%s", phase, columns->suffix);

        key.metric = metric;
        const struct series *part = result_find(result, &key);
        grid_cell(grid, "%s",
                  part && part->count ? format_quantity(part->summary.median, part->unit).text
                                      : "");
    }
}

static void add_phase(struct grid *grid, const struct result *result, const struct column *columns,
                      const char *phase)
{
    AUTO_STRINGS struct strings labels = result_labels(result);
    AUTO_JSON json_object *seen = json_object_new_object();
    AUTO_FREE char *prefix = xasprintf("%s.", phase);
    bool many = result_host_count(result) > 1;

    for (size_t k = 0; k < labels.count; k++) {
        for (size_t i = 0; i < result->series_count; i++) {
            const struct series_key *key = &result->series[i]->key;

            if (strcmp(key->target, labels.items[k]) != 0 ||
                !text_starts_with(key->metric, prefix) || !column_of(columns, result->series[i]))
                continue;
            AUTO_FREE char *params = params_text(key->params);
            AUTO_FREE char *title = xasprintf("%s%s%s%s%s", key->target, *params ? " " : "", params,
                                              many ? " on " : "", many ? key->host : "");
            if (json_get(seen, title, json_type_boolean))
                continue;
            if (!json_object_object_length(seen))
                grid_heading_row(grid, phase);
            json_set_bool(seen, title, true);
            add_row(grid, result, columns, phase, *key, title);
        }
    }
}

static void write_table(const struct result *result, const struct column *columns, bool brief,
                        const char *heading, struct document *document)
{
    AUTO_GRID struct grid grid = {0};

    grid_column(&grid, "target", ALIGN_LEFT);
    for (const struct column *column = columns; column->suffix; column++)
        grid_column(&grid, column->title, ALIGN_RIGHT);
    if (brief)
        add_phase(&grid, result, columns, "lifecycle.total");
    bool has_total = grid.row_count > 0;
    for (size_t i = 0; !has_total && i < ARRAY_SIZE(phases); i++)
        add_phase(&grid, result, columns, phases[i]);
    if (!grid.row_count)
        return;
    document_heading(document, 3, "%s", heading);
    document_grid(document, &grid);
}

void lifecycle_write_parts(const struct result *result, struct document *document)
{
    bool brief = document->format == &document_terminal;

    if (result_host_count(result) > VIEW_MAX_HOSTS)
        return;
    write_table(result, cpu_columns, brief, "Who used the CPU time (medians)", document);
    write_table(result, memory_columns, false, "Who holds the memory (medians)", document);
}
