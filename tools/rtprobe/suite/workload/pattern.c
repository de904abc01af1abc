/* Finds numbers in the output of a workload, by regular expression. */
#include "suite/workload/workload.h"

#include <math.h>
#include <regex.h>
#include <string.h>

#define PATTERN_LIMIT 1000

/* Rewrites \d, which POSIX lacks and nearly everyone uses. The caller frees the result. */
static char *expand_digit_classes(const char *pattern)
{
    char *expanded = xcalloc(strlen(pattern) + 1, 3), *end = expanded;
    bool in_brackets = false;

    for (const char *at = pattern; *at; at++) {
        if (at[0] == '\\' && at[1] == 'd') {
            end = stpcpy(end, in_brackets ? "0-9" : "[0-9]");
            at++;
            continue;
        }
        if (*at == '\\' && at[1] && !in_brackets)
            *end++ = *at++;
        else if (*at == '[' || (*at == ']' && at > pattern && at[-1] != ':'))
            in_brackets = *at == '[';
        *end++ = *at;
    }
    return expanded;
}

static int compile(const char *pattern, regex_t *regex, struct error *err)
{
    char reason[128];

    if (strlen(pattern) > PATTERN_LIMIT)
        return error_set(err, EINVAL, "the pattern is over %d characters long", PATTERN_LIMIT);
    AUTO_FREE char *expanded = expand_digit_classes(pattern);
    int code = regcomp(regex, expanded, REG_EXTENDED);
    if (code == 0)
        return 0;
    regerror(code, regex, reason, sizeof(reason));
    return error_set(err, EINVAL, "\"%.200s\" is not a regular expression: %s", pattern, reason);
}

int pattern_check(const char *pattern, struct error *err)
{
    regex_t regex;

    if (compile(pattern, &regex, err) < 0)
        return error_code(err);
    regfree(&regex);
    return 0;
}

/* The whole match must be a number. "1,234" is refused, since it may mean 1234 or 1.234. */
static int read_number(const char *line, regmatch_t match, double *value, struct error *err)
{
    AUTO_FREE char *text = match.rm_so < 0
                               ? xstrdup("")
                               : xstrndup(line + match.rm_so, (size_t)(match.rm_eo - match.rm_so));
    char *end;
    double number = strtod(text, &end);

    if (end == text || end[strspn(end, " \t")] || !isfinite(number))
        return error_set(err, EINVAL, "\"%.100s\" in the line \"%.200s\" is not a number", text,
                         line);
    *value = number;
    return 0;
}

int pattern_read(const char *pattern, const struct strings *output, double *value,
                 struct error *err)
{
    regmatch_t matches[2];
    regex_t regex;
    size_t i = 0;

    if (compile(pattern, &regex, err) < 0)
        return error_code(err);
    size_t group = regex.re_nsub > 0;
    while (i < output->count && regexec(&regex, output->items[i], 2, matches, 0) != 0)
        i++;
    regfree(&regex);
    if (i < output->count)
        return read_number(output->items[i], matches[group], value, err);
    if (output->count == 0)
        return error_set(err, EINVAL, "there is no output to match \"%.200s\"", pattern);
    return error_set(err, EINVAL, "no line matches \"%.200s\"; the last is \"%.200s\"", pattern,
                     output->items[output->count - 1]);
}
