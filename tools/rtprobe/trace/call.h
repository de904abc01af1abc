/*
 * Classifies a system call by its name, its arguments and the files that it acts on. The rules are
 * the same for every runtime.
 */
#pragma once

#include "trace/category.h"
#include "trace/event.h"
#include "trace/names.h"

enum call_trait {
    CALL_ON_FD = 1 << 0,    /* the first argument is a file or directory descriptor */
    CALL_OPENS = 1 << 1,    /* returns a new descriptor */
    CALL_COPIES = 1 << 2,   /* returns a count of bytes */
    CALL_WAITS = 1 << 3,    /* only waits, or wakes another thread */
    CALL_START_UP = 1 << 4, /* typical of the dynamic loader or a language runtime before main() */
    CALL_STREAM = 1 << 5,   /* is as likely to act on a pipe or socket as on a file */
};

struct call_rule {
    enum category category;
    unsigned traits;
};

/* One traced system call. */
struct call {
    const char *name;
    struct call_rule rule;
    uint64_t args[3];
    int64_t result;
    uint64_t clone_flags;
    const char *path;   /* the file that it acts on; "" if the name is unknown; NULL if none */
    const char *target; /* the destination of a copy such as sendfile(), in the same form */
    const char *cgroup;
    bool joins;        /* the call moves a process into `cgroup` */
    bool starting;     /* the call is part of its program's start-up */
    bool is_inherited; /* a child's return from its parent's clone, and so no call of its own */
    struct program_image *program;
};

/* The path of each open descriptor of a process, as far as the trace shows it. */
struct descriptors {
    const char **paths;
    size_t count;
};

struct call_rule call_rule_for(const char *name);
enum category call_category(const struct call *call);
/*
 * Whether a finished call looks like start-up work. Start-up ends at the first call for which this
 * is false.
 */
bool call_continues_start_up(const struct call *call);
/* Describes what the call acted on, such as a path or a cgroup. NULL if that is unknown. */
const char *call_detail(const struct call *call, struct names *names);

/*
 * Sets call->path and call->target. `path` is the system call's path argument, or NULL if the
 * trace has not shown it yet. Call this when the system call begins, and again if the trace shows
 * that argument later.
 */
void call_resolve(struct call *call, const char *path, const struct descriptors *open,
                  struct names *names);
/* Updates `open` for a call that has returned, if the call opened, duplicated or closed a file. */
void call_apply(const struct call *call, struct descriptors *open);
struct descriptors descriptors_copy(const struct descriptors *open);

/* Why a thread is blocked inside the kernel, judging by its kernel stack. */
struct kernel_wait {
    const char *cause;      /* "an RCU grace period"; NULL if the stack does not tell */
    const char *site;       /* the innermost function that is not a wait primitive, or NULL */
    const char *lock;       /* the name of the lock in the kernel's source, or NULL */
    enum category category; /* CATEGORY_UNEXPLAINED if the stack does not tell */
};

struct kernel_wait kernel_wait_from_stack(const char *stack, struct names *names);
