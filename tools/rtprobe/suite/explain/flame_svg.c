/* Draws flame graphs with their roots at the top. Each frame has a tooltip, and there is no script.
 */
#include <math.h>
#include <string.h>

#include "report/document.h"
#include "suite/explain/flame.h"
#include "suite/explain/keys.h"
#include "suite/explain/tally.h"
#include "symbols/symbol_name.h"
#include "util/quantity.h"
#include "util/text.h"

#define WIDTH 1200
#define ROW_HEIGHT 16
#define HEADING_ROWS 3
#define LEAST_FRAME_WIDTH 3.0
#define CHARACTER_WIDTH 6.7

enum {
    COLOUR_GROUP = 0xd9d9d9,
    COLOUR_USER = 0x9ecae9,
    COLOUR_KERNEL = 0xf5b971,
    COLOUR_STEP = 0xe9e08a,
    COLOUR_SAME = 0xf0f0f0,
    COLOUR_MORE = 0xf0674f,
    COLOUR_LESS = 0x5b9bd5,
};

struct painter {
    const struct flame_picture *picture;
    double scale; /* pixels for each nanosecond */
    size_t first_row;
    struct tally own, other; /* a node's path -> the time of all nodes with that path */
    FILE *out;
};

static const void *key_of(const struct flame_node *node)
{
    /* The table reserves the two highest keys. */
    return (const void *)(uintptr_t)(node->path >> 1);
}

static void sum_paths(const struct flame *flame, struct tally *tally)
{
    for (size_t i = 0; flame && i < flame->count; i++)
        tally_add(tally, key_of(&flame->nodes[i]), flame->nodes[i].total_ns);
}

static unsigned blend(unsigned from, unsigned to, double part)
{
    unsigned colour = 0;

    for (unsigned shift = 0; shift < 24; shift += 8) {
        double first = from >> shift & 0xff, second = to >> shift & 0xff;

        colour |= (unsigned)lround(first + (second - first) * part) << shift;
    }
    return colour;
}

static bool is_compared(const struct painter *painter, const struct flame_node *node)
{
    return painter->picture->other && node->path;
}

static unsigned colour_of(const struct painter *painter, const struct flame_node *node)
{
    if (is_compared(painter, node)) {
        double own_ns = tally_get(&painter->own, key_of(node));
        double other_ns = tally_get(&painter->other, key_of(node));

        return blend(COLOUR_SAME, own_ns > other_ns ? COLOUR_MORE : COLOUR_LESS,
                     fabs(own_ns - other_ns) / fmax(own_ns, other_ns));
    }
    if (node->depth < 2)
        return COLOUR_GROUP;
    if (text_ends_with(node->name, KERNEL_FRAME_SUFFIX))
        return COLOUR_KERNEL;
    return *node->name == '[' && text_ends_with(node->name, "]") ? COLOUR_STEP : COLOUR_USER;
}

static void write_tooltip(const struct painter *painter, const struct flame_node *node)
{
    FILE *out = painter->out;

    fputs("<title>", out);
    html_write_text(out, node->name);
    fprintf(out, ": %s", format_quantity(node->total_ns, "ns").text);
    if (is_compared(painter, node)) {
        fprintf(
            out, " (%+.2f ms against ",
            (tally_get(&painter->own, key_of(node)) - tally_get(&painter->other, key_of(node))) /
                NS_PER_MS);
        html_write_text(out, painter->picture->other_name);
        fputc(')', out);
    }
    fputs("</title>", out);
}

static void write_text(FILE *out, double x, size_t row, const char *text, size_t most_bytes)
{
    size_t length = strnlen(text, most_bytes);

    while (length && (text[length] & 0xc0) == 0x80) /* do not cut a character in two */
        length--;

    AUTO_FREE char *part = xstrndup(text, length);
    fprintf(out, "<text x=\"%.1f\" y=\"%zu\">", x, row * ROW_HEIGHT + 12);
    html_write_text(out, part);
    fputs("</text>", out);
}

static bool is_drawn(const struct flame_node *node, double scale)
{
    return node->total_ns * scale >= LEAST_FRAME_WIDTH;
}

static void write_node(const struct painter *painter, const struct flame_node *node)
{
    double x = node->begin_ns * painter->scale, width = node->total_ns * painter->scale;
    size_t row = painter->first_row + node->depth, room = (size_t)((width - 3) / CHARACTER_WIDTH);

    fputs("<g>", painter->out);
    write_tooltip(painter, node);
    fprintf(painter->out,
            "<rect x=\"%.1f\" y=\"%zu\" width=\"%.1f\" height=\"%d\" fill=\"#%06x\"/>", x,
            row * ROW_HEIGHT, width - 0.5, ROW_HEIGHT - 1, colour_of(painter, node));
    if (room >= 3)
        write_text(painter->out, x + 2, row,
                   node->depth < 2 ? node->name : symbol_without_path(node->name), room);
    fputs("</g>\n", painter->out);
}

static double scale_of(const struct flame_picture *picture)
{
    return WIDTH / fmax(1, fmax(picture->width_ns, picture->flame->total_ns));
}

static size_t rows_of(const struct flame_picture *picture)
{
    const struct flame *flame = picture->flame;
    double scale = scale_of(picture);
    size_t rows = 0;

    for (size_t i = 0; i < flame->count; i++)
        if (is_drawn(&flame->nodes[i], scale) && flame->nodes[i].depth >= rows)
            rows = flame->nodes[i].depth + 1;
    return HEADING_ROWS + rows;
}

static void write_picture(const struct flame_picture *picture, size_t row, FILE *out)
{
    double scale = scale_of(picture);
    struct painter painter = {picture, scale, row + HEADING_ROWS, .out = out};
    AUTO_FREE char *title = xasprintf("%s: a mean wall time of %s", picture->title,
                                      format_quantity(picture->flame->total_ns, "ns").text);
    AUTO_FREE char *legend =
        picture->other
            ? xasprintf("Red takes longer than in %s, and blue less.", picture->other_name)
            : xstrdup("Blue is user space, orange the kernel, and yellow a system call, page fault "
                      "or wait.");

    sum_paths(picture->flame, &painter.own);
    sum_paths(picture->other, &painter.other);
    write_text(out, 2, row + 1, title, SIZE_MAX / 2);
    write_text(out, 2, row + 2, legend, SIZE_MAX / 2);
    for (size_t i = 0; i < picture->flame->count; i++)
        if (is_drawn(&picture->flame->nodes[i], scale))
            write_node(&painter, &picture->flame->nodes[i]);
    tally_clear(&painter.own);
    tally_clear(&painter.other);
}

void flames_write_svg(const struct flame_picture *pictures, size_t count, FILE *out)
{
    size_t rows = 0;

    for (size_t i = 0; i < count; i++)
        rows += rows_of(&pictures[i]);

    fprintf(out,
            "<svg xmlns=\"http://www.w3.org/2000/svg\" class=\"flame\" role=\"img\" "
            "aria-label=\"Flame graph\" viewBox=\"0 0 %d %zu\" font-family=\"monospace\" "
            "font-size=\"11\" style=\"width:100%%;min-width:45rem;height:auto;background:#fff\">\n",
            WIDTH, rows * ROW_HEIGHT);
    for (size_t i = 0, row = 0; i < count; row += rows_of(&pictures[i++]))
        write_picture(&pictures[i], row, out);
    fputs("</svg>\n", out);
}
