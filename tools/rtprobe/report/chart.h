/* A chart's data. It is saved as a small CSV file, which one of the scripts in plots/ draws. */
#pragma once

#include "result/output_dir.h"
#include "result/result.h"

#define CHART_NAME_WIDTH 34 /* a longer name is cut */

enum chart_kind {
    CHART_BARS,         /* a row per point: `name`, and a bar to y with error bars */
    CHART_STACK,        /* a row for each `name`, with a piece of length y for each `part` */
    CHART_LINES,        /* a line for each `name`, through x and y, with error bars */
    CHART_DISTRIBUTION, /* a curve for each `name`: x is the percentage at or below y */
    CHART_ORDER,        /* dots for each `name`: y at round x */
    CHART_RATIOS,       /* a row per point: `name`, and a dot at y on a logarithmic axis */
};

/* In the chart's unit. A y of NAN leaves a gap. Equal `low` and `high` draw no error bar. */
struct chart_point {
    const char *name;
    const char *part;   /* the piece of a stack, or a heading over bars; may be NULL */
    const char *target; /* selects the colour; if NULL, `name` selects it */
    double x, y, low, high;
    unsigned colour;    /* a stack piece's colour, as 0xRRGGBB; 0 for automatic */
    const char *remark; /* a string literal that follows a ratio; may be NULL */
};

struct chart {
    enum chart_kind kind;
    /* The page shows the chart under this suite, or at the end if it has no such suite. */
    char *suite;
    char *title;
    char *unit;          /* the unit of y; see struct metric */
    const char *meaning; /* shown in place of an empty unit; borrowed, may be NULL */
    char *x_title;       /* the title of the x axis; freed with the chart, may be NULL */
    const char *hint;    /* such as "lower is better"; borrowed, may be NULL */
    struct chart_point *points;
    size_t count;
    char *file; /* "plots/NAME", to which ".csv", ".svg" and ".png" are added */
    char *svg;  /* the image, once it is drawn */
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
/* Adds the series' empirical distribution. A long series is thinned to evenly spaced ranks. */
void chart_add_curve(struct chart *chart, const struct series *series);
/*
 * Adds the samples, with their round as x. A long series is split into consecutive groups of
 * samples. Only the minimum and maximum of each group are added, so that outliers stay visible.
 */
void chart_add_dots(struct chart *chart, const struct series *series);
void charts_clear(struct charts *charts);
#define AUTO_CHARTS __attribute__((cleanup(charts_clear)))
