/* Applies events to one thread's state while a timeline is built. */
#pragma once

#include "trace/timeline.h"

/* Ends the thread's current span. The next span starts with the same state and mode. */
void thread_end_span(struct thread *thread, uint64_t now_ns);
void thread_set_mode(struct thread *thread, enum span_mode mode, uint64_t now_ns);
/* Returns the system call that the thread is in, or NULL. */
struct call *thread_call(const struct thread *thread);
void thread_return(struct thread *thread, const struct event *event);
void thread_wake(struct thread *thread, struct thread *waker, const struct event *event);
void thread_switch_out(struct thread *thread, const struct event *event);
void thread_add_stack(struct thread *thread, const struct event *event);
/*
 * execve() maps the new executable and its loader before the trace announces the new program. This
 * moves the mappings of the current call there.
 */
void thread_hand_over_mappings(const struct thread *thread, struct program_image *new_program);
/* Call this when the thread receives the signal that kills it. */
void thread_note_killer(struct thread *thread, uint64_t now_ns);
void thread_rename(struct thread *thread, const char *name);
/* Call this when the scheduler switches to the thread. */
void thread_switch_in(struct thread *thread);
