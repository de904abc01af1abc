/* Finds programs, and runs them to completion. Not for calls that are measured. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "common/alloc.h"
#include "common/error.h"

/* The absolute path of an executable: a name is looked up on PATH, then in the sbin directories. */
int program_find(const char *name, char **path, struct error *err);

/* Whether program_find() would succeed. */
bool program_exists(const char *name);

/* As program_find(); the error names the Debian package to install. */
int program_require(const char *name, const char *package, char **path, struct error *err);

/* These find one of our own executables (rtmini, a workload) or data files ("plots/bars.gp"). */
int helper_find(const char *name, char **path, struct error *err);
int data_find(const char *name, char **path, struct error *err);

struct program {
    const char *const *argv;
    const char *const *envp; /* NULL to inherit our environment */
    const char *directory;
    const char *input;
    const int *namespace_fds;
    size_t namespace_count;
    uint64_t timeout_ns;   /* 0 for 30 s */
    bool stoppable;        /* if set, a stop request kills it, with -ECANCELED */
    uint64_t grace_ns;     /* if `stoppable`, the time that it still gets after the request */
    size_t *output_length; /* optional; for output that is not text */
};

/*
 * Fails unless the program exits 0 in time; the error holds the cause from its stderr. `output`, if
 * not NULL, gets its stdout, of at most 1 GiB. Unless it is `stoppable`, a stop request does not
 * cut it short, so that it can clean up. No process that it starts outlives the call.
 */
int program_run(const struct program *program, char **output, struct error *err);

/* Adds `path` to `files`, followed by the dynamic loader and the shared libraries that it needs. */
int program_files(const char *path, struct strings *files, struct error *err);

/*
 * Describes a wait status, such as "exited with 1" or "was killed by SIGSEGV". The caller frees it.
 */
char *status_describe(int status);

/* Opens a memory file of limited size for a program's stderr. Returns it, or -1 and errno. */
int log_open(void);
#define LOG_FLOOD_BYTES (1 << 20)
bool log_is_flooded(int fd);

/* cause_in_output() of the regular file `fd`. The caller frees it. */
char *log_cause(int fd);
