#include "util/cause.h"

#include <ctype.h>
#include <fnmatch.h>
#include <string.h>

#include "util/text.h"

#define LINE_LIMIT 400
#define HEX_DIGITS "0123456789abcdef"
#define ENGINE_ID_LENGTH 64

/* How the Go runtime begins to report a crash. "runtime: ..." gives the reason for what follows. */
static const char *const go_errors[] = {
    "panic: *",     "fatal error: *",     "runtime: *", "runtime/cgo: *",
    "SIG[A-Z]*: *", "unexpected fault *", NULL,
};
static const char *const go_traces[] = {"goroutine [0-9]* \\[*", "runtime stack:", NULL};
static const char *const rust_errors[] = {
    "thread '*'*panicked at *",
    "thread '*'*has overflowed its stack",
    "memory allocation of * bytes failed",
    NULL,
};

static bool matches(const char *line, const char *const *patterns)
{
    for (; *patterns; patterns++)
        if (fnmatch(*patterns, line, 0) == 0)
            return true;
    return false;
}

/* Copies the next line that is not blank, and moves `*rest` past it. False at the end. */
static bool next_line(const char **rest, char line[LINE_LIMIT + 1])
{
    for (size_t length; **rest;) {
        const char *start = *rest;

        length = strcspn(start, "\n");
        *rest += length + (start[length] == '\n');
        while (length && isspace((unsigned char)start[length - 1]))
            length--;
        if (length) {
            *(char *)mempcpy(line, start, length < LINE_LIMIT ? length : LINE_LIMIT) = '\0';
            return true;
        }
    }
    return false;
}

char *cause_in_output(const char *output)
{
    char line[LINE_LIMIT + 1] = "", go_error[LINE_LIMIT + 1] = "", more[LINE_LIMIT + 1];

    while (next_line(&output, line)) {
        /* Other programs print "fatal error: " too, so it counts only if a trace follows. */
        if (*go_error && matches(line, go_traces))
            return xstrdup(go_error);
        if (!*go_error && matches(line, go_errors))
            memcpy(go_error, line, sizeof(line));
        if (!matches(line, rust_errors))
            continue;
        /* Since Rust 1.73 the message is on the line after the place. */
        return text_ends_with(line, ":") && next_line(&output, more)
                   ? xasprintf("%s %s", line, more)
                   : xstrdup(line);
    }
    return xstrdup(line);
}

const char *cause_in_message(const char *message)
{
    const char *start = strstr(message, " failed after ");

    while (start && start > message && !(start - message >= 2 && memcmp(start - 2, ": ", 2) == 0))
        start--;
    return start ? start : message;
}

/* The length of the part at `at` that changes with each try, or 0. */
static size_t changing_length(const char *at, const char *message)
{
    size_t hex = strspn(at, HEX_DIGITS);

    if (at > message && isalnum((unsigned char)at[-1]))
        return 0;
    if (fnmatch("after [0-9]*", at, 0) == 0) { /* the unit changes with the number */
        size_t length = strlen("after ") + strspn(at + strlen("after "), "0123456789.");
        length += at[length] == ' ';
        return length + strspn(at + length, "imnsu");
    }
    if (fnmatch("rtprobe[-_]*", at, 0) == 0)
        return strlen("rtprobe-") + strspn(at + strlen("rtprobe-"), HEX_DIGITS "-_");
    if (fnmatch("[0-9][0-9][0-9][0-9][-/][0-9][0-9][-/][0-9][0-9]*", at, 0) == 0)
        return strspn(at, "0123456789-/:.TZ+ ");
    if (hex &&
        (text_starts_with(at + hex, ") panicked at ") ||
         (at - message >= 6 && text_starts_with(at - 6, "/proc/") && isdigit((unsigned char)*at))))
        return hex; /* a thread's or process's ID */
    return hex == ENGINE_ID_LENGTH ? hex : 0;
}

char *cause_key(const char *message)
{
    char *key = xcalloc(strlen(message) + 1, 1), *end = key;

    for (const char *at = message; *at;) {
        size_t length = changing_length(at, message);

        if (!length)
            *end++ = *at;
        at += length ? length : 1;
    }
    return key;
}
