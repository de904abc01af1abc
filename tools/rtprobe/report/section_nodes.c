/* The section of the report that compares the hosts and names the outliers. */
#include <math.h>

#include "report/csv.h"
#include "report/nodes.h"
#include "report/section.h"
#include "stats/stats.h"
#include "util/quantity.h"

#define MAX_SENTENCES 5
#define MAX_ROWS 20

static void add_sentence(const struct node_summary *node, struct strings *sentences)
{
    const struct series *series = node->oddest.series;
    AUTO_FREE char *title = series_title(series->key);

    strings_addf(
        sentences,
        "Node %s is oddly %s, in %zu of %zu figures. At the extreme, %s is %s there and %s "
        "on the typical node.",
        node->name, node_verdict(node), node->worse ?: node->better, node->compared, title,
        format_quantity(series->summary.median, series->unit).text,
        format_quantity(node->oddest.typical, series->unit).text);
}

static void find_failed(const struct result *result, struct strings *sentences)
{
    json_object *cluster = json_get(result->document, "cluster", json_type_object);
    json_object *nodes = json_get(cluster, "nodes", json_type_array);
    size_t failed = 0;

    json_array_foreach (nodes, node)
        failed += json_get_text(node, "reason") != NULL;
    if (failed)
        strings_addf(sentences, "%zu of %zu nodes failed; the errors say why.", failed,
                     json_length(nodes));
}

static void find(const struct view *view, struct strings *sentences)
{
    const struct result *result = view->result;
    AUTO_NODES struct nodes nodes = nodes_compare(result);

    find_failed(result, sentences);
    for (size_t i = 0; i < nodes.odd_count && i < MAX_SENTENCES; i++)
        add_sentence(&nodes.items[i], sentences);
    if (nodes.odd_count > MAX_SENTENCES)
        strings_addf(sentences, "In all, %zu of %zu nodes are odd.", nodes.odd_count, nodes.count);
    if (nodes.judged_count && !nodes.odd_count)
        strings_addf(sentences, "None of the %zu nodes is odd.", nodes.judged_count);
    if (nodes.judged_count && nodes.judged_count < nodes.count)
        strings_addf(sentences, "%zu of %zu nodes have too few rounds or peers to be judged.",
                     nodes.count - nodes.judged_count, nodes.count);
}

static void add_row(struct grid *grid, const struct result *result, const struct node_summary *node)
{
    json_object *host = result_entry(result, "hosts", "name", node->name);
    const struct series *series = node->oddest.series;

    grid_row(grid);
    grid_cell(grid, "%s", node->name);
    grid_cell(grid, "%.2fx", exp(node->log_cost));
    grid_cell(grid, "%s", node_verdict(node));
    grid_cell(grid, "%s", json_text_or_empty(host, "kernel"));
    grid_cell(grid, "%s", json_text_or_empty(host, "cpu"));
    if (series) {
        AUTO_FREE char *title = series_title(series->key);
        grid_cell(grid, "%s: %.2fx", title, series->summary.median / node->oddest.typical);
    }
}

static void write_section(const struct result *result, struct document *document)
{
    AUTO_NODES struct nodes nodes = nodes_compare(result);
    AUTO_GRID struct grid grid = {0};

    if (!nodes.count)
        return;
    grid_column(&grid, "node", ALIGN_LEFT);
    grid_column(&grid, "cost", ALIGN_RIGHT);
    grid_column(&grid, "odd", ALIGN_LEFT);
    grid_column(&grid, "kernel", ALIGN_LEFT);
    grid_column(&grid, "cpu", ALIGN_LEFT);
    grid_column(&grid, "oddest figure", ALIGN_LEFT);
    for (size_t i = 0; i < nodes.count && (i < MAX_ROWS || i < nodes.odd_count); i++)
        add_row(&grid, result, &nodes.items[i]);

    document_heading(document, 2, "Nodes");
    document_grid(document, &grid);
    document_paragraph(document,
                       "Cost is the geometric mean of a node's figures divided by the typical "
                       "node's; above 1 is worse.");
    if (grid.row_count < nodes.count)
        document_paragraph(document,
                           "The other %zu nodes were not found odd; nodes.csv has them all.",
                           nodes.count - grid.row_count);
    if (nodes.judged_count < nodes.count)
        document_paragraph(document, "It takes %d nodes with %d rounds each to call one odd.",
                           NODES_MIN_JUDGED, STATS_MIN_ROUNDS);
}

static void draw(const struct result *result, struct charts *charts)
{
    AUTO_NODES struct nodes nodes = nodes_compare(result);

    if (nodes.count < NODES_MIN_JUDGED)
        return;

    struct chart *chart =
        charts_add(charts, CHART_BARS, "nodes", "x", "Cost of nodes, relative to the typical node");
    chart->hint = "lower is better";
    for (size_t i = 0; i < nodes.count && i < MAX_ROWS; i++) {
        const char *kind = i < nodes.odd_count ? "odd nodes" : "other nodes";

        chart_add_point(chart, (struct chart_point){nodes.items[i].name, kind, kind,
                                                    .y = exp(nodes.items[i].log_cost)});
    }
}

static int save(const struct result *result, struct output_dir *dir, struct error *err)
{
    AUTO_NODES struct nodes nodes = nodes_compare(result);
    FILE *out;

    if (!nodes.count)
        return 0;
    if (output_dir_create(dir, "nodes.csv", &out, err) < 0)
        return error_code(err);
    fputs("node,cost,odd,figures,oddly_worse,oddly_better,oddest\n", out);
    for (const struct node_summary *node = nodes.items; node < nodes.items + nodes.count; node++) {
        AUTO_FREE char *oddest =
            node->oddest.series ? series_title(node->oddest.series->key) : NULL;

        csv_write_text(out, node->name, ',');
        csv_write_number(out, exp(node->log_cost), ',');
        fprintf(out, "%s,%zu,%zu,%zu,", node_verdict(node), node->compared, node->worse,
                node->better);
        csv_write_text(out, oddest ?: "", '\n');
    }
    return output_dir_close(dir, out, err);
}

const struct section nodes_section = {
    .find = find,
    .write = write_section,
    .draw = draw,
    .save = save,
};
