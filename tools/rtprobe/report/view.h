/* A result in the order that people read it: by suite, host, metric, params and target. */
#pragma once

#include "result/result.h"

struct section;

/* With more hosts, the view shows figures across them, and not each host's own. */
#define VIEW_MAX_HOSTS 4

struct row {
    const struct series *series; /* may have no samples, if all failed */
    const struct comparison *comparison;
    const struct series *cpu, *memory; /* METRIC.cpu and METRIC.memory, or NULL */
    bool is_baseline;
    bool is_control; /* runs in no container */
};

/* The targets of one metric, under the same params and on one host. */
struct group {
    const char *suite, *host, *metric;
    char *task; /* "workload.stream" for workload.stream.copy; see section.is_one_task */
    json_object *params;
    char *params_text;
    char *title; /* "network.bandwidth (stress=true)" */
    const char *unit;
    enum better better;
    struct row *rows;
    size_t count;
};

/* The groups of one suite on one host. */
struct table {
    const char *suite, *host;
    const struct section *section; /* never NULL */
    char *where;                   /* " on HOST"; "" if the result has one host */
    const struct group *groups;
    size_t count;
};

struct view {
    const struct result *result;
    /* With many hosts: a result in which each host is a round, and its median the sample. */
    struct result *pooled;
    struct strings suites; /* also those that a section owns whole */
    struct group *groups;
    size_t group_count;
    struct table *tables;
    size_t table_count;
};

/* Borrows `result`. Leaves out the series that a section owns. */
struct view view_of(const struct result *result);
void view_clear(struct view *view);
#define AUTO_VIEW __attribute__((cleanup(view_clear)))

/* The `pooled` of a view: analysed, and new. NULL if the hosts are few enough to show each. */
struct result *pool_hosts(const struct result *result);

/* The first such group, or NULL. */
const struct group *table_find(const struct table *table, const char *metric);
/* The group that speaks for the kind of work of `group`. */
const struct group *table_headline(const struct table *table, const struct group *group);
/* NULL if the table has several targets. */
const char *table_only_target(const struct table *table);
/* NULL unless that target has samples. `group` may be NULL. */
const struct row *group_find(const struct group *group, const char *target);

/* Numbers words from 0 in the order in which they are first seen. `seen` is an object. */
size_t rank_of(json_object *seen, const char *word);

/* Free the table with lh_table_free(). */
struct lh_table *comparisons_by_series(const struct result *result);
const struct comparison *comparison_of(struct lh_table *table, const struct series *series);
