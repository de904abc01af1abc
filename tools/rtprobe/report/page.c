/* The head, style sheet and charts of an HTML page. A page has no script and fetches nothing. */
#include <string.h>

#include "report/report.h"

static const char style[] =
    ":root{color-scheme:light dark;--text:#1b1f24;--faint:#59636e;--line:#d9dee3;--shade:#f4f6f8;"
    "--better:#00638f;--worse:#b34700}\n"
    "@media(prefers-color-scheme:dark){:root{--text:#e6e9ec;--faint:#a0a9b3;--line:#39414a;"
    "--shade:#20262c;--better:#6cc3f5;--worse:#ffab66}}\n"
    "body{font:16px/1.5 system-ui,sans-serif;color:var(--text);max-width:72rem;margin:0 auto;"
    "padding:.5rem .75rem 3rem;overflow-wrap:anywhere;-webkit-text-size-adjust:100%}\n"
    "h1{font-size:1.6rem;line-height:1.25;margin-bottom:0}h1+p{color:var(--faint);margin-top:.3rem}"
    "\n"
    "h2{font-size:1.25rem;margin-top:2rem;border-bottom:1px solid "
    "var(--line)}h3{font-size:1.05rem}\n"
    "ul{padding-left:1.2rem}li{margin:.4rem 0}p,li{max-width:52rem}\n"
    "pre{background:var(--shade);padding:.75rem;overflow-x:auto;font-size:.85rem;"
    "overflow-wrap:normal}\n"
    ".command{white-space:pre-wrap;overflow-wrap:anywhere}\n"
    ".scroll{overflow-x:auto;margin:1rem 0}\n"
    "table{border-collapse:collapse;font-size:.9rem;font-variant-numeric:tabular-nums;"
    "overflow-wrap:normal}\n"
    "th,td{padding:.2rem .6rem;text-align:left;vertical-align:top;"
    "border-bottom:1px solid var(--line)}\n"
    "thead th{color:var(--faint);white-space:nowrap}.number{text-align:right;white-space:nowrap}\n"
    ".heading th{background:var(--shade)}.heading span{position:sticky;left:.6rem}\n"
    "td:first-child,thead th:first-child{position:sticky;left:0;background:Canvas}\n"
    "@media(max-width:40rem){table{font-size:.75rem}th,td{padding:.2rem .35rem}}\n"
    ".better{color:var(--better);font-weight:600}.worse{color:var(--worse);font-weight:600}\n"
    ".charts{display:grid;grid-template-columns:repeat(auto-fill,minmax(min(28rem,100%),1fr));"
    "column-gap:1rem}\n"
    "figure{margin:0 0 1rem;break-inside:avoid;max-width:40rem}\n"
    ".ratios{margin-bottom:1rem;max-width:50rem}\n"
    "svg{display:block;width:100%;height:auto;pointer-events:none}\n";

void page_begin(FILE *out, const char *title)
{
    fputs("<!DOCTYPE html>\n<html lang=\"en\">\n<head>\n<meta charset=\"utf-8\">\n" PAGE_MARK "\n"
          "<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n"
          "<meta http-equiv=\"Content-Security-Policy\" "
          "content=\"default-src 'none'; style-src 'unsafe-inline'; img-src data:\">\n"
          "<link rel=\"icon\" href=\"data:,\">\n<title>",
          out);
    html_write_text(out, title);
    fprintf(out, "</title>\n<style>\n%s</style>\n</head>\n<body>\n", style);
}

void page_link(FILE *out, const char *tag, const char *address, const char *text)
{
    fprintf(out, "\n<%s><a href=\"", tag);
    html_write_text(out, address);
    fputs("\">", out);
    html_write_text(out, text);
    fprintf(out, "</a></%s>\n", tag);
}

void page_ratios(FILE *out, const struct charts *charts)
{
    for (size_t i = 0; i < charts->count; i++) {
        const struct chart *chart = charts->items[i];
        const char *svg = chart->svg ? strstr(chart->svg, "<svg") : NULL;

        if (chart->kind != CHART_RATIOS || !svg)
            continue;
        fputs("\n<div class=\"ratios\" role=\"img\" aria-label=\"", out);
        html_write_text(out, chart->title);
        fprintf(out, "\">%s</div>\n", svg);
    }
}

void page_charts(FILE *out, const struct view *view, const struct charts *charts, const char *suite)
{
    size_t shown = 0, missing = 0;

    for (size_t i = 0; i < charts->count; i++) {
        const struct chart *chart = charts->items[i];
        const char *svg = chart->svg ? strstr(chart->svg, "<svg") : NULL;

        if (chart->kind == CHART_RATIOS)
            continue;
        if (suite ? strcmp(chart->suite, suite) != 0 : strings_contain(&view->suites, chart->suite))
            continue;
        missing += chart->file && !svg;
        if (!svg)
            continue;
        fprintf(out, "%s<figure role=\"img\" aria-label=\"",
                shown++ ? "" : "\n<div class=\"charts\">\n");
        html_write_text(out, chart->title);
        fprintf(out, "\">%s</figure>\n", svg);
    }
    if (shown)
        fputs("</div>\n", out);
    if (missing)
        fputs("\n<p>The charts could not be drawn: gnuplot (the package gnuplot-nox) is "
              "missing or could not be run.</p>\n",
              out);
}

void page_end(FILE *out)
{
    fputs("\n</body>\n</html>\n", out);
}
