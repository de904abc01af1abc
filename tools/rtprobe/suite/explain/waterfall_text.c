/*
 * Draws a waterfall as text. Each column shows the letter of the category that took the most time
 * in that column.
 */
#include <math.h>
#include <string.h>

#include "suite/explain/waterfall.h"
#include "util/quantity.h"
#include "util/text.h"

#define COLUMNS 64
#define NAME_WIDTH 22

static void draw_process(const struct waterfall *waterfall, size_t process, char *cells)
{
    const struct waterfall_process *drawn = &waterfall->processes[process];
    double column_ns = waterfall->wall_ns / COLUMNS;

    for (size_t column = 0; column < COLUMNS; column++) {
        double from_ns = (double)column * column_ns, to_ns = from_ns + column_ns;
        double category_ns[CATEGORY_COUNT] = {0}, total_ns = 0;
        enum category most = 0;

        for (size_t i = 0; i < waterfall->slice_count; i++) {
            const struct waterfall_slice *slice = &waterfall->slices[i];
            double overlap_ns = fmin(slice->end_ns, to_ns) - fmax(slice->begin_ns, from_ns);

            if (slice->process != process || overlap_ns <= 0)
                continue;
            total_ns += overlap_ns;
            category_ns[slice->category] += overlap_ns;
            if (category_ns[slice->category] > category_ns[most])
                most = slice->category;
        }
        if (total_ns >= column_ns / 4)
            cells[column] = categories[most].letter;
        else
            cells[column] = drawn->begin_ns < to_ns && drawn->end_ns > from_ns ? '.' : ' ';
    }
    cells[COLUMNS] = '\0';
}

static void add_processes(const struct waterfall *waterfall, struct strings *lines)
{
    strings_addf(lines, "  %-*s 0%*s", NAME_WIDTH, "", COLUMNS + 1,
                 format_quantity(waterfall->wall_ns, "ns").text);
    for (size_t i = 0; i < waterfall->process_count; i++) {
        const struct waterfall_process *process = &waterfall->processes[i];
        char cells[COLUMNS + 1];

        if (!waterfall_shows(waterfall, i))
            continue;
        AUTO_FREE char *name = text_printable(process->name);
        AUTO_FREE char *title =
            process->pid ? xasprintf("%s %lld", name, (long long)process->pid) : xstrdup(name);
        draw_process(waterfall, i, cells);
        strings_addf(lines, "  %-*s |%s| %s", NAME_WIDTH, title, cells,
                     process->path_ns > 0 ? format_quantity(process->path_ns, "ns").text : "-");
    }
}

/* Adds the legend: the categories from the largest to the smallest, in two columns. */
static void add_categories(const struct waterfall *waterfall, struct strings *lines)
{
    AUTO_STRINGS struct strings cells = {0};
    double unlisted_ns[CATEGORY_COUNT];

    memcpy(unlisted_ns, waterfall->category_ns, sizeof(unlisted_ns));
    for (size_t i = 0; i < CATEGORY_COUNT; i++) {
        enum category next = 0;

        for (enum category category = 0; category < CATEGORY_COUNT; category++)
            if (unlisted_ns[category] > unlisted_ns[next])
                next = category;
        unlisted_ns[next] = -1;

        double time_ns = waterfall->category_ns[next];
        if (time_ns > 0 || next == CATEGORY_UNEXPLAINED)
            strings_addf(&cells, "%c %-29s %3.0f%% %8s", categories[next].letter,
                         categories[next].summary, 100 * time_ns / waterfall->wall_ns,
                         format_quantity(time_ns, "ns").text);
    }
    for (size_t i = 0, rows = (cells.count + 1) / 2; i < rows; i++)
        strings_addf(lines, "  %s%s%s", cells.items[i], i + rows < cells.count ? "     " : "",
                     i + rows < cells.count ? cells.items[i + rows] : "");
}

void waterfall_write_text(const struct waterfall *waterfall, struct document *document)
{
    AUTO_STRINGS struct strings lines = {0};

    add_processes(waterfall, &lines);
    add_categories(waterfall, &lines);
    document_code(document, &lines);
}
