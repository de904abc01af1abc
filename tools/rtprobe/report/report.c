/* Lays out the report of one or more results, and saves it as pages and Markdown. */
#include "report/report.h"

#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "common/file.h"
#include "report/answer.h"
#include "report/plots.h"
#include "util/message.h"

#define PAGE_NAME "index.html"
#define MARKDOWN_NAME "report.md"
#define MARKDOWN_MARK "# rtprobe"

static const char legend[] =
    "A ratio is the target divided by the baseline, paired round by round, with its 95% interval. "
    "It is \"same\" if that interval lies within 5% of 1, \"better\" or \"worse\" if the "
    "difference is significant after correcting for the whole table, and otherwise \"unresolved\". "
    "A significant difference within 5% is \"slightly\" better or worse. "
    "Whiskers in the charts are 95% intervals of the median.";

/* "rtprobe: lifecycle, workload". The caller frees it. */
static char *report_title(const struct view *view)
{
    AUTO_FREE char *names = strings_join(&view->suites, ", ");

    return xasprintf("rtprobe%s%s", *names ? ": " : "", names);
}

static void write_origin(const struct result *result, struct document *document)
{
    const char *started = json_get_text(result->document, "started");
    const char *description =
        json_get_text(json_get(result->document, "plan", json_type_object), "description");
    size_t count = result_host_count(result);
    const char *name =
        count ? json_get_text(json_object_array_get_idx(result_list(result, "hosts"), 0), "name")
              : NULL;
    AUTO_FREE char *where = count == 1 && name ? xstrdup(name) : xasprintf("%zu hosts", count);

    document_paragraph(document, "Measured on %s%s%s.", where, started ? ", " : "",
                       started ? started : "");
    if (description)
        document_prose(document, "The plan: ", description);
}

static void write_findings(const struct view *view, struct document *document)
{
    AUTO_STRINGS struct strings findings = {0};
    AUTO_ANSWER struct answer answer = answer_of(view);
    size_t errors = json_length(result_list(view->result, "errors"));

    answer_write(&answer, ANSWER_FOR_PAGE, document);
    findings_collect(view, false, &findings);
    if (errors)
        strings_addf(&findings, "The run had %zu error%s.", errors, errors == 1 ? "" : "s");
    if (findings.count == 0 && answer.count == 0 && answer.gate.count == 0)
        strings_add(&findings, "There are no targets to rank; the tables give each figure.");
    if (findings.count && answer.count)
        document_paragraph(document, "Other findings:");
    document_list(document, &findings);
}

void report_write(const struct view *view, const struct charts *charts, struct document *document)
{
    AUTO_FREE char *title = report_title(view);

    document_heading(document, 1, "%s", title);
    write_origin(view->result, document);
    document_heading(document, 2, "Findings");
    if (charts)
        page_ratios(document->out, charts);
    write_findings(view, document);
    for (size_t i = 0; i < view->suites.count; i++) {
        document_heading(document, 2, "%s", view->suites.items[i]);
        if (charts)
            page_charts(document->out, view, charts, view->suites.items[i]);
        tables_write(view, view->suites.items[i], document);
    }
    if (view->result->comparison_count)
        document_paragraph(document, "%s", legend);
    tables_write(view, NULL, document);
    if (charts)
        page_charts(document->out, view, charts, NULL);
    remarks_write(view->result, document);
    run_details_write(view->result, document);
}

static int create_in(struct output_dir *dir, const char *prefix, const char *name, FILE **out,
                     struct error *err)
{
    AUTO_FREE char *path = xasprintf("%s%s", prefix, name);

    return output_dir_create(dir, path, out, err);
}

/* Saves one result's report. `prefix` is "", or the result's subdirectory with a final slash. */
static int save_one(const struct view *view, json_object *colours, struct output_dir *dir,
                    const char *prefix, struct error *err)
{
    static const char *const exports[] = {
        [BETTER_LOWER] = "benchmark-smaller.json", [BETTER_HIGHER] = "benchmark-bigger.json"};
    AUTO_CHARTS struct charts charts = {0};
    AUTO_FREE char *plots = xasprintf("%splots", prefix);
    AUTO_FREE char *title = report_title(view);
    FILE *out;

    plots_choose(view, &charts);
    if (plots_draw(view->result, &charts, colours, dir, plots, err) < 0 ||
        create_in(dir, prefix, PAGE_NAME, &out, err) < 0)
        return error_code(err);
    page_begin(out, title);
    if (*prefix)
        page_link(out, "nav", "../" PAGE_NAME, "All results");
    report_write(view, &charts, &(struct document){.format = &document_html, .out = out});
    page_end(out);
    if (output_dir_close(dir, out, err) < 0 || create_in(dir, prefix, MARKDOWN_NAME, &out, err) < 0)
        return error_code(err);
    report_write(view, NULL, &(struct document){.format = &document_markdown, .out = out});
    if (output_dir_close(dir, out, err) < 0)
        return error_code(err);
    for (size_t better = 0; better < ARRAY_SIZE(exports); better++) {
        if (create_in(dir, prefix, exports[better], &out, err) < 0)
            return error_code(err);
        history_write(view, (enum better)better, out);
        if (output_dir_close(dir, out, err) < 0)
            return error_code(err);
    }
    return 0;
}

static int save_index(const struct named_result *results, const struct view *views, size_t count,
                      struct output_dir *dir, struct error *err)
{
    struct document page = {.format = &document_html}, markdown = {.format = &document_markdown};
    AUTO_FREE char *title = xasprintf("rtprobe: %zu results", count);

    if (output_dir_create(dir, PAGE_NAME, &page.out, err) < 0)
        return error_code(err);
    page_begin(page.out, title);
    document_heading(&page, 1, "%s", title);
    for (size_t i = 0; i < count; i++) {
        AUTO_FREE char *address = xasprintf("%zu/" PAGE_NAME, i + 1);
        page_link(page.out, "h2", address, results[i].name);
        write_origin(results[i].result, &page);
        write_findings(&views[i], &page);
    }
    page_end(page.out);
    if (output_dir_close(dir, page.out, err) < 0 ||
        output_dir_create(dir, MARKDOWN_NAME, &markdown.out, err) < 0)
        return error_code(err);
    for (size_t i = 0; i < count; i++)
        report_write(&views[i], NULL, &markdown);
    return output_dir_close(dir, markdown.out, err);
}

static int save_views(const struct named_result *results, const struct view *views, size_t count,
                      struct output_dir *dir, struct error *err)
{
    AUTO_JSON json_object *colours = json_object_new_object();

    if (count == 1)
        return save_one(views, colours, dir, "", err);
    if (save_index(results, views, count, dir, err) < 0)
        return error_code(err);
    for (size_t i = 0; i < count; i++) {
        AUTO_FREE char *prefix = xasprintf("%zu/", i + 1);
        if (save_one(&views[i], colours, dir, prefix, err) < 0)
            return error_code(err);
    }
    return 0;
}

/* index.html and report.md are common names, so never replace one that rtprobe did not write. */
static int refuse_foreign(const struct output_dir *dir, struct error *err)
{
    for (size_t i = 0; i < dir->names.count; i++) {
        const char *name = basename(dir->names.items[i]);
        const char *mark = strcmp(name, PAGE_NAME) == 0       ? PAGE_MARK
                           : strcmp(name, MARKDOWN_NAME) == 0 ? MARKDOWN_MARK
                                                              : NULL;
        AUTO_FREE char *path = xasprintf("%s/%s", dir->path, dir->names.items[i]);
        AUTO_CLOSE int fd = mark ? open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC) : -1;
        char start[256] = "";

        if (fd >= 0 && read(fd, start, sizeof(start) - 1) > 0 && !strstr(start, mark))
            return error_set(err, EEXIST, "%s is not an rtprobe report; choose another directory",
                             path);
    }
    return 0;
}

int report_save(const struct named_result *results, size_t count, const char *dir,
                struct error *err)
{
    AUTO_OUTPUT_DIR struct output_dir saved = {0};
    AUTO_FREE struct view *views = xcalloc(count, sizeof(*views));

    if (output_dir_begin(&saved, dir, err) < 0)
        return error_code(err);
    for (size_t i = 0; i < count; i++)
        views[i] = view_of(results[i].result);
    int r = save_views(results, views, count, &saved, err);
    for (size_t i = 0; i < count; i++)
        view_clear(&views[i]);
    if (r < 0 || refuse_foreign(&saved, err) < 0 || output_dir_commit(&saved, true, err) < 0)
        return error_code(err);
    message("saved %s/" PAGE_NAME, dir);
    return 0;
}
