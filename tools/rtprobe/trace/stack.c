#include "trace/stack.h"

#include <string.h>

#include "common/alloc.h"
#include "trace/address_space.h"
#include "util/quantity.h"
#include "util/text.h"

/* A context switch and its stack are recorded separately, at most this far apart. */
#define SAME_SWITCH_NS (200 * NS_PER_US)

/* Every stack begins with some of these, so they say nothing. */
static const char *const user_entry_points[] = {"_start",
                                                "__libc_start_main",
                                                "__libc_start_main_impl",
                                                "__libc_start_call_main",
                                                "runtime.goexit",
                                                "clone3",
                                                "__clone3",
                                                NULL};
static const char *const kernel_entry_prefixes[] = {
    "entry_", "do_syscall_64", "x64_sys_call", "asm_", "el0", "do_el0_svc", "invoke_syscall"};
/* A waiting thread's kernel stack ends with these: the context switch, and our tracing of it. */
static const char *const switch_prefixes[] = {"perf_trace_", "__traceiter_", "__schedule"};

static bool has_prefix(const char *name, const char *const *prefixes, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (text_starts_with(name, prefixes[i]))
            return true;
    return false;
}

/*
 * A maintainer can change the program, and not what it links. So the bill goes to the innermost
 * function outside the standard library. If that one is in a shared library, the bill goes to the
 * function by which the library was entered. If it has no name, a caller in the same file that has
 * one is preferred.
 */
size_t stack_choose_billed(const struct function *const *functions, size_t count)
{
    size_t unnamed = count;

    for (size_t i = 0; i < count; i++) {
        const struct function *function = functions[i];
        bool is_inside_library = function->binary->is_library && i + 1 < count &&
                                 functions[i + 1]->binary == function->binary;

        if (unnamed < count && function->binary != functions[unnamed]->binary)
            break;
        if (function->is_standard || is_inside_library)
            continue;
        if (function->has_symbol)
            return count - i;
        unnamed = unnamed < count ? unnamed : i;
    }
    if (unnamed < count)
        return count - unnamed;
    for (size_t i = 0; i < count; i++)
        if (functions[i]->has_symbol)
            return count - i;
    return count;
}

static struct stack user_stack(const struct symbol_sources *sources, struct names *names,
                               const struct span *span, const struct timed_stack *recorded)
{
    struct address_space space = {sources->catalog, names, span->program, recorded->time_ns};
    const struct function *functions[UNWIND_MAX_FRAMES];
    size_t count = unwind(recorded->copy, address_space_find, &space, functions);
    struct stack stack = {0};

    while (count > 1 && text_is_among(functions[count - 1]->name, user_entry_points))
        count--;
    if (!count)
        return stack;
    for (size_t i = count; i-- > 0;)
        *ARRAY_APPEND(stack.frames, stack.count) = names_intern(names, functions[i]->name);
    stack.user_count = count;
    /* A system call is made by a wrapper, even where a static C library hides that it is one. */
    size_t wrappers = span->mode == MODE_CALL && count > 1;
    stack.billed_count = stack_choose_billed(functions + wrappers, count - wrappers);
    stack.billed = functions[count - stack.billed_count];
    stack.innermost = functions[0];
    return stack;
}

static void add_kernel_frame(struct stack *stack, struct names *names, const char *name, int length)
{
    if (stack->count > stack->user_count ||
        !has_prefix(name, kernel_entry_prefixes, ARRAY_SIZE(kernel_entry_prefixes)))
        *ARRAY_APPEND(stack->frames, stack->count) = names_internf(names, "%.*s", length, name);
}

struct stack stack_of_sample(const struct symbol_sources *sources, struct names *names,
                             const struct span *span, const struct timed_stack *sample)
{
    const struct stack_copy *copy = sample->copy;
    struct stack stack = user_stack(sources, names, span, sample);

    stack.is_sample = true;
    for (size_t i = copy->kernel_count; i-- > 0;) {
        int length;
        const char *name =
            kernel_function_at(sources->kernel, copy->kernel_chain[i] - (i > 0), &length);

        if (name)
            add_kernel_frame(&stack, names, name, length);
    }
    return stack;
}

static const struct timed_stack *stack_at_switch(const struct span *span)
{
    const struct thread *thread = span->thread;

    while (span > thread->spans && span[-1].state != SPAN_RUNNING)
        span--;

    const struct timed_stack *best = NULL;
    uint64_t best_ns = SAME_SWITCH_NS, from_ns = span->begin_ns - SAME_SWITCH_NS;
    for (const struct timed_stack *stack = timed_stacks_from(&thread->waits, from_ns);
         stack && stack < thread->waits.items + thread->waits.count; stack++) {
        uint64_t apart_ns = (uint64_t)llabs((int64_t)(stack->time_ns - span->begin_ns));

        if (apart_ns >= best_ns)
            break;
        best = stack;
        best_ns = apart_ns;
    }
    return best;
}

struct stack stack_of_wait(const struct symbol_sources *sources, struct names *names,
                           const struct span *span)
{
    const struct timed_stack *recorded = stack_at_switch(span);
    struct stack stack = recorded ? user_stack(sources, names, span, recorded) : (struct stack){0};
    AUTO_STRINGS struct strings kernel = {0};

    text_split_list(span->stack ? span->stack : "", &kernel);
    for (size_t i = kernel.count; i-- > 0;) {
        if (has_prefix(kernel.items[i], switch_prefixes, ARRAY_SIZE(switch_prefixes)))
            break;
        add_kernel_frame(&stack, names, kernel.items[i], (int)strlen(kernel.items[i]));
    }
    return stack;
}
