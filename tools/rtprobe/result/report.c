#include "result/report.h"

#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "common/file.h"
#include "result/content.h"
#include "result/plots.h"
#include "util/message.h"

#define PAGE_NAME "index.html"
#define MARKDOWN_NAME "report.md"
#define MARKDOWN_MARK "# rtprobe"

static const char legend[] =
    "A ratio is the target over the baseline, paired round by round, with its 95% interval. It is "
    "\"same\" if that interval lies within 5% of 1, \"better\" or \"worse\" if the difference is "
    "significant after correcting for the whole table, and otherwise \"unresolved\". Whiskers in "
    "the charts are 95% intervals of the median.";

char *report_title(const struct view *view)
{
    AUTO_FREE char *names = strings_join(&view->suites, ", ");

    return xasprintf("rtprobe%s%s", *names ? ": " : "", names);
}

static void write_origin(const struct result *result, struct sheet *sheet)
{
    json_object *hosts = json_get(result->document, "hosts", json_type_array);
    const char *started = json_get_text(result->document, "started");
    const char *description =
        json_get_text(json_get(result->document, "plan", json_type_object), "description");
    size_t count = json_length(hosts);
    const char *name = count ? json_get_text(json_object_array_get_idx(hosts, 0), "name") : NULL;
    AUTO_FREE char *where = count == 1 && name ? xstrdup(name) : xasprintf("%zu hosts", count);

    sheet_paragraph(sheet, "Measured on %s%s%s.", where, started ? ", " : "",
                    started ? started : "");
    if (description)
        sheet_paragraph(sheet, "The plan: %s", description);
}

static void write_findings(const struct view *view, struct sheet *sheet)
{
    AUTO_STRINGS struct strings findings = {0};
    size_t errors = json_length(json_get(view->result->document, "errors", json_type_array));

    findings_collect(view, &findings);
    if (errors)
        strings_addf(&findings, "The run had %zu error%s.", errors, errors == 1 ? "" : "s");
    if (findings.count == 0)
        strings_add(&findings, "There are no targets to rank; the tables give each figure.");
    sheet_list(sheet, &findings);
}

void report_write(const struct view *view, const struct charts *charts, struct sheet *sheet)
{
    AUTO_FREE char *title = report_title(view);

    sheet_heading(sheet, 1, "%s", title);
    write_origin(view->result, sheet);
    sheet_heading(sheet, 2, "Findings");
    write_findings(view, sheet);
    for (size_t i = 0; i < view->suites.count; i++) {
        sheet_heading(sheet, 2, "%s", view->suites.items[i]);
        if (charts)
            page_charts(sheet->out, view, charts, view->suites.items[i]);
        tables_write(view, view->suites.items[i], sheet);
    }
    if (view->result->comparison_count)
        sheet_paragraph(sheet, "%s", legend);
    tables_write(view, NULL, sheet);
    if (charts)
        page_charts(sheet->out, view, charts, NULL);
    remarks_write(view->result, sheet);
    circumstances_write(view->result, sheet);
}

static int create_in(struct folder *folder, const char *prefix, const char *name, FILE **out,
                     struct error *err)
{
    AUTO_FREE char *path = xasprintf("%s%s", prefix, name);

    return folder_create(folder, path, out, err);
}

/* `prefix` is "", or the result's own subfolder with its slash. */
static int save_one(const struct view *view, json_object *colours, struct folder *folder,
                    const char *prefix, struct error *err)
{
    static const char *const exports[] = {
        [BETTER_LOWER] = "benchmark-smaller.json", [BETTER_HIGHER] = "benchmark-bigger.json"};
    AUTO_CHARTS struct charts charts = {0};
    AUTO_FREE char *plots = xasprintf("%splots", prefix);
    AUTO_FREE char *title = report_title(view);
    FILE *out;

    plots_choose(view, &charts);
    if (plots_draw(view->result, &charts, colours, folder, plots, err) < 0 ||
        create_in(folder, prefix, PAGE_NAME, &out, err) < 0)
        return error_code(err);
    page_begin(out, title);
    if (*prefix)
        page_link(out, "nav", "../" PAGE_NAME, "All results");
    report_write(view, &charts, &(struct sheet){.format = &sheet_html, .out = out});
    page_end(out);
    if (folder_close(folder, out, err) < 0 ||
        create_in(folder, prefix, MARKDOWN_NAME, &out, err) < 0)
        return error_code(err);
    report_write(view, NULL, &(struct sheet){.format = &sheet_markdown, .out = out});
    if (folder_close(folder, out, err) < 0)
        return error_code(err);
    for (size_t better = 0; better < ARRAY_SIZE(exports); better++) {
        if (create_in(folder, prefix, exports[better], &out, err) < 0)
            return error_code(err);
        history_write(view, (enum better)better, out);
        if (folder_close(folder, out, err) < 0)
            return error_code(err);
    }
    return 0;
}

static int save_index(const struct named_result *results, const struct view *views, size_t count,
                      struct folder *folder, struct error *err)
{
    struct sheet page = {.format = &sheet_html}, markdown = {.format = &sheet_markdown};
    AUTO_FREE char *title = xasprintf("rtprobe: %zu results", count);

    if (folder_create(folder, PAGE_NAME, &page.out, err) < 0)
        return error_code(err);
    page_begin(page.out, title);
    sheet_heading(&page, 1, "%s", title);
    for (size_t i = 0; i < count; i++) {
        AUTO_FREE char *address = xasprintf("%zu/" PAGE_NAME, i + 1);
        page_link(page.out, "h2", address, results[i].name);
        write_origin(results[i].result, &page);
        write_findings(&views[i], &page);
    }
    page_end(page.out);
    if (folder_close(folder, page.out, err) < 0 ||
        folder_create(folder, MARKDOWN_NAME, &markdown.out, err) < 0)
        return error_code(err);
    for (size_t i = 0; i < count; i++)
        report_write(&views[i], NULL, &markdown);
    return folder_close(folder, markdown.out, err);
}

static int save_views(const struct named_result *results, const struct view *views, size_t count,
                      struct folder *folder, struct error *err)
{
    AUTO_JSON json_object *colours = json_object_new_object();

    if (count == 1)
        return save_one(views, colours, folder, "", err);
    if (save_index(results, views, count, folder, err) < 0)
        return error_code(err);
    for (size_t i = 0; i < count; i++) {
        AUTO_FREE char *prefix = xasprintf("%zu/", i + 1);
        if (save_one(&views[i], colours, folder, prefix, err) < 0)
            return error_code(err);
    }
    return 0;
}

/* The names of our page and Markdown are common ones, so they may be somebody's own files. */
static int refuse_foreign(const struct folder *folder, struct error *err)
{
    for (size_t i = 0; i < folder->names.count; i++) {
        const char *name = basename(folder->names.items[i]);
        const char *mark = strcmp(name, PAGE_NAME) == 0       ? PAGE_MARK
                           : strcmp(name, MARKDOWN_NAME) == 0 ? MARKDOWN_MARK
                                                              : NULL;
        AUTO_FREE char *path = xasprintf("%s/%s", folder->path, folder->names.items[i]);
        AUTO_CLOSE int fd = mark ? open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC) : -1;
        char start[256] = "";

        if (fd >= 0 && read(fd, start, sizeof(start) - 1) > 0 && !strstr(start, mark))
            return error_set(err, EEXIST, "%s is not a report of ours; choose another folder",
                             path);
    }
    return 0;
}

int report_save(const struct named_result *results, size_t count, const char *folder,
                struct error *err)
{
    AUTO_FOLDER struct folder saved = {0};
    AUTO_FREE struct view *views = xcalloc(count, sizeof(*views));

    if (folder_begin(&saved, folder, err) < 0)
        return error_code(err);
    for (size_t i = 0; i < count; i++)
        views[i] = view_of(results[i].result);
    int r = save_views(results, views, count, &saved, err);
    for (size_t i = 0; i < count; i++)
        view_clear(&views[i]);
    if (r < 0 || refuse_foreign(&saved, err) < 0 || folder_commit(&saved, true, err) < 0)
        return error_code(err);
    message("saved %s/" PAGE_NAME, folder);
    return 0;
}
