/* Turns a cost into an English sentence for the report. */
#include <inttypes.h>
#include <stdio.h>

#include "common/alloc.h"
#include "trace/profile.h"
#include "util/quantity.h"

#define NOTABLE_BYTES 65536

static struct quantity_text times(uint64_t count)
{
    struct quantity_text text = {"once"};

    if (count > 1)
        snprintf(text.text, sizeof(text.text), "%" PRIu64 " times", count);
    return text;
}

/*
 * Returns the text that names a cost's detail, such as a path. It depends on the detail's share of
 * the cost's time: " (PATH)" from 90%, " (60% of it: PATH)" from 20%, and otherwise "".
 */
static char *describe_detail(const struct cost *cost)
{
    if (!cost->detail || cost->detail_ns < cost->total_ns / 5)
        return xstrdup("");
    if (cost->detail_ns >= cost->total_ns - cost->total_ns / 10)
        return xasprintf(" (%s)", cost->detail);
    return xasprintf(" (%.0f%% of it: %s)",
                     100.0 * (double)cost->detail_ns / (double)cost->total_ns, cost->detail);
}

static char *describe_call(const struct cost *cost, const char *time, const char *phase)
{
    AUTO_FREE char *detail = describe_detail(cost);
    AUTO_FREE char *bytes =
        cost->bytes >= NOTABLE_BYTES
            ? xasprintf(", moving %s", format_quantity((double)cost->bytes, "B").text)
            : xstrdup("");
    uint64_t count = cost->count ? cost->count : 1;

    return xasprintf("%s spends %s on %" PRIu64 " %s call%s in %s%s%s", cost->key.process, time,
                     count, cost->key.what, count > 1 ? "s" : "", phase, bytes, detail);
}

static char *describe_kernel_wait(const struct cost *cost, const char *time, const char *phase)
{
    const struct cost_key *key = &cost->key;
    AUTO_FREE char *detail = describe_detail(cost);

    return xasprintf("%s waits %s%s%s, %s in %s, inside %s%s%s%s", key->process, time,
                     key->cause ? " for " : "", key->cause ? key->cause : "",
                     times(cost->count).text, phase, key->what, key->site ? " at " : "",
                     key->site ? key->site : "", detail);
}

char *cost_describe(const struct cost *cost, const char *phase)
{
    const struct cost_key *key = &cost->key;
    const struct quantity_text time = format_quantity((double)cost->total_ns, "ns");
    AUTO_FREE char *detail = describe_detail(cost);

    switch (key->kind) {
    case COST_COMPUTE:
        return xasprintf("%s computes for %s in %s%s", key->process, time.text, phase, detail);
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
            return xasprintf("%s sleeps %s once in %s%s", key->process, time.text, phase, detail);
        return xasprintf("%s sleeps %s in %s, %s in all%s", key->process, times(cost->count).text,
                         phase, time.text, detail);
    case COST_CPU_WAIT:
        /* The count would mislead: it includes every wake-up, and most wait only microseconds. */
        return xasprintf("%s waits %s for a CPU in %s", key->process, time.text, phase);
    default:
        return xasprintf("%s of %s is unexplained: %s, in %s", time.text, phase, key->what,
                         key->process);
    }
}
