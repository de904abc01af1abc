/* A chart is a small CSV file, drawn by one of the scripts in plots/. */
#pragma once

#include "result/output_dir.h"
#include "result/result.h"

#define CHART_NAME_WIDTH 34 /* a longer name is cut */

enum chart_kind {
    CHART_BARS,         /* a row for each point: `name`, and a bar to y with its interval */
    CHART_STACK,        /* a row for each `name`, with a piece of length y for each `part` */
    CHART_LINES,        /* a line for each `name`, through x and y, with intervals */
    CHART_DISTRIBUTION, /* a curve for each `name`: x is the percentage at or below y */
    CHART_ORDER,        /* dots for each `name`: y at round x */
};

/* In the chart's unit. A y of NAN leaves a gap; a `low` equal to `high` is no interval. */
struct chart_point {
    const char *name;
    const char *part;   /* bars: a title over the rows that share it. May be NULL. */
    const char *target; /* gives the colour; with NULL, `name` does */
    double x, y, low, high;
    unsigned colour; /* stack: the part's own, as 0xRRGGBB; 0 leaves it to us */
};

struct chart {
    enum chart_kind kind;
    char *suite; /* on the page, it stands under this suite; at the end if there is none such */
    char *title;
    char *unit;          /* of y, as a metric has it */
    const char *meaning; /* stands in for an empty unit. Not freed; may be NULL. */
    char *x_title;       /* for lines: NULL, or allocated */
    const char *hint;    /* follows the unit: "lower is better". Not freed; may be NULL. */
    struct chart_point *points;
    size_t count;
    char *file; /* "plots/NAME", to which ".csv", ".svg" and ".png" are added */
    char *svg;  /* once it is drawn */
};

struct charts {
    struct chart **items;
    size_t count;
};

__attribute__((format(printf, 5, 6))) struct chart *charts_add(struct charts *charts,
                                                               enum chart_kind kind,
                                                               const char *suite, const char *unit,
                                                               const char *title_format, ...);
/* Copies the strings. */
void chart_add_point(struct chart *chart, struct chart_point point);
/* The empirical distribution; of a long series, at evenly spaced ranks. */
void chart_add_curve(struct chart *chart, const struct series *series);
/* The samples by round; of a long series, the extremes of each stretch, so that outliers stay. */
void chart_add_dots(struct chart *chart, const struct series *series);
void charts_clear(struct charts *charts);
#define AUTO_CHARTS __attribute__((cleanup(charts_clear)))
