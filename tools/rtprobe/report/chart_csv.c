/* Lays a chart out as the rows that the scripts in plots/ read. */
#include <math.h>
#include <string.h>

#include "report/answer.h"
#include "report/csv.h"
#include "report/plots.h"
#include "util/quantity.h"
#include "util/text.h"

#define CONTROL_COLOUR 0x777777 /* lines.gp draws a line of this colour dashed */
#define TITLE_WIDTH 70
#define HEADING_WIDTH 110 /* common.gp breaks a long heading into two lines */

/* Okabe and Ito's colours, then Paul Tol's: both sets were made for colour-blind readers. */
static const unsigned palette[] = {0x0072b2, 0xe69f00, 0x009e73, 0xcc79a7, 0x56b4e9, 0xd55e00,
                                   0x332288, 0x999933, 0x882255, 0x44aa99, 0xddcc77, 0x000000};

/* Paul Tol's muted colours, for the parts of a stack. A part must not look like a target. */
static const unsigned part_palette[] = {0x332288, 0xcc6677, 0xddcc77, 0x117733, 0x88ccee, 0x882255};

struct layout {
    const struct chart *chart;
    json_object *colours;
    struct unit_scale scale;
    FILE *out;
    bool titled;
};

/* One row of the CSV file. docs/report.md describes the columns. */
struct record {
    const char *name, *key, *text;
    size_t row, line;
    unsigned colour, key_colour;
    double x, y, low, high;
};

static unsigned colour_of(json_object *colours, const char *label)
{
    if (json_get(json_ensure_object(colours, "controls"), label, json_type_boolean))
        return CONTROL_COLOUR;
    return palette[rank_of(json_ensure_object(colours, "labels"), label) % ARRAY_SIZE(palette)];
}

void colours_assign(json_object *colours, const struct result *result)
{
    AUTO_STRINGS struct strings labels = result_labels(result);

    for (size_t i = 0; i < labels.count; i++) {
        if (target_is_control(result, labels.items[i]))
            json_set_bool(json_ensure_object(colours, "controls"), labels.items[i], true);
        else
            rank_of(json_ensure_object(colours, "labels"), labels.items[i]);
    }
}

/*
 * gnuplot misreads quoted commas and doubled quotes, and its escapes differ between versions. So
 * such characters are written as %XX, which common.gp decodes. The first character is also encoded
 * if a spreadsheet would take it as the start of a formula.
 */
static void write_label(FILE *out, const char *text, size_t width, char end)
{
    AUTO_FREE char *safe = text_printable(text ? text : "");
    size_t shown = 0;

    for (const char *at = safe; *at; at++) {
        if ((*at & 0xc0) != 0x80 && ++shown > width) {
            fputs("...", out);
            break;
        }
        if (strchr("%\"\\,;#", *at) || (at == safe && strchr("=+-@ ", *at)))
            fprintf(out, "%%%02X", *at);
        else
            fputc(*at, out);
        /* gnuplot copies "&#" into an SVG unescaped. An invisible word joiner splits it. */
        if (at[0] == '&' && at[1] == '#')
            fputs("\u2060", out);
    }
    fputc(end, out);
}

static void write_titles(const struct layout *layout)
{
    const struct chart *chart = layout->chart;
    const char *hint = chart->hint ? chart->hint : "";
    const char *unit = strcmp(layout->scale.name, "/s") == 0 ? "per second" : layout->scale.name;

    if (!*unit && chart->meaning && strlen(chart->meaning) + 2 + strlen(hint) <= TITLE_WIDTH)
        unit = chart->meaning;

    AUTO_FREE char *y_title = xasprintf("%s%s%s", unit, *unit && *hint ? ": " : "", hint);

    write_label(layout->out, chart->title, HEADING_WIDTH, ',');
    write_label(layout->out, chart->x_title, TITLE_WIDTH, ',');
    write_label(layout->out, y_title, TITLE_WIDTH, ',');
}

static void write_record(struct layout *layout, struct record record)
{
    bool has_interval = isfinite(record.y) && record.low != record.high;
    double divisor = layout->scale.divisor;
    FILE *out = layout->out;

    write_label(out, record.name, CHART_NAME_WIDTH, ',');
    write_label(out, record.key, CHART_NAME_WIDTH, ',');
    csv_write_number(out, record.x, ',');
    csv_write_number(out, record.y / divisor, ',');
    csv_write_number(out, has_interval ? record.low / divisor : NAN, ',');
    csv_write_number(out, has_interval ? record.high / divisor : NAN, ',');
    write_label(out, record.text, layout->chart->kind == CHART_RATIOS ? HEADING_WIDTH : TITLE_WIDTH,
                ',');

    if (layout->titled)
        fputs(",,,", out);
    else
        write_titles(layout);
    layout->titled = true;
    fprintf(out, "%zu,%zu,0x%06x,0x%06x\n", record.row, record.line, record.colour,
            record.key_colour);
}

static struct quantity_text value_text(const struct layout *layout, double value)
{
    return isfinite(value) ? format_quantity(value, layout->chart->unit)
                           : (struct quantity_text){"not measured"};
}

static void lay_out_bars(struct layout *layout)
{
    const char *part = "";
    size_t row = 0;

    for (size_t i = 0; i < layout->chart->count; i++) {
        const struct chart_point *point = &layout->chart->points[i];
        AUTO_FREE char *text =
            layout->chart->kind == CHART_RATIOS
                ? xasprintf("%s %s", format_ratio(point->y, point->low, point->high).text,
                            point->remark)
                : xstrdup(value_text(layout, point->y).text);

        if (strcmp(point->part, part) != 0)
            write_record(layout,
                         (struct record){.text = point->part, .row = ++row, .x = NAN, .y = NAN});
        part = point->part;
        write_record(layout, (struct record){.name = point->name,
                                             .text = text,
                                             .row = ++row,
                                             .line = 1,
                                             .colour = colour_of(layout->colours, point->target),
                                             .x = NAN,
                                             .y = point->y,
                                             .low = point->low,
                                             .high = point->high});
    }
}

static void lay_out_stack(struct layout *layout)
{
    const struct chart *chart = layout->chart;
    AUTO_JSON json_object *rows = json_object_new_object();
    AUTO_JSON json_object *parts = json_object_new_object();
    AUTO_FREE double *ends = xcalloc(chart->count, sizeof(double));
    AUTO_FREE size_t *last = xcalloc(chart->count, sizeof(size_t));
    AUTO_FREE size_t *measured = xcalloc(chart->count, sizeof(size_t));
    AUTO_FREE size_t *missing = xcalloc(chart->count, sizeof(size_t));

    for (size_t i = 0; i < chart->count; i++) {
        last[rank_of(rows, chart->points[i].name)] = i;
        rank_of(parts, chart->points[i].part);
    }

    for (size_t i = 0; i < chart->count; i++) {
        const struct chart_point *point = &chart->points[i];
        size_t row = rank_of(rows, point->name), part = rank_of(parts, point->part);
        unsigned colour = point->colour ?: part_palette[part % ARRAY_SIZE(part_palette)];
        double start = ends[row];

        (isfinite(point->y) ? measured : missing)[row]++;
        ends[row] += isfinite(point->y) ? point->y : 0;
        AUTO_FREE char *total =
            xasprintf("%s%s", value_text(layout, measured[row] ? ends[row] : NAN).text,
                      measured[row] && missing[row] ? " (part)" : "");
        write_record(layout, (struct record){
                                 .name = point->name,
                                 .key = point->part,
                                 .text = i == last[row] ? total : NULL,
                                 .row = row + 1,
                                 .line = part + 1,
                                 .colour = colour,
                                 .key_colour = colour,
                                 .x = start / layout->scale.divisor,
                                 .y = measured[row] ? ends[row] : NAN,
                             });
    }
}

static void lay_out_lines(struct layout *layout)
{
    AUTO_JSON json_object *lines = json_object_new_object();

    for (size_t i = 0; i < layout->chart->count; i++) {
        const struct chart_point *point = &layout->chart->points[i];
        unsigned colour = colour_of(layout->colours, point->target);

        write_record(layout, (struct record){.name = point->name,
                                             .key = point->name,
                                             .line = rank_of(lines, point->name) + 1,
                                             .colour = colour,
                                             .key_colour = colour,
                                             .x = point->x,
                                             .y = point->y,
                                             .low = point->low,
                                             .high = point->high});
    }
}

void chart_write_csv(const struct chart *chart, json_object *colours, FILE *out)
{
    struct layout layout = {.chart = chart, .colours = colours, .out = out};
    double largest = 0;

    for (size_t i = 0; i < chart->count; i++)
        largest = fmax(largest, fabs(chart->points[i].y));
    layout.scale = unit_scale_for(largest, chart->unit);
    fputs("name,key,x,y,low,high,text,title,x_title,y_title,row,line,colour,key_colour\n", out);
    if (chart->kind == CHART_BARS || chart->kind == CHART_RATIOS)
        lay_out_bars(&layout);
    else if (chart->kind == CHART_STACK)
        lay_out_stack(&layout);
    else
        lay_out_lines(&layout);
}
