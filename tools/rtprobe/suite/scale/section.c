/*
 * scale's section of the report: charts against the number of containers, and for --rate a table of
 * the rates and the highest one that each target sustained.
 */
#include <string.h>

#include "report/section.h"
#include "suite/scale/keys.h"
#include "util/quantity.h"

/* The rounds of one target at one rate, added up. */
struct step {
    struct series_key key; /* has no metric; borrowed from the result */
    char *title;           /* the target, host and params, without the rate */
    int64_t rate, due, failed, dropped, rounds, sustained_rounds;
};

/* Sorted so that the steps of one title are together, in ascending order of rate. */
struct steps {
    struct step *items;
    size_t count;
};

static void steps_clear(struct steps *steps)
{
    for (size_t i = 0; i < steps->count; i++)
        free(steps->items[i].title);
    free(steps->items);
}
#define AUTO_STEPS __attribute__((cleanup(steps_clear)))

/* The caller frees it. */
static char *title_of(const struct result *result, const struct series_key *key)
{
    bool many = result_host_count(result) > 1;
    AUTO_JSON json_object *others = json_object_new_object();
    AUTO_FREE char *name =
        xasprintf("%s%s%s", key->target, many ? " on " : "", many ? key->host : "");

    json_member_foreach (key->params, member)
        if (strcmp(member.key, SCALE_PARAM_RATE) != 0)
            json_set(others, member.key, json_object_get(member.val));
    return title_with_params(name, others);
}

/* Returns the step of that key, first inserting an empty one in its place if there is none. */
static struct step *step_for(struct steps *steps, const struct result *result,
                             const struct series_key *key)
{
    AUTO_FREE char *title = title_of(result, key);
    int64_t rate = json_get_int(key->params, SCALE_PARAM_RATE);
    size_t i = 0;

    while (i < steps->count && strcmp(steps->items[i].title, title) < 0)
        i++;
    for (; i < steps->count && strcmp(steps->items[i].title, title) == 0; i++) {
        if (steps->items[i].rate == rate)
            return &steps->items[i];
        if (steps->items[i].rate > rate)
            break;
    }
    *ARRAY_APPEND(steps->items, steps->count) = (struct step){0};
    memmove(&steps->items[i + 1], &steps->items[i], (steps->count - 1 - i) * sizeof(struct step));
    steps->items[i] = (struct step){*key, xstrdup(title), rate};
    return &steps->items[i];
}

/* A stored result may hold any number, so this keeps the sums from overflowing. */
static int64_t count_of(json_object *entry, const char *key)
{
    int64_t count = json_get_int(entry, key);

    return count < 0 ? 0 : count > INT32_MAX ? INT32_MAX : count;
}

static struct steps steps_of(const struct result *result)
{
    struct steps steps = {0};

    json_array_foreach (result_list(result, SCALE_LOADS), entry) {
        const struct series_key key = {NULL, json_text_or_empty(entry, RECORD_TARGET),
                                       json_text_or_empty(entry, RECORD_HOST),
                                       json_get(entry, RECORD_PARAMS, json_type_object)};
        struct step *step = step_for(&steps, result, &key);

        step->due += count_of(entry, SCALE_DUE);
        step->failed += count_of(entry, SCALE_FAILED);
        step->dropped += count_of(entry, SCALE_DROPPED);
        step->sustained_rounds += json_get_bool(entry, SCALE_SUSTAINED);
        step->rounds++;
    }
    return steps;
}

static bool is_sustained(const struct step *step)
{
    return 2 * step->sustained_rounds > step->rounds;
}

/* The step's median of that metric, or "" if it has no samples. */
static struct quantity_text median_of(const struct result *result, const struct step *step,
                                      const char *metric)
{
    struct series_key key = step->key;

    key.metric = metric;
    const struct series *series = result_find(result, &key);
    return series && series->count ? format_quantity(series->summary.median, series->unit)
                                   : (struct quantity_text){""};
}

/* The caller frees it. */
static char *describe_step(const struct result *result, const struct step *step)
{
    struct quantity_text achieved = median_of(result, step, SCALE_LOAD_ACHIEVED),
                         p99 = median_of(result, step, SCALE_LOAD_P99),
                         cpu = median_of(result, step, SCALE_LOAD_HOST_CPU);
    AUTO_STRINGS struct strings facts = {0};

    if (*achieved.text && !is_sustained(step))
        strings_addf(&facts, "%s achieved", achieved.text);
    if (*p99.text)
        strings_addf(&facts, "p99 %s", p99.text);
    if (*cpu.text && is_sustained(step))
        strings_addf(&facts, "%s of the host's CPU each", cpu.text);
    if (step->failed)
        strings_addf(&facts, "%lld of %lld failed", (long long)step->failed, (long long)step->due);
    if (step->dropped)
        strings_addf(&facts, "%lld of %lld dropped", (long long)step->dropped,
                     (long long)step->due);

    AUTO_FREE char *text = strings_join(&facts, ", ");
    return xasprintf(*text ? "%lld a second (%s)" : "%lld a second%s", (long long)step->rate, text);
}

/* Names the highest rate up to which every rate was sustained, and the first that was not. */
static void describe_steps(const struct result *result, const struct step *steps, size_t count,
                           struct strings *sentences)
{
    size_t good = 0;

    while (good < count && is_sustained(&steps[good]))
        good++;
    AUTO_FREE char *highest = good ? describe_step(result, &steps[good - 1]) : NULL;
    AUTO_FREE char *next = good < count ? describe_step(result, &steps[good]) : NULL;

    if (highest && next)
        strings_addf(sentences, "%s sustains %s, but not %s.", steps->title, highest, next);
    else if (highest)
        strings_addf(sentences, "%s sustains %s, the highest rate tried.", steps->title, highest);
    else if (next)
        strings_addf(sentences, "%s does not sustain %s, the lowest rate tried.", steps->title,
                     next);
}

static void find(const struct view *view, struct strings *sentences)
{
    AUTO_STEPS struct steps steps = steps_of(view->result);

    for (size_t first = 0, end = 0; first < steps.count; first = end) {
        while (end < steps.count && strcmp(steps.items[end].title, steps.items[first].title) == 0)
            end++;
        describe_steps(view->result, &steps.items[first], end - first, sentences);
    }
}

static void write_rates(const struct result *result, struct document *document)
{
    static const char *const columns[] = {"rate",   "achieved", "median",   "p99",
                                          "failed", "dropped",  "CPU each", "sustained"};
    AUTO_STEPS struct steps steps = steps_of(result);
    AUTO_GRID struct grid grid = {0};

    if (!steps.count)
        return;
    for (size_t i = 0; i < ARRAY_SIZE(columns); i++)
        grid_column(&grid, columns[i], ALIGN_RIGHT);
    for (const struct step *step = steps.items; step < steps.items + steps.count; step++) {
        if (step == steps.items || strcmp(step[-1].title, step->title) != 0)
            grid_heading_row(&grid, step->title);
        grid_row(&grid);
        grid_cell(&grid, "%lld/s", (long long)step->rate);
        grid_cell(&grid, "%s", median_of(result, step, SCALE_LOAD_ACHIEVED).text);
        grid_cell(&grid, "%s", median_of(result, step, SCALE_LOAD_LATENCY).text);
        grid_cell(&grid, "%s", median_of(result, step, SCALE_LOAD_P99).text);
        grid_cell(&grid, "%lld of %lld", (long long)step->failed, (long long)step->due);
        grid_cell(&grid, "%lld", (long long)step->dropped);
        grid_cell(&grid, "%s", median_of(result, step, SCALE_LOAD_HOST_CPU).text);
        grid_cell(&grid, "%lld of %lld rounds", (long long)step->sustained_rounds,
                  (long long)step->rounds);
    }
    document_heading(document, 3, "Load at a set rate");
    document_grid(document, &grid);
}

const struct section scale_section = {
    .suite = "scale",
    .x_param = SCALE_PARAM_CONTAINERS,
    .chart_samples_suffix = ".latency",
    .find = find,
    .write = write_rates,
};
