/* Puts the answer into sentences, at a chosen level of detail. */
#include <math.h>
#include <string.h>

#include "report/answer.h"
#include "result/gate.h"
#include "result/suite_info.h"
#include "stats/stats.h"

#define ALL SIZE_MAX

/* How many sentences a list may have, and how many metrics each may name. */
struct limits_of_list {
    size_t sentences, names;
};

static const struct level {
    struct limits_of_list proven, others;
    bool by_pair; /* one sentence for each pair of targets, not for each pair and resource */
    bool without_secondary;
} levels[ANSWER_LEVEL_COUNT] = {
    [ANSWER_IN_FULL] = {{ALL, ALL}, {ALL, ALL}},
    [ANSWER_FOR_PAGE] = {{ALL, ALL}, {12, 4}},
    [ANSWER_EVERY_DIFFERENCE] = {{ALL, ALL}, {3, 1}},
    {{ALL, 6}, {3, 1}},
    {{ALL, 3}, {3, 1}},
    {{ALL, 6}, {2, 1}, .without_secondary = true},
    {{ALL, 2}, {2, 1}, .without_secondary = true},
    {{ALL, 2}, {1, 1}, .by_pair = true, .without_secondary = true},
    {{6, 1}, {1, 1}, .by_pair = true, .without_secondary = true},
    {{3, 1}, {1, 1}, .by_pair = true, .without_secondary = true},
};

static const struct {
    const char *noun;
    const char *verb, *better, *worse, *object; /* "runc VERB WORSE OBJECT than crun" */
} words[] = {
    [RESOURCE_TIME] = {"time", "takes", "less", "more", " time"},
    [RESOURCE_CPU] = {"CPU time", "uses", "less", "more", " CPU time"},
    [RESOURCE_MEMORY] = {"memory", "uses", "less", "more", " memory"},
    [RESOURCE_RATE] = {"", "is", "faster", "slower", ""},
    [RESOURCE_OTHER] = {"", "is", "better", "worse", ""},
};

enum outcome {
    PROVEN,
    SAME,
    UNDECIDED
};

/* The items of one outcome, in the order in which they are named. */
struct list {
    const struct answer *answer;
    enum outcome outcome;
    bool by_pair;
    const struct answer_item **items;
    size_t count;
};

struct quantity_text format_ratio(double ratio, double low, double high)
{
    bool is_barely_off = fabs(ratio - 1) < 0.005 && (low > 1 || high < 1);
    int decimals = ratio < 0.095 || is_barely_off ? 3 : ratio < 9.995 ? 2 : 1;
    struct quantity_text formatted;

    if (isnan(low))
        snprintf(formatted.text, sizeof(formatted.text), "%.*fx", decimals, ratio);
    else
        snprintf(formatted.text, sizeof(formatted.text), "%.*fx (%.*f-%.*f)", decimals, ratio,
                 decimals, low, decimals, high);
    return formatted;
}

const char *verdict_words(enum verdict verdict, bool is_slight)
{
    if (!is_slight)
        return verdict_name(verdict);
    return verdict == VERDICT_BETTER ? "slightly better" : "slightly worse";
}

const char *answer_item_verdict(const struct answer_item *item)
{
    return item->gate != GATE_NONE ? gate_verdict_name(item->gate)
                                   : verdict_words(item->verdict, item->is_slight);
}

char *answer_item_title(const struct answer_item *item)
{
    const char *noun = words[item->resource].noun;
    /* "latency time" and "memory memory" would say it twice. */
    bool is_said = strstr(item->name, noun) || strstr(item->name, "latency");
    const char *params = strstr(item->name, " (") ?: strchr(item->name, '\0');

    return is_said ? xstrdup(item->name)
                   : xasprintf("%.*s %s%s", (int)(params - item->name), item->name, noun, params);
}

static enum outcome outcome_of(const struct answer_item *item)
{
    return item->verdict == VERDICT_SAME         ? SAME
           : item->verdict == VERDICT_UNRESOLVED ? UNDECIDED
                                                 : PROVEN;
}

static int compare_items(const void *left, const void *right)
{
    const struct answer_item *a = *(const struct answer_item *const *)left;
    const struct answer_item *b = *(const struct answer_item *const *)right;

    if (a->is_secondary != b->is_secondary)
        return a->is_secondary ? 1 : -1;
    if (outcome_of(a) == PROVEN && answer_item_size(a) != answer_item_size(b))
        return answer_item_size(a) > answer_item_size(b) ? -1 : 1;
    if (a->is_headline != b->is_headline)
        return a->is_headline ? -1 : 1;
    if (outcome_of(a) == UNDECIDED && !a->is_headline && a->rounds_needed != b->rounds_needed)
        return a->rounds_needed < b->rounds_needed ? -1 : 1;
    return a->order < b->order ? -1 : 1;
}

/* The words before the colon. Items that have the same share a sentence. The caller frees it. */
static char *subject_of(const struct list *list, const struct answer_item *item, bool slightly)
{
    const char *target = item->series->key.target;
    bool between_results = list->answer->is_between_results;
    const char *baseline = between_results ? "before" : item->baseline->key.target;

    if (list->by_pair && between_results)
        return xasprintf("%s%s", target, item->where);
    if (list->by_pair)
        return xasprintf("%s against %s%s", target, baseline, item->where);
    return xasprintf("%s %s %s%s%s than %s%s", target, words[item->resource].verb,
                     slightly ? "slightly " : "",
                     item->verdict == VERDICT_BETTER ? words[item->resource].better
                                                     : words[item->resource].worse,
                     words[item->resource].object, baseline, item->where);
}

/* "about 60 rounds". The caller frees it. */
static char *describe_need(const struct answer *answer, double rounds)
{
    return isfinite(rounds) ? xasprintf("about %.0f %ss", rounds, answer->round_word)
                            : xstrdup("a steadier machine");
}

static void name_item(const struct list *list, const struct answer_item *item, bool is_first,
                      struct strings *names)
{
    AUTO_FREE char *title = list->by_pair ? answer_item_title(item) : xstrdup(item->name);
    AUTO_FREE char *need = describe_need(list->answer, item->rounds_needed);
    bool with_interval = is_first || item->is_slight || list->outcome == UNDECIDED ||
                         (item->is_headline && !list->by_pair);
    struct quantity_text ratio = format_ratio(item->ratio, with_interval ? item->low : NAN,
                                              with_interval ? item->high : NAN);

    if (list->outcome == SAME)
        strings_add(names, title);
    else if (isnan(item->ratio))
        strings_addf(names, "%s from %s to %s", title,
                     format_quantity(item->baseline->summary.median, item->series->unit).text,
                     format_quantity(item->series->summary.median, item->series->unit).text);
    else if (list->outcome == PROVEN)
        strings_addf(names, "%s %s", title, ratio.text);
    else
        strings_addf(names, "%s %s needs %s", title, ratio.text, need);
}

/* `members` are the sentence's items. Headlines are named even beyond `most`, up to a point. */
static void write_sentence(const struct list *list, const struct answer_item **members,
                           size_t count, size_t most, struct strings *sentences)
{
    enum {
        MOST_EXTRA_HEADLINES = 3
    };
    AUTO_FREE char *subject = subject_of(list, members[0], members[0]->is_slight);
    AUTO_STRINGS struct strings names = {0};
    double most_needed = 0;

    for (size_t i = 0; i < count; i++) {
        bool is_extra = members[i]->is_headline && list->outcome != UNDECIDED &&
                        names.count < most + MOST_EXTRA_HEADLINES;

        if (i < most || is_extra)
            name_item(list, members[i], i == 0, &names);
        else
            most_needed = fmax(most_needed, members[i]->rounds_needed);
    }

    AUTO_FREE char *text = strings_join(&names, list->outcome == UNDECIDED ? "; " : ", ");
    size_t rest = count - names.count;
    if (rest && list->outcome == UNDECIDED && isfinite(most_needed))
        strings_addf(sentences, "%s: %s; %zu more need%s up to %.0f.", subject, text, rest,
                     rest == 1 ? "s" : "", most_needed);
    else if (rest)
        strings_addf(sentences, "%s: %s and %zu more.", subject, text, rest);
    else
        strings_addf(sentences, "%s: %s.", subject, text);
}

static void write_sentences(const struct list *list, struct limits_of_list limits,
                            bool without_secondary, struct strings *sentences)
{
    AUTO_JSON json_object *subjects = json_object_new_object();
    AUTO_FREE size_t *sentence_of = xcalloc(list->count + 1, sizeof(size_t));
    AUTO_FREE const struct answer_item **members = xcalloc(list->count + 1, sizeof(void *));
    size_t left_out = list->count, kept = 0;

    /* Secondary items sort last. If there are no others, they stay. */
    while (kept < list->count &&
           !(without_secondary && list->items[kept]->is_secondary && !list->items[0]->is_secondary))
        kept++;
    for (size_t i = 0; i < kept; i++) {
        AUTO_FREE char *subject = subject_of(list, list->items[i], false);
        sentence_of[i] = rank_of(subjects, subject);
    }
    for (size_t number = 0; number < limits.sentences; number++) {
        size_t count = 0;

        for (size_t i = 0; i < kept; i++)
            if (sentence_of[i] == number)
                members[count++] = list->items[i];
        if (count == 0)
            break;
        write_sentence(list, members, count, limits.names, sentences);
        left_out -= count;
    }
    if (left_out)
        strings_addf(sentences, "And %zu more %s.", left_out,
                     list->answer->is_between_results ? "that --verbose shows"
                                                      : "between other pairs of targets");
}

/* Leaves out the comparisons that have too few rounds for any verdict. */
static void list_outcome(const struct answer *answer, enum outcome outcome,
                         const struct level *level, struct strings *sentences)
{
    AUTO_FREE const struct answer_item **items = xcalloc(answer->count + 1, sizeof(void *));
    struct list list = {answer, outcome, level->by_pair || outcome != PROVEN, items};

    for (size_t i = 0; i < answer->count; i++)
        if (answer->items[i].gate == GATE_NONE && outcome_of(&answer->items[i]) == outcome &&
            answer->items[i].rounds >= STATS_MIN_ROUNDS)
            items[list.count++] = &answer->items[i];
    qsort((void *)items, list.count, sizeof(void *), compare_items);
    write_sentences(&list, outcome == PROVEN ? level->proven : level->others,
                    level->without_secondary, sentences);
}

static void write_list(struct document *document, const char *title,
                       const struct strings *sentences)
{
    if (sentences->count == 0)
        return;
    document_paragraph(document, "%s", title);
    document->started = document->format != &document_terminal;
    document_list(document, sentences);
}

void answer_write(const struct answer *answer, size_t level, struct document *document)
{
    AUTO_STRINGS struct strings proven = {0};
    AUTO_STRINGS struct strings same = {0};
    AUTO_STRINGS struct strings undecided = {0};
    AUTO_FREE char *same_title = xasprintf("The same within %g%%:", 100 * answer->same_within);
    size_t too_short = 0;

    for (size_t i = 0; i < answer->count; i++)
        too_short +=
            answer->items[i].gate == GATE_NONE && answer->items[i].rounds < STATS_MIN_ROUNDS;
    strings_add_all(&proven, strings_argv(&answer->failures));
    list_outcome(answer, PROVEN, &levels[level], &proven);
    list_outcome(answer, SAME, &levels[level], &same);
    list_outcome(answer, UNDECIDED, &levels[level], &undecided);
    if (too_short)
        strings_addf(&undecided,
                     "%zu of %zu comparisons %s fewer than the %d %ss that a verdict needs.",
                     too_short, answer->count, too_short == 1 ? "has" : "have", STATS_MIN_ROUNDS,
                     answer->round_word);

    if (answer->gate.count) {
        document_paragraph(document, "%s", answer->gate.items[0]);
        document->started = document->format != &document_terminal;
        document_list(document, &(struct strings){answer->gate.items + 1, answer->gate.count - 1});
        document->started = true;
    }
    if (proven.count > answer->failures.count)
        write_list(
            document,
            answer->failures.count
                ? "Failures, then proven differences, largest first (95% intervals in brackets):"
                : "Proven differences, largest first (95% intervals in brackets):",
            &proven);
    else if (proven.count)
        write_list(document, "Failures:", &proven);
    else if (answer->count && !answer->gate.count)
        document_paragraph(document, "No difference is proven.");
    for (size_t i = 0; i < answer->warnings.count; i++) {
        if (i > 0 && document->format == &document_terminal)
            document->started = false;
        document_paragraph(document, "Warning: %s.", answer->warnings.items[i]);
    }
    write_list(document, same_title, &same);
    write_list(document, "Undecided:", &undecided);
}

void answer_write_ratios(const struct view *view, const char *suite, struct document *document)
{
    AUTO_ANSWER struct answer answer = answer_of(view);
    AUTO_GRID struct grid grid = {0};
    AUTO_FREE char *heading = xstrdup("");

    grid_column(&grid, "target", ALIGN_LEFT);
    grid_column(&grid, "against", ALIGN_LEFT);
    grid_column(&grid, "ratio", ALIGN_RIGHT);
    grid_column(&grid, "verdict", ALIGN_LEFT);
    for (const struct answer_item *item = answer.items; item < answer.items + answer.count;
         item++) {
        const struct series_key *key = &item->series->key;

        if (item->is_in_table || !metric_in_suite(key->metric, suite))
            continue;
        AUTO_FREE char *metric = title_with_params(key->metric, key->params);
        AUTO_FREE char *title = xasprintf("%s%s", metric, item->where);
        if (strcmp(title, heading) != 0) {
            grid_heading_row(&grid, title);
            free(heading);
            heading = xstrdup(title);
        }
        grid_row(&grid);
        grid_cell(&grid, "%s", key->target);
        grid_cell(&grid, "%s", item->baseline->key.target);
        grid_cell(&grid, "%s",
                  format_ratio(item->ratio, item->rounds > 1 ? item->low : NAN, item->high).text);
        grid_cell(&grid, "%s", answer_item_verdict(item));
    }
    if (grid.row_count)
        document_heading(document, 3, "Further ratios");
    document_grid(document, &grid);
}
