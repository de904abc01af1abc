#include "util/option.h"

#include <assert.h>
#include <ctype.h>
#include <inttypes.h>
#include <string.h>
#include <strings.h>

#include "util/quantity.h"
#include "util/text.h"

const struct option_def *option_find(const struct option_def *defs, const char *name)
{
    for (; defs && defs->name; defs++)
        if (strcmp(defs->name, name) == 0)
            return defs;
    return NULL;
}

bool option_is_list(const struct option_def *def)
{
    return def->type == OPTION_TEXTS || def->type == OPTION_WORDS || def->type == OPTION_COUNTS;
}

struct step {
    uint64_t factor;
    const char *name;
};

/* Uses the largest unit in which the value is a whole number. */
static char *format_whole(uint64_t value, enum option_type type)
{
    static const struct step times[] = {
        {NS_PER_S, "s"}, {NS_PER_MS, "ms"}, {NS_PER_US, "us"}, {1, "ns"}};
    static const struct step sizes[] = {
        {1 << 30, "GiB"}, {1 << 20, "MiB"}, {1 << 10, "KiB"}, {1, ""}};
    const struct step *step = type == OPTION_DURATION ? times
                              : type == OPTION_SIZE   ? sizes
                                                      : &sizes[3];

    while (value % step->factor)
        step++;
    return xasprintf("%" PRIu64 "%s", value / step->factor, value ? step->name : "");
}

static char *format_number(double value, enum option_type type)
{
    if (type == OPTION_PERCENT)
        return xasprintf("%.12g%%", value * 100);
    return type == OPTION_NUMBER ? xasprintf("%.12g", value) : format_whole((uint64_t)value, type);
}

static int check_range(const struct option_def *def, const char *text, double value,
                       struct error *err)
{
    bool low = value < def->min;

    if (!low && (def->max == 0 || value <= def->max))
        return 0;
    AUTO_FREE char *bound = format_number(low ? def->min : def->max, def->type);
    bool bare_seconds = def->type == OPTION_DURATION && !strpbrk(text, "smhSMH");
    return error_set(err, ERANGE, "%s%s is too %s: the %s is %s", text, bare_seconds ? " s" : "",
                     low ? "small" : "large", low ? "least" : "most", bound);
}

static int set_whole(const struct option_def *def, const char *text, uint64_t *field,
                     struct error *err)
{
    uint64_t value;
    int r = def->type == OPTION_SIZE       ? parse_size(text, &value, err)
            : def->type == OPTION_DURATION ? parse_duration(text, &value, err)
                                           : parse_count(text, &value, err);

    if (r < 0 || check_range(def, text, (double)value, err) < 0)
        return error_code(err);
    *field = value;
    return 0;
}

static int set_real(const struct option_def *def, const char *text, double *field,
                    struct error *err)
{
    double value;
    int r = (def->type == OPTION_PERCENT ? parse_percent : parse_number)(text, &value, err);

    if (r < 0 || check_range(def, text, value, err) < 0)
        return error_code(err);
    *field = value;
    return 0;
}

static int set_flag(const char *text, bool *field, struct error *err)
{
    static const char *const words[] = {"false", "true", "no", "yes", "off", "on", "0", "1"};

    for (size_t i = 0; i < ARRAY_SIZE(words); i++) {
        if (strcasecmp(text, words[i]) == 0) {
            *field = i % 2;
            return 0;
        }
    }
    return error_set(err, EINVAL, "\"%.100s\" is neither true nor false", text);
}

static int check_text(const struct option_def *def, const char *text, struct error *err)
{
    AUTO_STRINGS struct strings choices = {0};

    if (*text == '\0')
        return error_set(err, EINVAL, "the value is empty");
    strings_add_all(&choices, def->choices);
    if (def->choices && !strings_contain(&choices, text))
        return text_unknown("value", text, &choices, err);
    return 0;
}

static int add_item(const struct option_def *def, const char *text, void *field, struct error *err)
{
    struct counts *counts = field;
    uint64_t count;

    if (check_text(def, text, err) < 0)
        return error_code(err);
    if (def->type != OPTION_COUNTS) {
        if (def->type == OPTION_TEXTS || !strings_contain(field, text))
            strings_add(field, text);
        return 0;
    }
    if (set_whole(def, text, &count, err) < 0)
        return error_code(err);
    for (size_t i = 0; i < counts->count; i++)
        if (counts->items[i] == count)
            return error_set(err, EINVAL, "%s is given twice", text);
    *ARRAY_APPEND(counts->items, counts->count) = count;
    return 0;
}

/*
 * Adds a word that begins an assignment, or is another value of the last one. Returns false for any
 * other word. YAML splits a plan's list at commas, so the values may come in separate calls.
 */
static bool add_to_assignment(const struct option_def *def, const char *word, struct strings *words)
{
    char **last = words->count ? &words->items[words->count - 1] : NULL;

    if (word[strcspn(word, "=\"")] == '=') {
        strings_add(words, word);
        return true;
    }
    if (!last || !strchr(*last, '=') || text_is_among(word, def->choices))
        return false;
    AUTO_FREE char *before = *last;
    *last = xasprintf("%s,%s", before, word);
    return true;
}

static int add_items(const struct option_def *def, const char *text, void *field, struct error *err)
{
    AUTO_STRINGS struct strings items = {0};
    int r = error_set(err, EINVAL, "the list is empty");

    text_split_list(text, &items);
    for (size_t i = 0; i < items.count; i++) {
        const char *item = items.items[i];

        r = def->takes_assignments && add_to_assignment(def, item, field)
                ? 0
                : add_item(def, item, field, err);
        if (r < 0)
            break;
    }
    return r;
}

static void mark_given(const struct option_def *def, void *values, bool given)
{
    if (def->given_offset)
        *(bool *)((char *)values + def->given_offset) = given;
}

int option_set(const struct option_def *def, void *values, const char *text, struct error *err)
{
    void *field = (char *)values + def->offset;

    mark_given(def, values, true);
    switch (def->type) {
    case OPTION_FLAG:
        return set_flag(text, field, err);
    case OPTION_COUNT:
    case OPTION_SIZE:
    case OPTION_DURATION:
        return set_whole(def, text, field, err);
    case OPTION_NUMBER:
    case OPTION_PERCENT:
        return set_real(def, text, field, err);
    case OPTION_TEXT:
        if (check_text(def, text, err) < 0)
            return error_code(err);
        free(*(char **)field);
        *(char **)field = xstrdup(text);
        return 0;
    case OPTION_TEXTS:
        return add_item(def, text, field, err);
    default:
        return add_items(def, text, field, err);
    }
}

static void set_fallback(const struct option_def *def, void *values)
{
    struct error err;
    int r = def->fallback ? option_set(def, values, def->fallback, &err) : 0;

    assert(r == 0);
    (void)r;
    mark_given(def, values, false);
}

void options_init(const struct option_def *defs, void *values)
{
    for (; defs && defs->name; defs++)
        if (!option_is_list(defs))
            set_fallback(defs, values);
}

void options_finish(const struct option_def *defs, void *values)
{
    for (; defs && defs->name; defs++) {
        const void *field = (char *)values + defs->offset;

        if (option_is_list(defs) &&
            (defs->type == OPTION_COUNTS ? ((const struct counts *)field)->count
                                         : ((const struct strings *)field)->count) == 0)
            set_fallback(defs, values);
    }
}

void options_clear(const struct option_def *defs, void *values)
{
    for (; defs && defs->name; defs++) {
        void *field = (char *)values + defs->offset;

        if (defs->type == OPTION_TEXT) {
            free(*(char **)field);
            *(char **)field = NULL;
        } else if (defs->type == OPTION_COUNTS) {
            free(((struct counts *)field)->items);
            *(struct counts *)field = (struct counts){0};
        } else if (option_is_list(defs)) {
            strings_clear(field);
        }
    }
}

void option_format(const struct option_def *def, const void *values, struct strings *texts)
{
    const void *field = (const char *)values + def->offset;
    const struct counts *counts = field;
    bool is_real = def->type == OPTION_NUMBER || def->type == OPTION_PERCENT;

    if (def->type == OPTION_FLAG) {
        if (*(const bool *)field)
            strings_add(texts, "true");
    } else if (def->type == OPTION_TEXT) {
        if (*(char *const *)field)
            strings_add(texts, *(char *const *)field);
    } else if (def->type == OPTION_COUNTS) {
        for (size_t i = 0; i < counts->count; i++)
            strings_addf(texts, "%" PRIu64, counts->items[i]);
    } else if (option_is_list(def)) {
        strings_add_all(texts, strings_argv(field));
    } else {
        const double *real = field;
        const uint64_t *whole = field; /* not via a double, which would round a large count */
        AUTO_FREE char *text =
            is_real ? format_number(*real, def->type) : format_whole(*whole, def->type);
        if ((is_real ? *real != 0 : *whole != 0) || def->fallback)
            strings_add(texts, text);
    }
}
