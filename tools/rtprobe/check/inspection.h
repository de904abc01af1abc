/* Containers, chosen by name and judged: what `pidcheck` reports, and what `audit` adds to. */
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

/* Its texts are owned and raw: writers escape them. */
struct finding {
    const struct rule *rule;
    enum severity severity;
    char *message;
    struct finding_process *processes;
    size_t process_count;
    char *allowed;        /* why a policy allows it, and it counts for nothing; or NULL */
    json_object *details; /* more keys for the JSON */
};

/* One container. */
struct inspected {
    struct found_container *container; /* named */
    const struct nsi_task **members;   /* its live threads, by PID, in the inspection's snapshot */
    size_t member_count;
    struct finding *findings;
    size_t finding_count;
};

struct inspection {
    struct discovery discovery;
    struct nsi_check *check;
    struct nsi_snapshot *snapshot; /* the check's; nsi_snapshot_load() reads more of a task */
    struct inspected *items;
    size_t count;
    enum severity fail_on; /* a finding of at least this makes the verdict `violation` */
    bool incomplete;       /* all were asked for, and `discovery.unreadable` may hide some */
};

struct inspection_request {
    const struct strings *names; /* none: every running container */
    const struct strings *roots;
    bool skip_missing; /* a name that matches nothing is no error */
};

/* Either way it must be cleared. On failure, see inspection_failure_code(). */
int inspection_run(struct inspection *inspection, const struct inspection_request *request,
                   struct error *err);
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
void finding_add_process(struct finding *finding, const struct nsi_task *task, pid_t container_pid);
/* A task's process as the container numbers it, or 0. */
pid_t inspection_container_pid(const struct inspection *inspection,
                               const struct inspected *inspected, const struct nsi_task *task);
/* The same without reading anything: `process` is that of `task`, from any snapshot with status. */
pid_t inspection_pick_pid(const struct inspection *inspection, const struct inspected *inspected,
                          const struct nsi_task *task, const struct nsi_task *process);

/* Adds each rule's `why`, `fix` and `cis` to the details of its findings. */
void inspection_add_advice(struct inspection *inspection);

enum confinement inspected_verdict(const struct inspected *inspected, enum severity fail_on);

/* Says on stderr why it is not clean, where the findings do not. */
enum exit_code inspection_conclude(const struct inspection *inspection, bool allow_empty);

/* The writers. With `tree`, each container's processes too. */
void inspection_write_text(const struct inspection *inspection, bool tree, FILE *out);
void inspection_write_json(const struct inspection *inspection, bool tree, FILE *out);
void finding_write_text(const struct finding *finding, FILE *out);
json_object *finding_to_json(const struct finding *finding);
/* `id`, `pid`, `name` and the like. */
json_object *found_to_json(const struct found_container *container);
