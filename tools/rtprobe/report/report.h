/* What `rtprobe report` writes. */
#pragma once

#include "report/chart.h"
#include "report/document.h"
#include "report/view.h"

/* In the head of every page of ours. */
#define PAGE_MARK "<meta name=\"generator\" content=\"rtprobe\">"

struct named_result {
    char *name;
    struct result *result; /* analysed */
};

/* Pages, Markdown, charts and exports. They replace an earlier report, and nothing else. */
int report_save(const struct named_result *results, size_t count, const char *dir,
                struct error *err);

/* The findings, then each suite, the remarks and the circumstances. `charts` may be NULL. */
void report_write(const struct view *view, const struct charts *charts, struct document *document);

/* The hosts, the targets' versions, the settings and the command. */
void run_details_write(const struct result *result, struct document *document);

void page_begin(FILE *out, const char *title);
void page_link(FILE *out, const char *tag, const char *address, const char *text);
/* The charts of `suite`; with NULL, those of no suite in the view. */
void page_charts(FILE *out, const struct view *view, const struct charts *charts,
                 const char *suite);
void page_end(FILE *out);

/* For github-action-benchmark's customSmallerIsBetter or customBiggerIsBetter. */
void history_write(const struct view *view, enum better better, FILE *out);
