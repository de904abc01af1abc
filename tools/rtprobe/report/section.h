/* What a suite adds to the general tables, charts and files: one file, and a row in section.c. */
#pragma once

#include "report/chart.h"
#include "report/document.h"
#include "report/view.h"
#include "result/output_dir.h"
#include "result/result.h"

/* Each function may be NULL, and gets the whole analysed result, with all of its hosts. */
struct section {
    /*
     * The section applies to a result that has a metric "SUITE.*", and follows that suite's table.
     * With NULL it applies to every result, follows all suites, and writes its own heading.
     */
    const char *suite;
    /* True keeps a series out of the general table, charts and findings. */
    bool (*owns)(const struct series *series);
    /* Adds sentences to those that close the table and open the page. */
    void (*find)(const struct view *view, struct strings *sentences);
    /* Called for the terminal, the page and Markdown. */
    void (*write)(const struct result *result, struct document *document);
    void (*draw)(const struct result *result, struct charts *charts);
    /* Adds files to those of --output. */
    int (*save)(const struct result *result, struct output_dir *dir, struct error *err);
};

extern const struct section *const sections[]; /* ends with NULL */

bool section_applies(const struct section *section, const struct result *result);
bool sections_own(const struct series *series);

/* Whether `metric` is "SUITE.*". */
bool metric_in_suite(const char *metric, const char *suite);
