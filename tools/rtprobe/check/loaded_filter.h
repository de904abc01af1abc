/*
 * Reads the seccomp filters that the kernel has loaded for a thread, and works out what they allow.
 * All functions may be called from several threads at once.
 */
#pragma once

#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stdbool.h>
#include <sys/types.h>

#include "util/json.h"

#define CALL_ARGUMENTS 6

/* A thread's filters, oldest first. A zeroed struct has none, and allows every call. */
struct loaded_filters {
    struct sock_fprog *items;
    size_t count;
};

/*
 * Reads the filters of thread `tid`. If it has any, this needs root, and forks a process that stops
 * the thread with ptrace for about a millisecond. The thread goes on even if rtprobe is killed or
 * suspended meanwhile. As after any stop, a call such as epoll_wait() fails once with EINTR.
 *
 * Fails with -ESRCH if the thread is gone, -EBUSY if it is already stopped or traced, and
 * -ETIMEDOUT if it does not stop within a second. The message gives the reason, but not the thread.
 */
int loaded_filters_read(pid_t tid, struct loaded_filters *filters, struct error *err);
/* Appends a copy of a program of `length` instructions, as the newest filter. */
void loaded_filters_add(struct loaded_filters *filters, const void *program, size_t length);
bool loaded_filters_equal(const struct loaded_filters *a, const struct loaded_filters *b);
void loaded_filters_clear(struct loaded_filters *filters);
#define AUTO_LOADED_FILTERS __attribute__((cleanup(loaded_filters_clear)))

/* One system call in one of the ABIs that a program on this machine can use. */
struct filter_call {
    const char *abi;  /* "x86-64", "i386" or "x32"; "arm64" or "arm" */
    const char *name; /* such as "#470" for a call that is newer than libseccomp */
    uint32_t arch;    /* AUDIT_ARCH_* */
    uint32_t number;
    bool native; /* in the ABI of rtprobe itself */
};

/* Every call of every ABI, with the native ABI first. The array is never freed. */
const struct filter_call *filter_calls(size_t *count);
/* `abi` is NULL for the native one. Returns NULL if that ABI has no such call. */
const struct filter_call *filter_call_find(const char *abi, const char *name);
/*
 * For a call that libseccomp has no name for in its ABI, returns the same call in the native ABI if
 * it has a name there. Otherwise returns NULL.
 */
const struct filter_call *filter_call_named_natively(const struct filter_call *call);

/* In order, from the most strict. */
enum call_verdict {
    CALL_DENIED,
    CALL_DELEGATED, /* a tracer or a listening process decides */
    CALL_DEPENDS,   /* on the arguments, or on the address that the call is made from */
    CALL_ALLOWED,
};

struct call_result {
    enum call_verdict verdict;
    /*
     * The next two describe the most strict outcome. If `varies`, some arguments give another,
     * which for CALL_DENIED is another way to deny the call.
     */
    uint32_t action;  /* SECCOMP_RET_*, without its data */
    int error_number; /* for SECCOMP_RET_ERRNO */
    bool varies;
};

/*
 * What the filters do with a call, given its CALL_ARGUMENTS `arguments`, or for all arguments if
 * that is NULL. A filter that is too intricate to follow gives CALL_DEPENDS.
 */
struct call_result loaded_filters_evaluate(const struct loaded_filters *filters,
                                           const struct filter_call *call,
                                           const uint64_t *arguments);
/* The name of an action in an OCI profile, such as "SCMP_ACT_ERRNO". */
const char *filter_action_name(uint32_t action);

/* A call that gets further through the loaded filters than through those that were asked for. */
struct filter_excess {
    const struct filter_call *call;
    uint64_t arguments[CALL_ARGUMENTS]; /* an example */
    bool proven;                        /* if false, the filters are too intricate to rule it out */
};

/* Whether there is such an excess for `call`, with any arguments. If so, fills `excess`. */
bool loaded_filters_exceed(const struct loaded_filters *loaded, const struct loaded_filters *asked,
                           const struct filter_call *call, struct filter_excess *excess);

/*
 * Compiles `profile`, the linux.seccomp of a config.json, as runc and crun do. NULL gives no
 * filter. This takes some milliseconds.
 */
int loaded_filters_compile(json_object *profile, struct loaded_filters *filters, struct error *err);

struct filter_excesses {
    struct filter_excess *items; /* in the order of filter_calls(); the caller frees the array */
    size_t count;
};

/* Lists the calls for which the filters allow more than `profile` does. */
int loaded_filters_compare(const struct loaded_filters *loaded, json_object *profile,
                           struct filter_excesses *excesses, struct error *err);
