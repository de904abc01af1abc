/* What the kernel told of one stretch of time, free of how it was recorded. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

enum event_kind {
    EVENT_CALL,        /* a system call begins: `text` is its name, with `args` */
    EVENT_RETURN,      /* `value` is its result */
    EVENT_PATH,        /* `text` is the path that the call was given; just before or after it */
    EVENT_CGROUP,      /* the call acts on the cgroup `text` */
    EVENT_CGROUP_JOIN, /* it moves a process into that cgroup */
    EVENT_FAULT,       /* `tid` is 0: it is whichever thread has the CPU */
    EVENT_FAULT_END,   /* likewise */
    EVENT_SOFTIRQ,
    EVENT_SOFTIRQ_END,
    EVENT_SWITCH, /* from `tid`, named `text`, to `other`; `value` is an enum leave; `stack` */
    EVENT_WAKE,   /* of `other`; `value` is an enum wake */
    EVENT_SPAWN,  /* of `other`; `value` has the clone flags */
    EVENT_RENAME, /* to `text` */
    EVENT_EXEC,   /* of the file `text`; `other` was the thread's number before */
    EVENT_KILLED,
};

enum leave {
    LEAVE_PREEMPTED,
    LEAVE_WAITING,
    LEAVE_HELD, /* uninterruptibly: state D */
    LEAVE_DEAD,
};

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
    pid_t tid, other; /* as the initial PID namespace numbers them; 0 is an idle CPU */
    pid_t pid;        /* the process of `tid` as ours numbers it; 0 if unknown */
    uint32_t serial;  /* keeps the order of those with the same time */
    int64_t value;
    const char *text;
    union {
        uint64_t args[3];
        const char *stack; /* kernel functions, innermost first, between spaces; or NULL */
    };
};

struct event_log {
    struct event *events; /* by time */
    size_t count;
    pid_t observer; /* the thread that times the phases */
    uint64_t lost;
};
