/*
 * The answer is the summary that ends a run and opens a report: the failures and the proven
 * differences, the warnings, what is the same, and what is undecided.
 */
#pragma once

#include "report/document.h"
#include "report/view.h"
#include "util/quantity.h"

/* The terminal's output fits in this many lines, for a suite with one task. */
#define SCREEN_LINES 40

/* What a metric measures. It selects the words of a sentence. */
enum resource {
    RESOURCE_TIME,
    RESOURCE_CPU,
    RESOURCE_MEMORY,
    RESOURCE_RATE,
    RESOURCE_OTHER,
};

/* One comparison, either within a result or between two results. */
struct answer_item {
    const struct series *series, *baseline;
    double ratio, low, high; /* NAN if a median is not above 0 */
    enum verdict verdict;    /* better or worse if the difference is proven, however small */
    bool is_slight;          /* proven, but the interval lies within SAME_WITHIN of 1 */
    size_t rounds;
    double rounds_needed;   /* if it is unresolved; see rounds_to_decide() */
    bool is_headline;       /* about a task's main metric, so named even where others are not */
    bool is_secondary;      /* listed after all others, and the first to be left out */
    bool is_in_table;       /* the general table has its ratio */
    enum gate_verdict gate; /* if the gate tested it, the gate's sentences speak for it */

    /* Set by answer_add(). */
    enum resource resource;
    char *name;  /* the metric and its params, without the words that a sentence supplies */
    char *where; /* " on HOST", or "" */
    size_t order;
};

struct answer {
    struct answer_item *items;
    size_t count;
    struct strings gate, failures, warnings; /* sentences */
    bool is_between_results;                 /* a baseline is the same target in an older result */
    bool names_suites, names_hosts;
    const char *round_word; /* "round", or "host" if hosts are pooled */
    double same_within;
};

/* The view must outlive the answer. */
struct answer answer_of(const struct view *view);

void answer_add(struct answer *answer, struct answer_item item);
/* Adds a sentence for each target that failed. `suffix` follows the count of attempts. */
void answer_add_failures(struct answer *answer, const struct result *result, const char *suffix);
/* Adds one sentence, without a full stop, for each kind of warning in the result. */
void warnings_collect(const struct result *result, const char *prefix, struct strings *sentences);

void answer_clear(struct answer *answer);
#define AUTO_ANSWER __attribute__((cleanup(answer_clear)))

/* How far a ratio is from 1, in either direction. */
double answer_item_size(const struct answer_item *item);
/* "total CPU time". The caller frees it. */
char *answer_item_title(const struct answer_item *item);
/* The verdict as a table shows it. */
const char *answer_item_verdict(const struct answer_item *item);
/* "0.68x (0.64-0.78)", or "0.68x" if `low` is NAN. */
struct quantity_text format_ratio(double ratio, double low, double high);
/* The verdict as a reader sees it: "slightly worse" for a proven difference that is "same". */
const char *verdict_words(enum verdict verdict, bool is_slight);

/*
 * How much answer_write() says. Level 0 says everything, and each further one takes fewer lines.
 * Up to ANSWER_EVERY_DIFFERENCE, only the lists of what is the same or undecided get shorter.
 */
enum {
    ANSWER_IN_FULL,
    ANSWER_FOR_PAGE,
    ANSWER_EVERY_DIFFERENCE,
    ANSWER_LEVEL_COUNT = 10,
};

void answer_write(const struct answer *answer, size_t level, struct document *document);

/* Writes the ratios of `suite` that the general table lacks: CPU, memory and other pairs. */
void answer_write_ratios(const struct view *view, const char *suite, struct document *document);
