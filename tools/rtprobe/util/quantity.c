#include "util/quantity.h"

#include <ctype.h>
#include <math.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>

#include "common/alloc.h"

struct suffix {
    const char *name;
    double factor;
};

static const struct suffix no_suffix[] = {{"", 1}, {0}};
static const struct suffix percents[] = {{"", 0.01}, {"%", 0.01}, {0}};
static const struct suffix sizes[] = {{"", 1},
                                      {"B", 1},
                                      {"K", 0x1p10},
                                      {"KB", 0x1p10},
                                      {"Ki", 0x1p10},
                                      {"KiB", 0x1p10},
                                      {"M", 0x1p20},
                                      {"MB", 0x1p20},
                                      {"Mi", 0x1p20},
                                      {"MiB", 0x1p20},
                                      {"G", 0x1p30},
                                      {"GB", 0x1p30},
                                      {"Gi", 0x1p30},
                                      {"GiB", 0x1p30},
                                      {"T", 0x1p40},
                                      {"TB", 0x1p40},
                                      {"Ti", 0x1p40},
                                      {"TiB", 0x1p40},
                                      {0}};
static const struct suffix durations[] = {{"", 1e9},     {"ns", 1},     {"us", 1e3},  {"µs", 1e3},
                                          {"ms", 1e6},   {"s", 1e9},    {"sec", 1e9}, {"m", 60e9},
                                          {"min", 60e9}, {"h", 3600e9}, {0}};

static int parse_scaled(const char *text, const struct suffix *suffixes, const char *expected,
                        double *value, struct error *err)
{
    char compact[64], *end = compact;
    size_t length = 0;

    for (const char *at = text + strspn(text, " \t"); *at && length + 1 < sizeof(compact); at++)
        if (*at != '_')
            compact[length++] = *at;
    while (length && isspace((unsigned char)compact[length - 1]))
        length--;
    compact[length] = '\0';

    bool decimal =
        (isdigit((unsigned char)compact[0]) || compact[0] == '.') && !strpbrk(compact, "xX");
    double number = decimal && strlen(text) < sizeof(compact) ? strtod(compact, &end) : 0;
    for (; end != compact && suffixes->name; suffixes++) {
        if (strcasecmp(end + strspn(end, " "), suffixes->name) != 0)
            continue;
        if (number * suffixes->factor >= 0x1p63)
            return error_set(err, ERANGE, "\"%s\" is too large", text);
        *value = number * suffixes->factor;
        return 0;
    }
    return error_set(err, EINVAL, "\"%.100s\" is not %s", text, expected);
}

static int parse_rounded(const char *text, const struct suffix *suffixes, const char *expected,
                         uint64_t *rounded, struct error *err)
{
    double value;

    if (parse_scaled(text, suffixes, expected, &value, err) < 0)
        return error_code(err);
    *rounded = (uint64_t)llround(value);
    return 0;
}

int parse_count(const char *text, uint64_t *count, struct error *err)
{
    double value;

    if (parse_scaled(text, no_suffix, "a whole number", &value, err) < 0)
        return error_code(err);
    if (value != floor(value))
        return error_set(err, EINVAL, "\"%s\" is not a whole number", text);
    if (value >= 0x1p53) /* above this, a double (and so JSON) cannot hold every integer */
        return error_set(err, ERANGE, "\"%s\" is too large", text);
    *count = (uint64_t)value;
    return 0;
}

int parse_size(const char *text, uint64_t *bytes, struct error *err)
{
    return parse_rounded(text, sizes, "a size such as 512M or 4GiB", bytes, err);
}

int parse_duration(const char *text, uint64_t *ns, struct error *err)
{
    return parse_rounded(text, durations, "a duration such as 500ms or 2s", ns, err);
}

int parse_number(const char *text, double *number, struct error *err)
{
    return parse_scaled(text, no_suffix, "a number such as 2 or 0.5", number, err);
}

int parse_percent(const char *text, double *fraction, struct error *err)
{
    return parse_scaled(text, percents, "a percentage such as 5%", fraction, err);
}

struct unit_scale unit_scale_for(double value, const char *unit)
{
    static const char *const times[] = {"ns", "us", "ms", "s"};
    static const char *const binary[] = {"", "Ki", "Mi", "Gi", "Ti"};
    static const char *const decimal[] = {"", "k", "M", "G", "T"};
    bool is_time = strcmp(unit, "ns") == 0;
    bool is_bytes = strcmp(unit, "B") == 0 || strcmp(unit, "B/s") == 0;
    bool is_rate = strstr(unit, "/s") || strcmp(unit, "Hz") == 0;
    size_t steps = is_time ? ARRAY_SIZE(times) : is_bytes || is_rate ? ARRAY_SIZE(decimal) : 1;
    struct unit_scale scale = {.divisor = 1};
    size_t step = 0;

    for (; step + 1 < steps && fabs(value) / scale.divisor >= 999.5; step++)
        scale.divisor *= is_bytes ? 1024 : 1000;
    if (is_time)
        snprintf(scale.name, sizeof(scale.name), "%s", times[step]);
    else
        snprintf(scale.name, sizeof(scale.name), "%s%s", is_bytes ? binary[step] : decimal[step],
                 strcmp(unit, "1/s") == 0 ? "/s" : unit);
    return scale;
}

struct quantity_text format_digits(double value)
{
    struct quantity_text digits;
    double size = fabs(value);

    if (size == 0 || size >= 0.09995)
        snprintf(digits.text, sizeof(digits.text), "%.*f",
                 size == 0 || size >= 99.95 ? 0
                 : size >= 9.995            ? 1
                 : size >= 0.9995           ? 2
                                            : 3,
                 value);
    else
        snprintf(digits.text, sizeof(digits.text), "%.3g", value);
    return digits;
}

struct quantity_text format_quantity(double value, const char *unit)
{
    struct unit_scale scale = unit_scale_for(value, unit);
    struct quantity_text quantity;

    snprintf(quantity.text, sizeof(quantity.text), "%s%s%s",
             format_digits(value / scale.divisor).text, *scale.name ? " " : "", scale.name);
    return quantity;
}
