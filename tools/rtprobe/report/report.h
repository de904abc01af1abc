/* What `rtprobe report` writes. */
#pragma once

#include "report/chart.h"
#include "report/document.h"
#include "report/view.h"

/* Marks a page as written by rtprobe, so that a later report may replace it. */
#define PAGE_MARK "<meta name=\"generator\" content=\"rtprobe\">"

struct named_result {
    char *name;
    struct result *result; /* result_analyse() has been called on it */
};

/*
 * Saves the pages, Markdown, charts and exports in `dir`. Replaces an earlier report, but fails
 * rather than replace a page or Markdown file that rtprobe did not write.
 */
int report_save(const struct named_result *results, size_t count, const char *dir,
                struct error *err);

/* Writes the findings, each suite, the remarks and the run's details. `charts` may be NULL. */
void report_write(const struct view *view, const struct charts *charts, struct document *document);

/*
 * Adds the findings: sentences that say which target is best at each task, and how certain that is.
 * With `with_ratios`, they also compare the targets with the baseline.
 */
void findings_collect(const struct view *view, bool with_ratios, struct strings *sentences);

enum table_detail {
    TABLES_WHOLE,
    TABLES_MAIN, /* only the main metric of each task */
};

/* Writes the standard table of `suite` for each host. If `suite` is NULL, does so for every suite.
 */
void general_tables_write(const struct view *view, const char *suite, enum table_detail detail,
                          struct document *document);

/*
 * Writes the standard table of `suite`, and then the suite's own section (see section.h). If
 * `suite` is NULL, writes the sections that belong to no suite.
 */
void tables_write(const struct view *view, const char *suite, struct document *document);

/* Writes the lists of skipped metrics, errors and notes. */
void remarks_write(const struct result *result, struct document *document);

/* Writes the hosts, the targets' versions, the settings and the command. */
void run_details_write(const struct result *result, struct document *document);

void page_begin(FILE *out, const char *title);
void page_link(FILE *out, const char *tag, const char *address, const char *text);
/* Writes the charts of ratios, which page_charts() leaves out. */
void page_ratios(FILE *out, const struct charts *charts);
/* Writes the charts of `suite`. If that is NULL, writes those of no suite in the view. */
void page_charts(FILE *out, const struct view *view, const struct charts *charts,
                 const char *suite);
void page_end(FILE *out);

/* Writes the JSON for github-action-benchmark's customSmallerIsBetter or customBiggerIsBetter. */
void history_write(const struct view *view, enum better better, FILE *out);
