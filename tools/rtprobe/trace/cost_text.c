/* Turns a cost into an English sentence for the report. */
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "common/alloc.h"
#include "symbols/symbol_name.h"
#include "trace/profile.h"
#include "util/quantity.h"

#define NOTABLE_BYTES 65536
#define LONGEST_DETAIL 56

static struct quantity_text times(uint64_t count)
{
    struct quantity_text text = {"once"};

    if (count > 1)
        snprintf(text.text, sizeof(text.text), "%" PRIu64 " times", count);
    return text;
}

/* A long path loses its middle. The result keeps the whole of it. */
static char *shorten(const char *text)
{
    size_t length = strlen(text), head = LONGEST_DETAIL / 2, tail = length - LONGEST_DETAIL / 3;

    if (length <= LONGEST_DETAIL)
        return xstrdup(text);
    /* Do not cut a UTF-8 character in two. */
    while (head && (text[head] & 0xc0) == 0x80)
        head--;
    while ((text[tail] & 0xc0) == 0x80)
        tail++;
    return xasprintf("%.*s...%s", (int)head, text, text + tail);
}

/*
 * Returns the text that names a cost's detail, such as a path. It depends on the detail's share of
 * the cost's time: " (PATH)" from 90%, " (60% of it: PATH)" from 20%, and otherwise "".
 */
static char *describe_detail(const struct cost *cost)
{
    if (!cost->detail || cost->detail_ns < cost->total_ns / 5)
        return xstrdup("");

    /* Below a function, the detail is the function that it called. */
    bool is_function = cost->key.kind == COST_COMPUTE && cost->function;
    AUTO_FREE char *detail =
        shorten(is_function ? symbol_without_path(cost->detail) : cost->detail);
    if (cost->detail_ns >= cost->total_ns - cost->total_ns / 10)
        return xasprintf(" (%s)", detail);
    return xasprintf(" (%.0f%% of it: %s)",
                     100.0 * (double)cost->detail_ns / (double)cost->total_ns, detail);
}

/* Returns ", from FUNCTION" or the like, or "" if the function is unknown. */
static char *describe_function(const char *preposition, const char *function)
{
    return function ? xasprintf(", %s %s", preposition, symbol_without_path(function))
                    : xstrdup("");
}

/* Returns all that follows the main clause: the detail, and the functions. */
static char *describe_place(const struct cost *cost)
{
    AUTO_FREE char *detail = describe_detail(cost);
    AUTO_FREE char *kernel = describe_function("mostly in the kernel's", cost->kernel_function);
    AUTO_FREE char *function =
        describe_function(cost->key.kind == COST_COMPUTE ? "in" : "from", cost->function);

    if (cost->is_remainder)
        return xstrdup(", in other functions");
    if (cost->key.kind == COST_COMPUTE)
        return xasprintf("%s%s", function, detail);
    return xasprintf("%s%s%s", detail, kernel, function);
}

static char *describe_call(const struct cost *cost, const char *time, const char *phase)
{
    AUTO_FREE char *bytes =
        cost->bytes >= NOTABLE_BYTES
            ? xasprintf(", moving %s", format_quantity((double)cost->bytes, "B").text)
            : xstrdup("");
    uint64_t count = cost->count ? cost->count : 1;

    return xasprintf("%s spends %s on %" PRIu64 " %s call%s in %s%s", cost->key.process, time,
                     count, cost->key.what, count > 1 ? "s" : "", phase, bytes);
}

static char *describe_kernel_wait(const struct cost *cost, const char *time, const char *phase)
{
    const struct cost_key *key = &cost->key;
    const char *cause = key->lock ? key->lock : key->cause;

    return xasprintf("%s waits %s%s%s, %s in %s, inside %s%s%s", key->process, time,
                     cause ? " for " : "", cause ? cause : "", times(cost->count).text, phase,
                     key->what, key->site ? " at " : "", key->site ? key->site : "");
}

static char *main_clause(const struct cost *cost, const char *phase)
{
    const struct cost_key *key = &cost->key;
    const struct quantity_text time = format_quantity((double)cost->total_ns, "ns");

    switch (key->kind) {
    case COST_COMPUTE:
        return xasprintf("%s computes for %s in %s", key->process, time.text, phase);
    case COST_CALL:
        return describe_call(cost, time.text, phase);
    case COST_FAULT:
        return xasprintf("%s spends %s on %" PRIu64 " page fault%s in %s%s", key->process,
                         time.text, cost->count, cost->count == 1 ? "" : "s", phase,
                         key->category == CATEGORY_EXEC ? ", while it starts up" : "");
    case COST_KERNEL_WAIT:
        return describe_kernel_wait(cost, time.text, phase);
    case COST_SLEEP:
    case COST_SHORT_SLEEP:
        if (cost->count <= 1)
            return xasprintf("%s sleeps %s once in %s", key->process, time.text, phase);
        return xasprintf("%s sleeps %s in %s, %s in all", key->process, times(cost->count).text,
                         phase, time.text);
    case COST_CPU_WAIT:
        /* The count would mislead: it includes every wake-up, and most wait only microseconds. */
        return xasprintf("%s waits %s for a CPU in %s", key->process, time.text, phase);
    case COST_THROTTLED:
        return xasprintf("%s is held back by a CPU quota for %s, %s in %s", key->process, time.text,
                         times(cost->count).text, phase);
    case COST_OTHER_WORK:
        return xasprintf("%s loses %s to unrelated processes in %s", key->process, time.text,
                         phase);
    default:
        return xasprintf("%s of %s is unexplained: %s, in %s", time.text, phase, key->what,
                         key->process);
    }
}

char *cost_describe(const struct cost *cost, const char *phase)
{
    AUTO_FREE char *clause = main_clause(cost, phase);
    AUTO_FREE char *place = describe_place(cost);

    return xasprintf("%s%s", clause, place);
}

static char *title_alone(const struct cost_key *key)
{
    switch (key->kind) {
    case COST_COMPUTE:
        return xstrdup("computing");
    case COST_CALL:
        return xasprintf("%s calls", key->what);
    case COST_FAULT:
        return xasprintf("page faults%s", key->category == CATEGORY_EXEC ? " in start-up" : "");
    case COST_KERNEL_WAIT:
        if (key->lock)
            return xasprintf("waiting for %s", key->lock);
        return xasprintf("waiting%s%s in %s", key->cause ? " for " : "",
                         key->cause ? key->cause : "", key->site ? key->site : key->what);
    case COST_SLEEP:
        return xstrdup("sleeping");
    case COST_SHORT_SLEEP:
        return xstrdup("short sleeps");
    case COST_UNEXPLAINED:
        return xasprintf("unexplained: %s", key->what);
    default:
        return xstrdup(categories[key->category].summary);
    }
}

char *cost_title(const struct cost *cost)
{
    AUTO_FREE char *title = title_alone(&cost->key);
    AUTO_FREE char *place = describe_place(cost);

    /* "computing, in F" reads better without its comma. */
    return xasprintf("%s%s", title, place + (cost->key.kind == COST_COMPUTE && *place == ','));
}
