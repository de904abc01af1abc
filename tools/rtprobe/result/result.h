/* The samples of a run, in one shape for every suite. docs/results.md describes the JSON. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "result/metric.h"
#include "stats/stats.h"
#include "util/json.h"

#define RESULT_FORMAT "rtprobe-result"
#define RESULT_VERSION 1
/* An array of records with "code", "message" and "host". Results of release 0.1.0 lack it. */
#define RESULT_WARNINGS "warnings"

/*
 * Keys that the objects in a suite's own arrays (its "records") may have. Their values are
 * rewritten when results are merged, or when a plan's cells are joined.
 */
#define RECORD_TARGET "target"
#define RECORD_BASELINE "baseline" /* the label of another target */
#define RECORD_HOST "host"
#define RECORD_PARAMS "params"
#define RECORD_ROUND "round"

/* Identifies a series. A result copies the keys that are passed to it. */
struct series_key {
    const char *metric;
    const char *target;
    const char *host;
    json_object *params; /* a caller may pass NULL for {} */
};

struct series {
    struct series_key key;
    char *unit;
    enum better better;
    char *engine; /* for a per-engine metric; only series of one engine are compared */
    double *samples;
    uint32_t *rounds; /* the round of each sample, ascending; a round may repeat */
    size_t count;
    size_t failures;
    struct summary summary;              /* set by result_analyse(), if count > 0 */
    const struct comparison *comparison; /* set by result_analyse(); NULL if there is no ratio */
    /* Set by result_analyse(): this series' entries in the result's `peer_comparisons`. */
    const struct comparison *peers;
    size_t peer_count;
    json_object *extra; /* an object of further JSON keys of this series */
};

/* The verdict is "same" if a ratio's confidence interval is this close to 1. */
#define SAME_WITHIN 0.05

enum verdict {
    VERDICT_UNRESOLVED,
    VERDICT_SAME,
    VERDICT_BETTER,
    VERDICT_WORSE,
};

/* What --detect made of a comparison, from the best outcome to the worst. */
enum gate_verdict {
    GATE_NONE,
    GATE_PASS,
    GATE_UNDECIDED,
    GATE_REGRESSION,
};

struct comparison {
    const struct series *series;
    const struct series *baseline;
    double ratio, ci_low, ci_high;
    double p_value; /* corrected for the number of comparisons on this host */
    size_t pairs;   /* the number of rounds that both series have */
    enum verdict verdict;
    enum gate_verdict gate;
    bool lacks_interval; /* the gate has no bound yet, so `ci_low` or `ci_high` is an extreme */
};

struct result {
    /*
     * The result's JSON object, except for "format", "version", "series" and "comparisons". It
     * always has the arrays named in result_lists[]. A run adds "seed", "started", "command" and
     * "settings", and "interrupted" if it was cut short. A suite may add arrays of objects under
     * keys of its own; the code calls those objects records.
     */
    json_object *document;
    struct series **series; /* in the order of their first appearance */
    size_t series_count;
    struct comparison *comparisons;
    size_t comparison_count;
    /*
     * Where the baseline is no runtime that a user could choose (see target_is_reference()), the
     * other targets are also compared with each other.
     */
    struct comparison *peer_comparisons;
    size_t peer_comparison_count;
    /* A hash table for finding series, and duplicate skips, errors and notes. */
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
/* Returns the series with that key, first adding an empty one if there is none. */
struct series *result_series(struct result *result, const struct series_key *key, const char *unit,
                             enum better better);
void series_add(struct series *series, uint32_t round, double value);
bool result_has_samples(const struct result *result);

struct samples series_samples(const struct series *series);
struct summary series_summarise(const struct series *series);
size_t series_round_count(const struct series *series);
const char *series_engine(const struct series *series); /* "" for none */

/* The top-level array `name`, such as "hosts", or NULL. Borrowed. */
json_object *result_list(const struct result *result, const char *name);
/* The first entry of `list` ("hosts" or "targets") whose `key` equals `name`, or NULL. */
json_object *result_entry(const struct result *result, const char *list, const char *key,
                          const char *name);
/* The first entry of "targets" with that label, or NULL. */
json_object *result_target(const struct result *result, const char *label);
/* The labels of "targets", in order and each once. The caller clears the list. */
struct strings result_labels(const struct result *result);
/* A control target runs the work in no container. */
bool target_is_control(const struct result *result, const char *label);
/* Whether the target is the control, or one of reference_runtimes[]. */
bool target_is_reference(const struct result *result, const char *label);
size_t result_host_count(const struct result *result);
bool result_was_interrupted(const struct result *result);

/*
 * Each of these adds a remark: an entry in "skipped", "errors" or "notes". A duplicate is dropped.
 * In a note, `key->metric` may be NULL.
 */
void result_skip(struct result *result, const struct series_key *key, const char *reason);
void result_error(struct result *result, const struct series_key *key, const char *text);
void result_note(struct result *result, const struct series_key *key, const char *text);

/* The params as "a=10 b=true", sorted by key; "" if there are none. The caller frees it. */
char *params_text(json_object *params);
/* "NAME (PARAMS)", or just "NAME" if there are no params. The caller frees it. */
char *title_with_params(const char *name, json_object *params);
/* "METRIC (PARAMS) of TARGET". The caller frees it. */
char *series_title(struct series_key key);

/*
 * Summarises every series and compares it with its baseline. The baseline is the first of "targets"
 * that has samples with the same metric, params, host and engine.
 */
void result_analyse(struct result *result);
/* NULL if `series` is itself the baseline. `labels` is from result_labels(). */
const struct series *result_baseline(const struct result *result, const struct strings *labels,
                                     const struct series *series);
/* The verdict that follows from a comparison's ratio, interval and p-value. */
enum verdict comparison_verdict(const struct comparison *comparison);
/*
 * The comparison's verdict, except that a proven difference is better or worse even if it is small
 * enough to be "same".
 */
enum verdict comparison_direction(const struct comparison *comparison);
const char *verdict_name(enum verdict verdict);

/* An object with "metric", "target", "host" and "params". The caller frees it. */
json_object *series_key_to_json(const struct series_key *key);
/*
 * Reads "metric", "target", "host" and "params". The key points into `entry`; a missing member is
 * NULL.
 */
struct series_key series_key_from_json(json_object *entry);
/* The array [low, high]. The caller frees it. */
json_object *interval_to_json(double low, double high);
/* The whole result. The caller frees it. */
json_object *result_to_json(const struct result *result);
