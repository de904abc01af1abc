/* The kernel events of one recording, in a form that does not depend on perf or ftrace. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

#include "common/process.h"

enum event_kind {
    EVENT_CALL,        /* `text` is the system call's name; `args` is set */
    EVENT_RETURN,      /* `value` is the system call's result */
    EVENT_PATH,        /* `text` is the call's path argument; may come before EVENT_CALL */
    EVENT_CGROUP,      /* the current call makes or removes the cgroup `text` */
    EVENT_CGROUP_JOIN, /* the current call moves a process into the cgroup `text` */
    EVENT_FAULT,       /* a page fault begins in the thread on `cpu`; `tid` may be 0 */
    EVENT_FAULT_END,   /* that page fault ends; `tid` is 0 */
    EVENT_SOFTIRQ,
    EVENT_SOFTIRQ_END,
    EVENT_SWITCH, /* `tid`, named `text`, leaves the CPU to `other`; `value` is an enum leave */
    EVENT_WAKE,   /* thread `other` is woken; `value` is an enum wake */
    EVENT_SPAWN,  /* thread `other` is created; `value` has the clone flags */
    EVENT_RENAME, /* a task's name (comm) becomes `text` */
    EVENT_EXEC,   /* the thread executes the file `text`; `other` is its old TID */
    EVENT_KILL,   /* SIGKILL or SIGTERM is sent to thread `other` */
    EVENT_KILLED,
    EVENT_QUOTA_REFILL, /* some cgroup's CPU quota is refilled */
    EVENT_MAPPING,      /* the thread on `cpu` maps code; `tid` is 0 */
    EVENT_SAMPLE,       /* the stack of the thread on `cpu`, taken by a timer; `tid` is 0 */
    EVENT_WAIT_STACK,   /* the stack with which `tid` leaves its CPU */
};

/* Why a thread left its CPU. */
enum leave {
    LEAVE_PREEMPTED,
    LEAVE_WAITING,
    LEAVE_UNINTERRUPTIBLE, /* state D */
    LEAVE_DEAD,
};

/* What woke a thread. */
enum wake {
    WAKE_UNSEEN,
    WAKE_BY_THREAD,
    WAKE_BY_HARDIRQ,
    WAKE_BY_SOFTIRQ,
};

struct event {
    uint64_t time_ns;
    enum event_kind kind;
    unsigned cpu;
    pid_t tid, other; /* TIDs in the initial PID namespace; 0 is the idle task */
    pid_t pid;        /* the process of `tid`, in our PID namespace; 0 if unknown */
    uint32_t serial;  /* keeps events with equal times in the order of reading */
    int64_t value;
    const char *text;
    union {
        uint64_t args[3];
        /*
         * For EVENT_SWITCH: the kernel stack's functions, innermost first and space-separated, or
         * NULL.
         */
        const char *stack;
        struct mapping *mapping; /* for EVENT_MAPPING */
        struct stack_copy *copy; /* for EVENT_SAMPLE and EVENT_WAIT_STACK */
    };
};

struct event_log {
    struct event *events; /* sorted by time */
    size_t count;
    pid_t observer; /* rtprobe's thread that times the phases */
    pid_t reader;   /* rtprobe's thread that empties the buffers; 0 if it never ran */
    /* Of these threads, the log has only the context switches, wake-ups and stacks. */
    struct pids ignored;
    uint64_t lost; /* how many events were dropped, apart from stacks */
    uint64_t lost_stacks;
    /* The log reached a limit of its own, and later events or later stacks were dropped. */
    bool has_too_many_events, has_too_many_stacks;
};
