/* The parts that the terminal, the page and Markdown have in common. */
#pragma once

#include "report/document.h"
#include "report/view.h"

/* Who is best at each kind of work, and how sure that is. */
void findings_collect(const struct view *view, struct strings *sentences);

/* The general table of `suite` and then its sections. With NULL, the sections of no suite. */
void tables_write(const struct view *view, const char *suite, struct document *document);

/* What was skipped, the errors and the notes. */
void remarks_write(const struct result *result, struct document *document);
