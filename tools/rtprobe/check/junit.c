#include "check/junit.h"

#include <string.h>

#include "util/text.h"

static void write_escaped(const char *raw, FILE *out)
{
    AUTO_FREE char *text = text_printable(raw);

    for (const char *at = text; *at; at++) {
        /* U+FFFE and U+FFFF are valid UTF-8, but XML does not allow them. */
        if (text_starts_with(at, "\xef\xbf\xbe") || text_starts_with(at, "\xef\xbf\xbf")) {
            fputs("&#xFFFD;", out);
            at += 2;
        } else {
            fprintf(out, strchr("<>&\"", *at) ? "&#%d;" : "%c", *at);
        }
    }
}

static void write_attribute(const char *name, const char *value, FILE *out)
{
    fprintf(out, " %s=\"", name);
    write_escaped(value, out);
    fputc('"', out);
}

void junit_write_case(const char *suite, const char *name, enum junit_outcome outcome,
                      const char *message, const char *body, FILE *out)
{
    static const char *const elements[] = {"system-out", "failure", "error", "skipped"};

    fputs("    <testcase", out);
    write_attribute("classname", suite, out);
    write_attribute("name", name, out);
    fprintf(out, "><%s", elements[outcome]);
    if (outcome != JUNIT_PASSED)
        write_attribute("message", message, out);
    fputc('>', out);
    write_escaped(body, out);
    fprintf(out, "</%s></testcase>\n", elements[outcome]);
}

void junit_open_suite(const char *name, const size_t counts[JUNIT_OUTCOMES], FILE *out)
{
    fputs("  <testsuite", out);
    write_attribute("name", name, out);
    fprintf(out, " tests=\"%zu\" failures=\"%zu\" errors=\"%zu\" skipped=\"%zu\">\n",
            counts[JUNIT_PASSED] + counts[JUNIT_FAILED] + counts[JUNIT_ERRED] +
                counts[JUNIT_SKIPPED],
            counts[JUNIT_FAILED], counts[JUNIT_ERRED], counts[JUNIT_SKIPPED]);
}

void junit_close_suite(FILE *out)
{
    fputs("  </testsuite>\n", out);
}

void junit_begin(const char *name, FILE *out)
{
    fputs("<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites", out);
    write_attribute("name", name, out);
    fputs(">\n", out);
}

void junit_end(FILE *out)
{
    fputs("</testsuites>\n", out);
}
