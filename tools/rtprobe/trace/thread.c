#include "trace/thread.h"

#include "common/alloc.h"
#include "symbols/unwind.h"

void thread_end_span(struct thread *thread, uint64_t now_ns)
{
    struct span *now = &thread->now;

    if (now_ns > now->begin_ns) {
        now->end_ns = now_ns;
        now->starting = now->program->starting;
        *ARRAY_APPEND(thread->spans, thread->span_count) = *now;
        now->begin_ns = now_ns;
        now->resumed = true;
    }
    now->wake = WAKE_UNSEEN;
    now->waker = NULL;
    now->stack = NULL;
}

void thread_set_mode(struct thread *thread, enum span_mode mode, uint64_t now_ns)
{
    thread_end_span(thread, now_ns);
    thread->now.mode = mode;
    thread->now.resumed = false;
    thread->early_wake.time_ns = 0;
}

struct call *thread_call(const struct thread *thread)
{
    return thread->now.mode == MODE_CALL ? thread->now.call : NULL;
}

void thread_return(struct thread *thread, const struct event *event)
{
    struct call *call = thread_call(thread);

    thread_set_mode(thread, MODE_USER, event->time_ns);
    thread->next_path = NULL;
    if (!call)
        return;
    call->result = event->value;
    call_apply(call, &call->program->open);
    if (call->program->starting && call->rule.category != CATEGORY_EXEC)
        call->starting = call->program->starting = call_continues_start_up(call);
}

static void end_wait(struct thread *thread, const struct event *wake, struct thread *waker,
                     uint64_t now_ns)
{
    thread->now.wake = (enum wake)wake->value;
    thread->now.waker = wake->value == WAKE_BY_THREAD ? waker : NULL;
    thread_end_span(thread, now_ns);
    thread->now.state = SPAN_READY;
}

void thread_wake(struct thread *thread, struct thread *waker, const struct event *event)
{
    if (thread->now.state == SPAN_RUNNING) {
        thread->early_wake = *event;
        thread->early_waker = waker;
    } else if (thread->now.state != SPAN_READY) {
        end_wait(thread, event, waker, event->time_ns);
    }
}

void thread_switch_out(struct thread *thread, const struct event *event)
{
    if (!thread->now.program->name)
        thread->now.program->name = event->text;
    thread_end_span(thread, event->time_ns);
    thread->now.stack = event->stack;
    thread->now.state = event->value == LEAVE_PREEMPTED         ? SPAN_READY
                        : event->value == LEAVE_UNINTERRUPTIBLE ? SPAN_UNINTERRUPTIBLE
                                                                : SPAN_WAITING;
    if (event->value == LEAVE_DEAD)
        thread->exit_ns = event->time_ns;
    if (event->value == LEAVE_PREEMPTED)
        thread->early_wake.time_ns = 0;
}

void thread_add_stack(struct thread *thread, const struct event *event)
{
    struct timed_stacks *stacks = event->kind == EVENT_SAMPLE ? &thread->samples : &thread->waits;

    *ARRAY_APPEND(stacks->items, stacks->count) = (struct timed_stack){event->time_ns, event->copy};
    thread->now.program->has_user_code |= event->copy->has_user_code;
}

void thread_hand_over_mappings(const struct thread *thread, struct program_image *new_program)
{
    struct program_image *old = thread->now.program;

    if (!thread_call(thread) || thread->mappings_before_call > old->mapping_count)
        return;
    for (size_t i = thread->mappings_before_call; i < old->mapping_count; i++)
        *ARRAY_APPEND(new_program->mappings, new_program->mapping_count) = old->mappings[i];
    old->mapping_count = thread->mappings_before_call;
}

/*
 * The trace does not show when exit_group() or execve() kills the other threads. It has done so by
 * the time that the caller last ran.
 */
void thread_note_killer(struct thread *thread, uint64_t now_ns)
{
    const struct program_image *program = thread->now.program;
    const struct thread *killer = program->killer;

    if (!killer || killer == thread)
        return;
    thread->killer = killer;
    thread->kill_ns = program->signalled_ns               ? program->signalled_ns
                      : killer->now.state == SPAN_RUNNING ? now_ns
                                                          : killer->now.begin_ns;
}

void thread_rename(struct thread *thread, const char *name)
{
    const struct call *call = thread_call(thread);

    if (call && call->rule.category == CATEGORY_EXEC)
        thread->next_name = name;
    else if (thread->tid == thread->now.program->leader)
        thread->now.program->name = name;
}

/*
 * A wake-up can be traced before the thread has left its CPU. If no later wake-up arrived, that
 * early one ended the wait.
 */
void thread_switch_in(struct thread *thread)
{
    if (thread->early_wake.time_ns &&
        (thread->now.state == SPAN_WAITING || thread->now.state == SPAN_UNINTERRUPTIBLE))
        end_wait(thread, &thread->early_wake, thread->early_waker, thread->now.begin_ns + 1);
    thread->early_wake.time_ns = 0;
}
