#include "trace/label.h"

#include "common/alloc.h"
#include "util/quantity.h"

static struct label unexplained(const char *what)
{
    return (struct label){{COST_UNEXPLAINED, CATEGORY_UNEXPLAINED, .what = what}};
}

static struct label label_call(const struct span *span, struct names *names)
{
    const struct call *call = span->call;
    bool copies = call->rule.traits & CALL_COPIES && call->result > 0;

    return (struct label){{COST_CALL, call_category(call), .what = call->name},
                          call_detail(call, names),
                          call->is_inherited ? NULL : call,
                          copies ? (uint64_t)call->result : 0};
}

static const struct span *first_span_of_fault(const struct span *span)
{
    while (span->resumed && span > span->thread->spans && span[-1].mode == MODE_FAULT)
        span--;
    return span;
}

static struct label label_running(const struct span *span, struct names *names)
{
    switch (span->mode) {
    case MODE_USER:
        return (struct label){{COST_COMPUTE, CATEGORY_COMPUTE, .what = ""}};
    case MODE_CALL:
        return label_call(span, names);
    case MODE_FAULT:
        return (struct label){
            {COST_FAULT, span->starting ? CATEGORY_EXEC : CATEGORY_MEMORY, .what = "page fault"},
            .counted = first_span_of_fault(span)};
    case MODE_SOFTIRQ:
        return unexplained("interrupts");
    default:
        return unexplained("work outside any system call");
    }
}

static struct label label_wait(const struct span *span, struct names *names)
{
    struct kernel_wait kernel_wait = kernel_wait_from_stack(span->stack, names);
    struct label label;

    if (span->mode == MODE_FAULT) {
        label = label_running(span, names);
    } else if (span->call && (span->mode == MODE_CALL || span->state == SPAN_UNINTERRUPTIBLE)) {
        /*
         * The kernel defers some of a call's work until the return to user space. A wait in that
         * work is billed to the call.
         */
        label = label_call(span, names);
    } else {
        return unexplained("a wait outside any system call");
    }

    /*
     * If the thread waited for another thread, path_find() should have continued on the thread that
     * woke it. It could not, so the cause of the wait is unknown.
     */
    bool waits_for_thread = span->mode == MODE_CALL && label.key.category == CATEGORY_PROCESS &&
                            span->call->rule.traits & (CALL_WAITS | CALL_STREAM);
    if (span->state == SPAN_WAITING && (waits_for_thread || span->waker))
        return unexplained(names_internf(names, "a wait in %s", label.key.what));

    label.key.kind = COST_KERNEL_WAIT;
    label.key.cause = kernel_wait.cause;
    label.key.site = kernel_wait.site;
    label.key.lock = kernel_wait.lock;
    if (kernel_wait.category != CATEGORY_UNEXPLAINED)
        label.key.category = kernel_wait.category;
    label.counted = span;
    label.bytes = 0;
    return label;
}

static struct label label_cpu_wait(const struct step *step)
{
    struct label label = {{COST_CPU_WAIT, CATEGORY_CPU_WAIT, .what = ""}, .counted = step->span};

    if (step->is_throttled) {
        label.key = (struct cost_key){COST_THROTTLED, CATEGORY_THROTTLED, .what = ""};
    } else if (step->is_other_work) {
        label.key = (struct cost_key){COST_OTHER_WORK, CATEGORY_OTHER_WORK, .what = ""};
        label.detail = step->rival->name;
    }
    return label;
}

static struct label label_step(const struct step *step, struct names *names)
{
    const struct span *span = step->span;

    if (!span)
        return unexplained("a gap in the trace");
    if (span->state == SPAN_READY)
        return label_cpu_wait(step);
    if (span->thread->is_ignored)
        return unexplained("a thread with too many system calls to trace");
    if (span->state == SPAN_RUNNING)
        return label_running(span, names);
    if (span_is_sleep(span))
        return (struct label){{COST_SLEEP, CATEGORY_SLEEP, .what = ""}, span->call->name};
    return label_wait(span, names);
}

static const struct call *call_made_in(const struct step *step)
{
    return step->span && step->span->mode == MODE_CALL ? step->span->call : NULL;
}

static uint64_t sleep_ns(const struct step *step, const struct label *label)
{
    return label->key.kind == COST_SLEEP ? step->end_ns - step->begin_ns : 0;
}

/*
 * Handles one series of sleeps: those of one process, from step `first` until the process makes a
 * call that does real work. Returns the index of the step after the series.
 */
static size_t count_sleep_series(const struct path *path, struct label *labels, size_t first)
{
    uint64_t longest_ns = 0;
    size_t end = first;

    for (; end < path->count && labels[end].key.process == labels[first].key.process; end++) {
        const struct call *call = call_made_in(&path->steps[end]);
        uint64_t length_ns = sleep_ns(&path->steps[end], &labels[end]);

        if (call && !length_ns && !(call->rule.traits & CALL_WAITS))
            break;
        if (length_ns > longest_ns)
            longest_ns = length_ns;
    }
    for (size_t i = first; i < end; i++) {
        if (labels[i].key.kind != COST_SLEEP)
            continue;
        /*
         * After an early wake-up a program sleeps for the remainder. Do not count that remainder as
         * a separate sleep.
         */
        if (sleep_ns(&path->steps[i], &labels[i]) >= longest_ns / 10)
            labels[i].counted = path->steps[i].span;
        if (longest_ns < NS_PER_MS / 2)
            labels[i].key.kind = COST_SHORT_SLEEP;
    }
    return end;
}

static void count_sleeps(const struct path *path, struct label *labels)
{
    for (size_t i = 0; i < path->count;)
        i = labels[i].key.kind == COST_SLEEP ? count_sleep_series(path, labels, i) : i + 1;
}

/*
 * Labels time in user space with the next system call that is not a wait or start-up call. Where no
 * function is known, that hints at what the code was doing.
 */
static void hint_at_computing(const struct path *path, struct label *labels, struct names *names)
{
    const char *hint = NULL;

    for (size_t i = path->count; i-- > 0;) {
        const struct call *call = call_made_in(&path->steps[i]);

        if (labels[i].key.kind == COST_COMPUTE)
            labels[i].detail =
                path->steps[i].span->starting ? names_intern(names, "during start-up") : hint;
        if (!call || call->rule.traits & (CALL_START_UP | CALL_WAITS))
            continue;

        const char *detail = call_detail(call, names);
        hint = names_internf(names, "before %s%s%s", call->name, detail ? ", " : "",
                             detail ? detail : "");
    }
}

struct label *labels_for(const struct path *path, struct names *names)
{
    struct label *labels = xcalloc(path->count + 1, sizeof(*labels));

    for (size_t i = 0; i < path->count; i++) {
        const struct span *span = path->steps[i].span;
        const char *process = span ? span_program(span)->name : NULL;

        labels[i] = label_step(&path->steps[i], names);
        labels[i].key.process = names_intern(names, process ? process : "an unknown process");
        labels[i].key.what = names_intern(names, labels[i].key.what);
    }
    count_sleeps(path, labels);
    hint_at_computing(path, labels, names);
    return labels;
}
