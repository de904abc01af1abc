/* How one thread passes from span to span while a timeline is built. */
#pragma once

#include "trace/timeline.h"

/* Ends the thread's span; the next begins as a copy of it. */
void thread_cut(struct thread *thread, uint64_t now_ns);
void thread_set_mode(struct thread *thread, enum span_mode mode, uint64_t now_ns);
struct call *thread_call(const struct thread *thread);
void thread_return(struct thread *thread, const struct event *event);
void thread_wake(struct thread *thread, struct thread *waker, const struct event *event);
void thread_leave_cpu(struct thread *thread, const struct event *event);
void thread_rename(struct thread *thread, const char *name);
/* The scheduler has picked it. */
void thread_arrive(struct thread *thread);
