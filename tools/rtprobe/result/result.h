/* What was measured, in one shape for every suite. docs/results.md describes the JSON. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "result/metric.h"
#include "stats/stats.h"
#include "util/json.h"

#define RESULT_FORMAT "rtprobe-result"
#define RESULT_VERSION 1

/* Keys that any suite's records may have. Merging and plans rewrite their values. */
#define RECORD_TARGET "target"
#define RECORD_HOST "host"
#define RECORD_PARAMS "params"
#define RECORD_ROUND "round"

/* What a series is a series of. Borrowed when passed in; owned inside a result. */
struct series_key {
    const char *metric;
    const char *target;
    const char *host;
    json_object *params; /* NULL stands for {} when passed in */
};

struct series {
    struct series_key key;
    char *unit;
    enum better better;
    char *engine; /* set for a per-engine metric: only series with the same are compared */
    double *samples;
    uint32_t *rounds; /* of each sample, ascending; a round may hold several */
    size_t count;
    size_t failures;
    struct summary summary; /* set by result_analyse(), if count > 0 */
    json_object *extra;     /* an object of further keys, stored beside the others */
};

#define SAME_WITHIN 0.05 /* a ratio whose interval is this close to 1 is "same" */

enum verdict {
    VERDICT_UNRESOLVED,
    VERDICT_SAME,
    VERDICT_BETTER,
    VERDICT_WORSE,
};

struct comparison {
    const struct series *series;
    const struct series *baseline;
    double ratio, ci_low, ci_high;
    double p_value; /* corrected for the whole table */
    size_t pairs;
    enum verdict verdict;
};

struct result {
    /*
     * Every top-level key but format, version, series and comparisons: "seed", "started",
     * "command", "settings"; the arrays of objects "hosts", "targets", "skipped", "errors" and
     * "notes"; "interrupted"; and whatever a suite adds under its own name.
     */
    json_object *document;
    struct series **series; /* in the order of their first appearance */
    size_t series_count;
    struct comparison *comparisons;
    size_t comparison_count;
    struct lh_table *index;
};

/* The arrays that every result's document has. Ends with NULL. */
extern const char *const result_lists[];

struct result *result_new(void);
void result_free(struct result *result);

static inline void result_release(struct result **result)
{
    result_free(*result);
}
#define AUTO_RESULT __attribute__((cleanup(result_release)))

struct series *result_find(const struct result *result, const struct series_key *key);
/* Finds the series or adds it, empty. */
struct series *result_series(struct result *result, const struct series_key *key, const char *unit,
                             enum better better);
void series_add(struct series *series, uint32_t round, double value);
bool result_has_samples(const struct result *result);

struct samples series_samples(const struct series *series);
struct summary series_summarise(const struct series *series);
size_t series_round_count(const struct series *series);
const char *series_engine(const struct series *series); /* "" for none */

/* The first entry of `list` ("hosts" or "targets") whose `key` equals `name`, or NULL. */
json_object *result_entry(const struct result *result, const char *list, const char *key,
                          const char *name);
/* The first entry of "targets" with that label, or NULL. */
json_object *result_target(const struct result *result, const char *label);
/* The labels of "targets", in order and each once. The caller clears the list. */
struct strings result_labels(const struct result *result);
/* A control target runs the work in no container. */
bool target_is_control(const struct result *result, const char *label);
size_t result_host_count(const struct result *result);
bool result_was_interrupted(const struct result *result);

/* Each adds one entry, unless the same is there already. `key->metric` may be NULL in a note. */
void result_skip(struct result *result, const struct series_key *key, const char *reason);
void result_error(struct result *result, const struct series_key *key, const char *text);
void result_note(struct result *result, const struct series_key *key, const char *text);

/* The same for equal params, in whatever order their keys stand. The caller frees it. */
char *params_text(json_object *params); /* "a=10 b=true"; "" for none */
/* "NAME (PARAMS)", or just "NAME" if there are no params. The caller frees it. */
char *title_with_params(const char *name, json_object *params);

/*
 * Summarises every series, and compares each with its baseline: the first of "targets" that has
 * samples of that metric with those params on that host.
 */
void result_analyse(struct result *result);
const char *verdict_name(enum verdict verdict);

/* An object with "metric", "target", "host" and "params". The caller frees it. */
json_object *series_key_to_json(const struct series_key *key);
/* The reverse. The key borrows from `entry`, and a member that `entry` lacks is NULL. */
struct series_key series_key_from_json(json_object *entry);
/* The array [low, high]. The caller frees it. */
json_object *interval_to_json(double low, double high);
/* The whole result. The caller frees it. */
json_object *result_to_json(const struct result *result);
