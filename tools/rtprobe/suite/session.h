/* The state that a suite receives while it runs. run/session.h opens and closes a session. */
#pragma once

#include <sched.h>

#include "host/workspace.h"
#include "plan/cell.h"
#include "rounds/rounds.h"

/* The settings of the whole run that suites depend on. */
struct run_settings {
    cpu_set_t cpus;      /* --cpus, or else every CPU that rtprobe may use */
    uint64_t timeout_ns; /* the time limit of one operation */
    json_object *edits;  /* from --patch and --set; borrowed */
    bool has_image;      /* --image was given */
    bool has_gate;       /* --fail-if-worse or --detect was given */
    double detect;       /* --detect, as a fraction; 0 if not given */
    uint64_t budget_ns;  /* what is left of --budget */
};

struct session {
    struct run_settings settings;
    struct workspace workspace;
    json_object *image_edits; /* for --image-command; see driver/image_command.h */
    struct target *targets;   /* the targets that opened, in the user's order */
    size_t target_count;
    struct target machine; /* the `host` target, which is open even if the user did not name it */
    /* Every cell of the run; a cell is one suite with one set of options. */
    const struct cell *cells;
    size_t cell_count;
    const struct cell *cell;  /* the cell that is running */
    struct schedule schedule; /* the schedule of the running cell */
    struct recorder recorder;
    bool finding;    /* a suite found something wrong with a target: exit 1 */
    int exit_status; /* of a command of the user's; if not 0, rtprobe exits with it */
};

/* Returns the `host` target, to serve as a baseline, and lists it in the result. */
struct target *session_control(struct session *session);

/* Adds `entry` to the result's "hosts" or "targets", replacing an entry with the same name. */
void session_put_entry(struct session *session, const char *list, json_object *entry);

/* Runs rounds on the schedule of the running cell. See rounds_run(). */
int session_run_rounds(struct session *session, struct rounds *rounds, struct error *err);

/* Returns the session that this trial belongs to. */
struct session *trial_session(const struct trial *trial);
