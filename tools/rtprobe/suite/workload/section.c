/* The workload suite's part of the report: speed under load, and the runtime's share of a loss. */
#include <math.h>
#include <string.h>

#include "report/csv.h"
#include "report/view.h"
#include "suite/workload/contention.h"
#include "suite/workload/keys.h"
#include "suite/workload/runs_write.h"
#include "util/text.h"

/* The change of speed, in whole percent. Adding 0 turns -0 into 0. */
static double change_percent(const struct loss *loss)
{
    return round(-100 * loss->loss) + 0.0;
}

static bool starts_title(const struct losses *losses, size_t i)
{
    return i == 0 || strcmp(losses->items[i].title, losses->items[i - 1].title) != 0;
}

static bool same_target(const struct loss *a, const struct loss *b)
{
    return strcmp(a->series->key.target, b->series->key.target) == 0;
}

/* The elapsed time adds nothing if the workload has a metric of its own. */
static bool is_redundant(const struct losses *losses, const struct loss *loss)
{
    const char *metric = loss->series->key.metric;

    if (!text_ends_with(metric, ".elapsed"))
        return false;
    for (size_t i = 0; i < losses->count; i++) {
        const char *other = losses->items[i].series->key.metric;
        if (strcmp(other, metric) != 0 &&
            strncmp(other, metric, strlen(metric) - strlen("elapsed")) == 0)
            return true;
    }
    return false;
}

static void add_speed_cell(struct grid *grid, const struct loss *loss, size_t column)
{
    if (isnan(loss->normalised))
        return;
    while (grid->rows[grid->row_count - 1].cells.count < column)
        grid_cell(grid, "%s", "");
    if (loss->is_solo || isnan(loss->loss))
        grid_cell(grid, "%.2f", loss->normalised);
    else
        grid_cell(grid, "%.2f (%+.0f%%)", loss->normalised, change_percent(loss));
}

static void write_speed_table(const struct losses *losses, struct document *document)
{
    AUTO_STRINGS struct strings loads = {0};
    AUTO_JSON json_object *columns = json_object_new_object();
    AUTO_GRID struct grid grid = {0};

    for (size_t i = 0; i < losses->count; i++)
        if (!strings_contain(&loads, losses->items[i].load))
            strings_add(&loads, losses->items[i].load);
    strings_sort_naturally(&loads);
    grid_column(&grid, "containers:", ALIGN_LEFT);
    for (size_t i = 0; i < loads.count; i++) {
        grid_column(&grid, loads.items[i], ALIGN_RIGHT);
        rank_of(columns, loads.items[i]);
    }
    for (size_t i = 0; i < losses->count; i++) {
        const struct loss *loss = &losses->items[i];

        if (is_redundant(losses, loss))
            continue;
        if (starts_title(losses, i))
            grid_heading_row(&grid, loss->title);
        if (starts_title(losses, i) || !same_target(loss, loss - 1)) {
            grid_row(&grid);
            grid_cell(&grid, "%s", loss->series->key.target);
        }
        add_speed_cell(&grid, loss, 1 + rank_of(columns, loss->load));
    }
    document_heading(document, 3, "Speed of one container, where the baseline alone is 1");
    document_paragraph(document, "In brackets: the change from that target's own speed alone.");
    document_grid(document, &grid);
}

static void write_loss_table(const struct losses *losses, struct document *document)
{
    static const char *const titles[] = {"containers", "loss", "hardware's", "runtime's",
                                         "its 95% interval"};
    AUTO_GRID struct grid grid = {0};
    const char *heading_row = "";

    grid_column(&grid, "target", ALIGN_LEFT);
    for (size_t i = 0; i < ARRAY_SIZE(titles); i++)
        grid_column(&grid, titles[i], ALIGN_RIGHT);
    for (size_t i = 0; i < losses->count; i++) {
        const struct loss *loss = &losses->items[i];

        if (isnan(loss->hardware) || is_redundant(losses, loss))
            continue;
        if (strcmp(heading_row, loss->title) != 0)
            grid_heading_row(&grid, heading_row = loss->title);
        grid_row(&grid);
        grid_cell(&grid, "%s", loss->series->key.target);
        grid_cell(&grid, "%s", loss->load);
        grid_cell(&grid, "%.1f%%", 100 * loss->loss);
        grid_cell(&grid, "%.1f%%", 100 * loss->hardware);
        grid_cell(&grid, "%+.1f%%", 100 * (loss->loss - loss->hardware));
        if (isnan(loss->runtime_low))
            grid_cell(&grid, "too few rounds");
        else
            grid_cell(&grid, "%+.1f%% to %+.1f%%", 100 * loss->runtime_low,
                      100 * loss->runtime_high);
    }
    if (!grid.row_count)
        return;
    document_heading(document, 3, "How much of the loss the runtime causes");
    document_paragraph(document,
                       "The hardware's share is the loss of the same work with no containers.");
    document_grid(document, &grid);
}

static void write_facts(const struct result *result, struct document *document)
{
    AUTO_STRINGS struct strings lines = {0};

    for (size_t i = 0; i < result->series_count; i++) {
        const struct series *series = result->series[i];
        json_object *facts = json_get(series->extra, WORKLOAD_FACTS, json_type_object);

        if (!facts || !metric_in_suite(series->key.metric, "workload"))
            continue;
        const char *metric = series->key.metric, *last_dot = strrchr(metric, '.') ?: metric;
        AUTO_FREE char *text = params_text(facts);
        AUTO_FREE char *line = xasprintf("%.*s: %s", (int)(last_dot - metric), metric, text);
        if (!strings_contain(&lines, line))
            strings_add(&lines, line);
    }
    document_list(document, &lines);
}

static void write_section(const struct result *result, struct document *document)
{
    AUTO_RESULT struct result *pooled = pool_hosts(result);
    AUTO_LOSSES struct losses losses = losses_of(pooled ? pooled : result);

    write_facts(result, document);
    if (losses.count) {
        write_speed_table(&losses, document);
        write_loss_table(&losses, document);
    }
    workload_runs_write_profiles(result, document);
}

/*
 * Adds one sentence about the losses in [first, end), which all have the same title. It describes
 * the heaviest load measured on the first target.
 */
static void describe_heaviest_load(const struct loss *first, const struct loss *end,
                                   struct strings *sentences)
{
    AUTO_STRINGS struct strings changes = {0};
    const struct loss *most = first;

    while (most + 1 < end && same_target(most + 1, first))
        most++;
    for (const struct loss *loss = first; loss < end; loss++)
        if (!loss->is_solo && !isnan(loss->loss) && strcmp(loss->load, most->load) == 0)
            strings_addf(&changes, "%+.0f%% for %s", change_percent(loss),
                         loss->series->key.target);
    if (!changes.count)
        return;

    AUTO_FREE char *text = strings_join(&changes, ", ");
    strings_addf(sentences,
                 "%s: from alone to %s containers, the median speed of one changes by %s.",
                 first->title, most->load, text);
}

/* One finding for each workload, from its first metric. */
static void find(const struct view *view, struct strings *sentences)
{
    const struct result *result = view->result;
    AUTO_RESULT struct result *pooled = pool_hosts(result);
    AUTO_LOSSES struct losses losses = losses_of(pooled ? pooled : result);
    AUTO_STRINGS struct strings described = {0};

    for (size_t first = 0, end; first < losses.count; first = end) {
        const struct series_key *key = &losses.items[first].series->key;
        const char *last_dot = strrchr(key->metric, '.') ?: key->metric;
        AUTO_FREE char *work =
            xasprintf("%.*s %s", (int)(last_dot - key->metric), key->metric, key->host);

        for (end = first + 1; end < losses.count && !starts_title(&losses, end);)
            end++;
        if (strings_contain(&described, work) || is_redundant(&losses, &losses.items[first]))
            continue;
        strings_add(&described, work);
        describe_heaviest_load(&losses.items[first], &losses.items[end], sentences);
    }
}

static void write_loss(FILE *out, const struct loss *loss)
{
    const struct series_key *key = &loss->series->key;
    AUTO_FREE char *params = params_text(key->params);
    const double numbers[] = {
        loss->series->summary.median, loss->normalised,  loss->loss,        loss->hardware,
        loss->loss - loss->hardware,  loss->runtime_low, loss->runtime_high};

    csv_write_text(out, key->host, ',');
    csv_write_text(out, key->metric, ',');
    csv_write_text(out, key->target, ',');
    csv_write_text(out, params, ',');
    for (size_t i = 0; i < ARRAY_SIZE(numbers); i++)
        csv_write_number(out, numbers[i], i + 1 < ARRAY_SIZE(numbers) ? ',' : '\n');
}

static int save(const struct result *result, struct output_dir *dir, struct error *err)
{
    AUTO_LOSSES struct losses losses = losses_of(result);
    FILE *out;

    if (workload_runs_save(result, dir, err) < 0)
        return error_code(err);
    if (!losses.count)
        return 0;
    if (output_dir_create(dir, "losses.csv", &out, err) < 0)
        return error_code(err);
    fputs("host,metric,target,params,median,normalised,loss,hardware_loss,runtime_loss,"
          "runtime_loss_low,runtime_loss_high\n",
          out);
    for (size_t i = 0; i < losses.count; i++)
        write_loss(out, &losses.items[i]);
    return output_dir_close(dir, out, err);
}

/* Reading files and writing them are separate questions, so writing gets its own finding. */
static bool ranks(const struct table *table, const struct group *group, bool is_headline)
{
    if (strcmp(group->metric, "workload.sysbench-fileio.write") == 0)
        return table_find(table, group->metric) == group;
    return is_headline;
}

/*
 * The elapsed time is no result if the workload has figures of its own. For a workload that runs
 * for a set time, it only repeats that setting.
 */
static bool is_incidental(const struct table *table, const struct group *group)
{
    for (const struct group *other = table->groups;
         other < group && text_ends_with(group->metric, ".elapsed"); other++)
        if (*other->unit && strcmp(other->task, group->task) == 0 &&
            strcmp(other->metric, group->metric) != 0)
            return true;
    return false;
}

static void hide_elapsed(struct drawing *drawing)
{
    for (size_t i = 0; i < drawing->table->count; i++)
        drawing->drawn[i] |= is_incidental(drawing->table, &drawing->table->groups[i]);
}

const struct section workload_section = {
    .suite = "workload",
    .headlines = (const char *const[]){"workload.stream.triad", NULL},
    .x_param = WORKLOAD_PARAM_CONTAINERS,
    .chart_samples_suffix = ".latency",
    .ranks = ranks,
    .is_incidental = is_incidental,
    .draw_table = hide_elapsed,
    .find = find,
    .write = write_section,
    .save = save,
};
