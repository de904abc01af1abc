/* A timeline says what each thread was doing at each moment. It is built from the events alone. */
#pragma once

#include "symbols/catalog.h"
#include "trace/call.h"

struct mapped_code {
    uint64_t since_ns;
    struct mapping mapping;
};

/* A process between one exec and the next. */
struct program_image {
    const char *name;           /* NULL if the trace does not tell */
    pid_t pid;                  /* in our PID namespace; 0 if unknown */
    pid_t leader;               /* the main thread, in the initial PID namespace */
    uint64_t first_ns, last_ns; /* when it first appeared, and when it last ran */
    /*
     * When the observer thread spawned this process or its ancestor. 0 for rtprobe itself, and for
     * a process that rtprobe did not start during the trace.
     */
    uint64_t root_spawn_ns;
    bool starting;      /* still in start-up; see call_continues_start_up() */
    bool has_user_code; /* it was seen in user space, so it is no kernel thread */
    unsigned container; /* see trace/concurrent.h; otherwise 0 */
    /* The program that forked or executed this one; NULL if it is older than the trace. */
    struct program_image *predecessor;
    bool is_fork;
    struct mapped_code *mappings; /* after an exec, the first is the executable */
    size_t mapping_count;
    bool lacks_older_mappings; /* see trace/address_space.c */
    /* Used only while the timeline is built: who last did something that kills its threads. */
    const struct thread *killer;
    uint64_t
        signalled_ns; /* 0 if `killer` is one of its own threads, in exit_group() or execve() */
    struct descriptors open;
    struct thread **threads;
    size_t thread_count;
};

/* The scheduler's state of a thread. READY is runnable, but waiting for a CPU. */
enum span_state {
    SPAN_RUNNING,
    SPAN_READY,
    SPAN_WAITING,
    SPAN_UNINTERRUPTIBLE,
};

/* Which code a thread is executing, or is blocked in. */
enum span_mode {
    MODE_UNKNOWN, /* a kernel thread, or a thread that has made no system call yet */
    MODE_USER,
    MODE_CALL,
    MODE_FAULT,
    MODE_SOFTIRQ, /* a soft interrupt that arrived during user code */
};

/* A period during which a thread's state and mode did not change. */
struct span {
    uint64_t begin_ns, end_ns;
    enum span_state state;
    enum span_mode mode;
    unsigned cpu;      /* the CPU on which the thread runs, or last ran */
    struct call *call; /* the current system call, or else the previous one; may be NULL */
    const struct thread *thread;
    struct program_image *program;
    bool starting; /* the program was still in start-up */
    bool resumed;  /* continues the call or fault of an earlier span */
    bool idle;     /* the thread woke on a timer, did no work, and waited again */
    /* Set only if the span is a wait: what ended the wait, and the kernel stack when it began. */
    enum wake wake;
    struct thread *waker;
    const char *stack;
};

struct timed_stack {
    uint64_t time_ns;
    const struct stack_copy *copy; /* belongs to the event log */
};

/* Sorted by time. */
struct timed_stacks {
    struct timed_stack *items;
    size_t count;
};

struct thread {
    pid_t tid;
    struct thread *parent; /* NULL if the thread existed before the trace began */
    struct span *spans;    /* sorted by time, without gaps */
    size_t span_count;
    struct timed_stacks samples, waits;
    bool is_monitor; /* a helper thread that mostly sleeps, and never works for long */
    bool is_ignored; /* its system calls were not recorded */
    /* If another thread killed this one: that thread, and when it did so. */
    const struct thread *killer;
    uint64_t kill_ns;
    uint64_t exit_ns; /* when it left its CPU for good; 0 if it did not */

    /* Used only while the timeline is built. `now` is the unfinished span. */
    struct span now;
    const char *next_path, *next_name;
    size_t mappings_before_call; /* the program's `mapping_count` when the current call began */
    struct event early_wake;     /* a wake-up that was traced before the switch-out */
    struct thread *early_waker;
};

/* From `begin_ns` on, a CPU runs `thread`. NULL means that the CPU is idle. */
struct cpu_switch {
    uint64_t begin_ns;
    struct thread *thread;
};

struct processor {
    struct cpu_switch *switches;
    size_t switch_count;
};

struct timeline {
    struct names *names;
    struct thread *observer; /* rtprobe's timing thread; NULL if it has no events */
    struct thread **threads;
    size_t thread_count;
    struct program_image **programs; /* in the order of their first events */
    size_t program_count;
    struct call **calls;
    size_t call_count;
    struct processor *processors;
    size_t processor_count;
    uint64_t *quota_refills_ns; /* ascending */
    size_t quota_refill_count;
};

void timeline_build(struct timeline *timeline, const struct event_log *log, struct names *names);
void timeline_clear(struct timeline *timeline);

/* Returns the span that covers the moment just before `time_ns` (which is not 0), or NULL. */
const struct span *thread_span_before(const struct thread *thread, uint64_t time_ns);
/* Returns the CPU's last context switch before `time_ns` (which is not 0), or NULL. */
const struct cpu_switch *cpu_switch_before(const struct processor *processor, uint64_t time_ns);
/* Returns the first stack at or after `time_ns`, or NULL. */
const struct timed_stack *timed_stacks_from(const struct timed_stacks *stacks, uint64_t time_ns);
/* Returns the last time up to `time_ns` at which any CPU quota was refilled, or 0. */
uint64_t quota_refill_before(const struct timeline *timeline, uint64_t time_ns);
/*
 * Returns when the observer last spawned a process before `begin_ns`, or 0. That process carries
 * out the phase that begins then, since it is spawned just before the phase's clock starts.
 */
uint64_t last_spawn_before(const struct timeline *timeline, uint64_t begin_ns);

/* Returns the program to bill for the span. An execve() is billed to the new program. */
struct program_image *span_program(const struct span *span);

/* Whether the span is a wait that a timer ended. */
bool span_is_sleep(const struct span *span);
/* Whether the span is the last of several sleeps with only brief checks between them. */
bool span_ends_polling(const struct span *span);

/* Sets `is_monitor`, and `idle` in the thread's spans. This is the last step in building a
 * timeline. */
void thread_mark_idle_spans(struct thread *thread);
