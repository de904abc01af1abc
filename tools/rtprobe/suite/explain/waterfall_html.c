/* Draws a waterfall as inline SVG. Each slice has a tooltip that describes it. */
#include "suite/explain/waterfall.h"
#include "util/quantity.h"

#define NAME_WIDTH 170
#define PLOT_WIDTH 720
#define TIME_WIDTH 70
#define ROW_HEIGHT 20
#define LEGEND_COLUMNS 3

static void write_label(FILE *out, size_t x, size_t row, const char *anchor, const char *text)
{
    fprintf(out, "<text x=\"%zu\" y=\"%zu\" text-anchor=\"%s\" fill=\"currentColor\">", x,
            row * ROW_HEIGHT + 14, anchor);
    html_write_text(out, text);
    fputs("</text>\n", out);
}

static void write_process(const struct waterfall *waterfall, size_t index, size_t row, FILE *out)
{
    const struct waterfall_process *process = &waterfall->processes[index];
    double scale = PLOT_WIDTH / waterfall->wall_ns;

    write_label(out, NAME_WIDTH - 8, row, "end", process->name);
    write_label(out, NAME_WIDTH + PLOT_WIDTH + 8, row, "start",
                format_quantity(process->path_ns, "ns").text);
    fprintf(out, "<path d=\"M%.1f %zuH%.1f\" stroke=\"#999\"/>\n",
            NAME_WIDTH + process->begin_ns * scale, row * ROW_HEIGHT + ROW_HEIGHT / 2,
            NAME_WIDTH + process->end_ns * scale);
    for (size_t i = 0; i < waterfall->slice_count; i++) {
        const struct waterfall_slice *slice = &waterfall->slices[i];
        double length_ns = slice->end_ns - slice->begin_ns;

        if (slice->process != index)
            continue;
        AUTO_FREE char *title =
            xasprintf("%s%s%s: %s", slice->what, slice->detail ? " " : "",
                      slice->detail ? slice->detail : "", format_quantity(length_ns, "ns").text);
        fprintf(out,
                "<rect x=\"%.2f\" y=\"%zu\" width=\"%.2f\" height=\"16\" fill=\"#%06x\"><title>",
                NAME_WIDTH + slice->begin_ns * scale, row * ROW_HEIGHT + 2, length_ns * scale,
                categories[slice->category].colour);
        html_write_text(out, title);
        fputs("</title></rect>\n", out);
    }
}

static bool in_legend(const struct waterfall *waterfall, enum category category)
{
    return waterfall->category_ns[category] > 0 || category == CATEGORY_UNEXPLAINED;
}

static void write_legend(const struct waterfall *waterfall, size_t first_row, FILE *out)
{
    size_t place = 0;

    for (enum category category = 0; category < CATEGORY_COUNT; category++) {
        if (!in_legend(waterfall, category))
            continue;

        double time_ns = waterfall->category_ns[category];
        size_t x = place % LEGEND_COLUMNS * (NAME_WIDTH + PLOT_WIDTH + TIME_WIDTH) / LEGEND_COLUMNS;
        size_t row = first_row + place++ / LEGEND_COLUMNS;
        AUTO_FREE char *text =
            xasprintf("%s: %s (%.0f%%)", categories[category].summary,
                      format_quantity(time_ns, "ns").text, 100 * time_ns / waterfall->wall_ns);

        fprintf(out, "<rect x=\"%zu\" y=\"%zu\" width=\"12\" height=\"12\" fill=\"#%06x\"/>", x,
                row * ROW_HEIGHT + 4, categories[category].colour);
        write_label(out, x + 18, row, "start", text);
    }
}

void waterfall_write_html(const struct waterfall *waterfall, FILE *out)
{
    size_t rows = 1, entries = 0, row = 1;

    for (size_t i = 0; i < waterfall->process_count; i++)
        rows += waterfall_shows(waterfall, i);
    for (enum category category = 0; category < CATEGORY_COUNT; category++)
        entries += in_legend(waterfall, category);
    rows += (entries + LEGEND_COLUMNS - 1) / LEGEND_COLUMNS;

    fprintf(out,
            "<div class=\"scroll\" tabindex=\"0\"><svg class=\"waterfall\" role=\"img\" "
            "viewBox=\"0 0 %d %zu\" font-size=\"12\" shape-rendering=\"crispEdges\" "
            "style=\"width:100%%;min-width:45rem;height:auto\" aria-label=\"Waterfall of ",
            NAME_WIDTH + PLOT_WIDTH + TIME_WIDTH, rows * ROW_HEIGHT);
    html_write_text(out, waterfall->phase);
    fputs("\">\n", out);
    write_label(out, NAME_WIDTH, 0, "start", "0");
    write_label(out, NAME_WIDTH + PLOT_WIDTH, 0, "end",
                format_quantity(waterfall->wall_ns, "ns").text);
    for (size_t i = 0; i < waterfall->process_count; i++)
        if (waterfall_shows(waterfall, i))
            write_process(waterfall, i, row++, out);
    write_legend(waterfall, row, out);
    fputs("</svg></div>", out);
}
