/*
 * A view is a result arranged for a report. It has a table for each suite and host. A table has a
 * group for each metric and set of params. A group has a row for each target.
 */
#pragma once

#include "result/result.h"

struct section;

/* With more hosts than this, a view pools the hosts instead of showing each one. */
#define VIEW_MAX_HOSTS 4

struct row {
    const struct series *series; /* has no samples if every attempt failed */
    const struct comparison *comparison;
    const struct series *cpu, *memory; /* METRIC.cpu and METRIC.memory, or NULL */
    bool is_baseline;
    bool is_control; /* runs in no container */
};

/* The rows of all targets for one metric, with the same params and on one host. */
struct group {
    const char *suite, *host, *metric;
    char *task; /* "SUITE.TASK" for SUITE.TASK.NAME; see section.is_one_task */
    json_object *params;
    char *params_text;
    char *title; /* "METRIC (PARAMS)" */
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
    /*
     * With more than VIEW_MAX_HOSTS hosts, the tables show this result of pool_hosts(). Else NULL.
     */
    struct result *pooled;
    struct strings suites; /* includes suites that have a section but no general table */
    struct group *groups;
    size_t group_count;
    struct table *tables;
    size_t table_count;
};

/* `result` must outlive the view. Series for which section_owns() is true are left out. */
struct view view_of(const struct result *result);
void view_clear(struct view *view);
#define AUTO_VIEW __attribute__((cleanup(view_clear)))

/*
 * Returns an analysed result in which each host is a round, with the host's median as its sample.
 * Returns NULL if there are at most VIEW_MAX_HOSTS hosts. The caller frees the result.
 */
struct result *pool_hosts(const struct result *result);

/* The first group with that metric, or NULL. */
const struct group *table_find(const struct table *table, const char *metric);
/* Returns the main group of the task that `group` belongs to: the one its finding is about. */
const struct group *table_headline(const struct table *table, const struct group *group);
/* See section.is_incidental. */
bool group_is_incidental(const struct table *table, const struct group *group);
/* The label of the table's only target, or NULL if it has several. */
const char *table_only_target(const struct table *table);
/* The target's row, or NULL if the target has no samples. `group` may be NULL. */
const struct row *group_find(const struct group *group, const char *target);

/*
 * Returns the index of `word`, counting distinct words from 0 in order of first appearance. The
 * JSON object `seen` remembers them between calls.
 */
size_t rank_of(json_object *seen, const char *word);
