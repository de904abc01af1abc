/*
 * An inspection is a set of chosen containers and their findings. `pidcheck` prints it, and `audit`
 * adds more findings first.
 */
#pragma once

#include <stdio.h>

#include "check/discovery.h"
#include "check/rule.h"
#include "util/exit_code.h"

enum confinement {
    CONFINEMENT_CLEAN,
    CONFINEMENT_UNKNOWN,
    CONFINEMENT_VIOLATION,
};

const char *severity_name(enum severity severity);
const char *confinement_name(enum confinement verdict);

struct finding_process {
    pid_t pid, tid;
    pid_t container_pid; /* 0 if the container cannot see it */
    uint64_t start_ticks;
    char name[64];
};

/* One broken rule. It owns its strings, which are unescaped: each writer escapes them. */
struct finding {
    const struct rule *rule;
    enum severity severity;
    char *message;
    struct finding_process *processes;
    size_t process_count;
    char *allowed;        /* the policy's reason if it allows this finding, else NULL */
    json_object *details; /* extra keys for the JSON output */
    bool while_running;   /* the container was seen running after this was found */
};

/* One container and its findings. */
struct inspected {
    struct found_container *container; /* discovery_name() has been called on it */
    const struct nsi_task **members;   /* its live threads, sorted by PID */
    size_t member_count;
    struct finding *findings;
    size_t finding_count;
};

struct inspection {
    struct discovery discovery;
    struct nsi_check *check;
    struct nsi_snapshot *snapshot; /* owned by `check` */
    struct inspected *items;
    size_t count;
    enum severity fail_on; /* the lowest severity that makes the verdict `violation` */
    /* All containers were requested, but some may have been missed as unreadable. */
    bool incomplete;
    bool running_only;   /* a container that has stopped is left out, rather than reported */
    bool loaded_filters; /* the audit may stop threads, to read their seccomp filters */
};

struct inspection_request {
    const struct strings *names; /* if empty, every running container */
    const struct strings *roots;
    bool skip_missing; /* ignore a name that matches no container */
};

/*
 * Finds the requested containers and applies the library's rules. The caller clears the inspection
 * whether or not this succeeds. inspection_failure_code() gives the exit code for an error.
 */
int inspection_run(struct inspection *inspection, const struct inspection_request *request,
                   struct error *err);
/* Adds unknown.stopped if the container has ended since it was found. If not, sets each finding's
 * `while_running`. */
void inspected_note_end(struct inspected *inspected);
/*
 * With `running_only`, removes the containers that have unknown.stopped. Keeps those with a finding
 * of at least `fail_on` that the container's teardown cannot have caused.
 */
void inspection_drop_stopped(struct inspection *inspection);
void inspection_clear(struct inspection *inspection);
#define AUTO_INSPECTION __attribute__((cleanup(inspection_clear)))
enum exit_code inspection_failure_code(const struct error *err);

/*
 * Adds a finding with the rule's severity. `subject` is the path, program or other name that the
 * `subject` key of a policy matches, or NULL. The result is valid until the next finding is added.
 */
__attribute__((format(printf, 4, 5))) struct finding *finding_add(struct inspected *inspected,
                                                                  enum rule_id rule,
                                                                  const char *subject,
                                                                  const char *format, ...);
/* `container_pid` may be 0. */
/* The first finding of `rule` whose message ends with `ending` ("" for any), or NULL. */
struct finding *finding_find(struct inspected *inspected, enum rule_id rule, const char *ending);
void finding_add_process(struct finding *finding, const struct nsi_task *task, pid_t container_pid);
/* The PID of the task's process inside the container, or 0 if it is not visible there. */
pid_t inspection_container_pid(const struct inspection *inspection,
                               const struct inspected *inspected, const struct nsi_task *task);
/*
 * Like inspection_container_pid(), but does not read procfs. `process` is the task's main thread,
 * with NSI_READ_STATUS loaded.
 */
pid_t inspection_pick_pid(const struct inspection *inspection, const struct inspected *inspected,
                          const struct nsi_task *task, const struct nsi_task *process);

/* Adds each rule's `why`, `fix` and `cis` to the details of its findings. */
void inspection_add_advice(struct inspection *inspection);

enum confinement inspected_verdict(const struct inspected *inspected, enum severity fail_on);

#define NO_CONTAINER_HINT "(give a runtime's state directory with --root, or pass --allow-empty)"

/* The exit code for the worst verdict. A check of no containers is clean. */
enum exit_code inspection_exit_code(const struct inspection *inspection);
/*
 * Returns the final exit code. If the verdict is `unknown` for a reason that no finding gives,
 * prints that reason to stderr.
 */
enum exit_code inspection_conclude(const struct inspection *inspection, bool allow_empty);

/* With `tree`, these also list each container's processes. */
void inspection_write_text(const struct inspection *inspection, bool tree, FILE *out);
void inspection_write_json(const struct inspection *inspection, bool tree, FILE *out);
void finding_write_text(const struct finding *finding, FILE *out);
json_object *finding_to_json(const struct finding *finding);
/* An object with the container's id, pid, name, image, engine and runtime. */
json_object *found_to_json(const struct found_container *container);
