/*
 * The main loop that every workload shares. Arguments are KEY=VALUE words. The first process takes
 * the requests of protocol.h and a child does the work, so that the first process can report how
 * the child died.
 */
#pragma once

#include <stddef.h>

#include "helper.h"

struct work {
    void (*set_up)(void); /* runs once, before REPLY_READY; may be NULL */
    void (*run)(void);
    /*
     * May be NULL. The first process calls it to send REPLY_FACTs: before it answers REQUEST_CLOCK,
     * and with a `child` of 0 before REPLY_DIED.
     */
    void (*report)(pid_t child);
};

int work_main(char **argv, const struct work *work);

/* The value of an argument, or NULL. */
const char *work_text(const char *key);
uint64_t work_number(const char *key, uint64_t fallback);

/*
 * The path of this program. argv[0] is wrong on the target `host`, which runs it outside any
 * container.
 */
char *work_own_path(void);

bool work_is_measured(void);

/* The memory is zeroed, page-aligned and not yet touched. */
void *work_allocate(size_t bytes);

/* These send REPLY_OUTPUT in a measured run, and nothing otherwise. */
__attribute__((format(printf, 1, 2))) void work_print(const char *format, ...);
void work_report_rate(const char *name, double amount, uint64_t elapsed_ns);
void work_report_time(const char *name, uint64_t elapsed_ns);
