/* What a system call is about, from its name, arguments and files. No runtime is known here. */
#pragma once

#include "trace/category.h"
#include "trace/event.h"
#include "trace/names.h"

enum call_trait {
    CALL_ON_FD = 1 << 0,  /* the first argument is a descriptor, or the directory of the path */
    CALL_OPENS = 1 << 1,  /* returns one */
    CALL_MOVES = 1 << 2,  /* returns a count of bytes */
    CALL_WAITS = 1 << 3,  /* does nothing but wait or wake */
    CALL_LOADS = 1 << 4,  /* a loader or a language's runtime makes it before main() */
    CALL_STREAM = 1 << 5, /* as likely on a pipe or socket as on a file */
};

struct call_rule {
    enum category category;
    unsigned traits;
};

struct call {
    const char *name;
    struct call_rule rule;
    uint64_t args[3];
    int64_t result;
    uint64_t clone_flags;
    const char *path;   /* of the file; "" if it is one whose name is unknown; else NULL */
    const char *target; /* of a copy, likewise */
    const char *cgroup;
    bool joins;    /* moves a process into `cgroup` */
    bool starting; /* part of its program's start-up */
    struct program_image *program;
};

/* The files that a process has open, as far as the trace shows. */
struct descriptors {
    const char **paths;
    size_t count;
};

struct call_rule call_rule_for(const char *name);
enum category call_category(const struct call *call);
bool call_continues_start_up(const struct call *call);
/* What it acted on, or NULL. */
const char *call_subject(const struct call *call, struct names *names);

/* When the call begins, and again with the `path` that it was given if that is seen. */
void call_resolve(struct call *call, const char *path, const struct descriptors *open,
                  struct names *names);
/* When it has returned. */
void call_apply(const struct call *call, struct descriptors *open);
struct descriptors descriptors_copy(const struct descriptors *open);

/* Why a thread is held in the kernel. */
struct hold {
    const char *cause;      /* "an RCU grace period"; NULL if the stack does not tell */
    const char *site;       /* the innermost function that is no mere means of waiting, or NULL */
    enum category category; /* CATEGORY_UNEXPLAINED if the stack does not tell */
};

struct hold hold_from_stack(const char *stack, struct names *names);
