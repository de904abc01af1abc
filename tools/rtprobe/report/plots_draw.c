/*
 * Saves the charts, and draws them all with one gnuplot process. Its commands contain only file
 * names that rtprobe chose, and never a user's text.
 */
#include <ctype.h>
#include <math.h>
#include <string.h>

#include "report/plots.h"
#include "util/message.h"
#include "util/program.h"
#include "util/quantity.h"

/* Printed after each image. A label holds no newline, so no SVG has this in it. */
#define END_MARK "rtprobe: end of image"
#define END_LINE "\n" END_MARK "\n"
/* After Ctrl-C the charts of the samples so far are still drawn, unless gnuplot hangs. */
#define GRACE_NS (10 * NS_PER_S)

static const char *const script_names[] = {
    [CHART_BARS] = "bars",   [CHART_STACK] = "stack",
    [CHART_LINES] = "lines", [CHART_DISTRIBUTION] = "distribution",
    [CHART_ORDER] = "order", [CHART_RATIOS] = "ratios",
};

static bool has_data(const struct chart *chart)
{
    for (size_t i = 0; i < chart->count; i++)
        if (isfinite(chart->points[i].y))
            return true;
    return false;
}

/* An unused name "TITLE.KIND", with the title cut at its first colon. The caller frees it. */
static char *unique_name(const struct chart *chart, json_object *taken)
{
    char slug[64] = "";
    size_t length = 0;

    for (const char *at = chart->title; *at && *at != ':' && length + 1 < sizeof(slug); at++) {
        if (isascii(*at) && isalnum(*at))
            slug[length++] = (char)(isupper(*at) ? *at - 'A' + 'a' : *at);
        else if (length && slug[length - 1] != '-')
            slug[length++] = '-';
    }
    if (length && slug[length - 1] == '-')
        slug[--length] = '\0';

    const char *stem = length ? slug : "chart", *script = script_names[chart->kind];
    char *name = xasprintf("%s.%s", stem, script);
    for (unsigned number = 2; json_object_object_get_ex(taken, name, NULL); number++) {
        free(name);
        name = xasprintf("%s-%u.%s", stem, number, script);
    }
    json_set(taken, name, NULL);
    return name;
}

/*
 * gnuplot does not notice a failed write, so it prints the images on stdout, and we save them: each
 * chart's SVG and then its PNG.
 */
static int run_gnuplot(const char *gnuplot, const char *scripts, const struct charts *charts,
                       const struct output_dir *dir, char **images, size_t *length,
                       struct error *err)
{
    AUTO_STRINGS struct strings commands = {0};
    AUTO_FREE char *quoted = xcalloc(2 * strlen(scripts) + 1, 1);
    char *to = quoted;

    for (const char *from = scripts; *from; from++)
        to = *from == '\'' ? stpcpy(to, "''") : mempcpy(to, from, 1);
    for (size_t i = 0; i < 2 * charts->count; i++) {
        const struct chart *chart = charts->items[i / 2];
        if (chart->file)
            strings_addf(&commands,
                         "reset session\nto_stdout = 1\ncall '%s/%s.gp' './%s.csv' './%s.%s'\n"
                         "set print '-'\nprint ''\nprint '" END_MARK "'\nunset print\n",
                         quoted, script_names[chart->kind], chart->file, chart->file,
                         i % 2 ? "png" : "svg");
    }

    AUTO_FREE char *input = strings_join(&commands, "");
    return program_run(
        &(struct program){
            .argv = (const char *const[]){gnuplot, "--default-settings", "/dev/stdin", NULL},
            .directory = dir->staging,
            .input = input,
            .timeout_ns = (60 + commands.count) * NS_PER_S,
            .stoppable = true,
            .grace_ns = GRACE_NS,
            .output_length = length,
        },
        images, err);
}

static int save_images(struct charts *charts, const char *images, size_t length,
                       struct output_dir *dir, struct error *err)
{
    const char *start = images;

    for (size_t i = 0; i < 2 * charts->count; i++) {
        struct chart *chart = charts->items[i / 2];
        if (!chart->file)
            continue;

        AUTO_FREE char *name = xasprintf("%s.%s", chart->file, i % 2 ? "png" : "svg");
        const char *end =
            memmem(start, length - (size_t)(start - images), END_LINE, strlen(END_LINE));
        if (!end) {
            error_format(&dir->omission, EIO, "gnuplot did not finish %s/%s", dir->path, name);
            return 0;
        }
        size_t size = (size_t)(end - start);
        if (size && output_dir_add(dir, name, start, size, err) < 0)
            return error_code(err);
        if (size && i % 2 == 0)
            chart->svg = xstrndup(start, size);
        start = end + strlen(END_LINE);
    }
    return 0;
}

int plots_draw(const struct result *result, struct charts *charts, json_object *colours,
               struct output_dir *dir, const char *subdir, struct error *err)
{
    AUTO_JSON json_object *taken = json_object_new_object();
    AUTO_FREE char *gnuplot = NULL;
    AUTO_FREE char *scripts = NULL;
    AUTO_FREE char *images = NULL;
    struct error failure;
    size_t length;

    colours_assign(colours, result);
    for (size_t i = 0; i < charts->count; i++) {
        struct chart *chart = charts->items[i];
        FILE *out;

        if (!has_data(chart))
            continue;
        AUTO_FREE char *name = unique_name(chart, taken);
        chart->file =
            xasprintf("%s/%s%s", subdir, chart->kind == CHART_RATIOS ? "ratios/" : "", name);
        AUTO_FREE char *csv = xasprintf("%s.csv", chart->file);
        if (output_dir_create(dir, csv, &out, err) < 0)
            return error_code(err);
        chart_write_csv(chart, colours, out);
        if (output_dir_close(dir, out, err) < 0)
            return error_code(err);
    }
    if (json_object_object_length(taken) == 0)
        return 0;
    /* Charts are optional. The image for `cluster`, for one, has no scripts for them. */
    if (program_require("gnuplot", "gnuplot-nox", &gnuplot, &failure) < 0 ||
        data_find("plots", &scripts, &failure) < 0) {
        message("the data is saved, but no chart is drawn: %s", failure.message);
        return 0;
    }
    if (run_gnuplot(gnuplot, scripts, charts, dir, &images, &length, &failure) < 0) {
        error_format(&dir->omission, failure.code, "the data is saved, but no chart is drawn: %s",
                     failure.message);
        return 0;
    }
    return save_images(charts, images, length, dir, err);
}
