/* What each thread was doing at each moment, worked out from the events alone. */
#pragma once

#include "trace/call.h"

/* A process between one exec and the next. */
struct program_image {
    const char *name; /* NULL if the trace does not tell */
    pid_t pid;        /* as our PID namespace numbers it; 0 if unknown */
    pid_t leader;
    uint64_t first_ns, last_ns; /* of its events */
    /* When the observer spawned it or its ancestor; 0 for the observer's own and for a stranger. */
    uint64_t lineage_ns;
    bool starting;
    struct descriptors open;
    struct thread **threads;
    size_t thread_count;
};

enum span_state {
    SPAN_RUNNING,
    SPAN_READY,
    SPAN_WAITING,
    SPAN_HELD,
};

enum span_mode {
    MODE_UNKNOWN, /* a kernel thread, or one that has yet to show where it is */
    MODE_USER,
    MODE_CALL,
    MODE_FAULT,
    MODE_SOFTIRQ, /* that interrupts user code */
};

struct span {
    uint64_t begin_ns, end_ns;
    enum span_state state;
    enum span_mode mode;
    unsigned cpu;      /* where it runs, or will once it is no longer ready */
    struct call *call; /* the current one, or else the last; may be NULL */
    struct program_image *program;
    bool starting;
    bool resumed; /* carries on with the call or fault of an earlier span */
    bool idle;    /* its thread woke on a timer only to go back to sleep */
    /* Of a wait. */
    enum wake wake;
    struct thread *waker;
    const char *stack;
};

struct thread {
    pid_t tid;
    struct thread *parent; /* NULL if it is older than the trace */
    struct span *spans;    /* without gaps */
    size_t span_count;

    /* While the timeline is built. */
    struct span now;
    const char *next_path, *next_name;
    struct event early_wake; /* came before the thread had left its CPU */
    struct thread *early_waker;
};

/* A CPU passes to a thread, or with NULL goes idle. */
struct turn {
    uint64_t begin_ns;
    struct thread *thread;
};

struct processor {
    struct turn *turns;
    size_t turn_count;
};

struct timeline {
    struct names *names;
    struct thread *observer; /* NULL if it was never seen */
    struct thread **threads;
    size_t thread_count;
    struct program_image **programs; /* by their first event */
    size_t program_count;
    struct call **calls;
    size_t call_count;
    struct processor *processors;
    size_t processor_count;
};

void timeline_build(struct timeline *timeline, const struct event_log *log, struct names *names);
void timeline_clear(struct timeline *timeline);

/* The span that holds the moment just before `time_ns`, or NULL. */
const struct span *thread_span_before(const struct thread *thread, uint64_t time_ns);
/* Likewise, who had the CPU. */
const struct turn *turn_before(const struct processor *processor, uint64_t time_ns);

/* An exec belongs to the program that it starts. */
struct program_image *span_program(const struct span *span);

/* Whether it is a wait that ended because its time was up. */
bool span_is_sleep(const struct span *span);

/* Sets `idle`; the last step of building. */
void thread_mark_idle_spans(struct thread *thread);
