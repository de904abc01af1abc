/* The parts of a report that the terminal, the page and Markdown share. */
#pragma once

#include "report/document.h"
#include "report/view.h"

/* Adds the findings: sentences that say which target is best at each task, and how surely. */
void findings_collect(const struct view *view, struct strings *sentences);

/*
 * Writes the general table of `suite` and then the suite's section. With NULL, writes the sections
 * that belong to no suite.
 */
void tables_write(const struct view *view, const char *suite, struct document *document);

/* Writes the lists of skipped metrics, errors and notes. */
void remarks_write(const struct result *result, struct document *document);
