/* Paths and constants shared by `rtprobe cluster`, its image and rtjob, which runs in its pods. */
#pragma once

#define JOB_HOME "/opt/rtprobe"
#define JOB_PROGRAM JOB_HOME "/libexec/rtprobe/rtjob"
#define JOB_PLAN_DIR JOB_HOME "/plan"
#define JOB_PLAN_NAME "plan.yaml"
#define JOB_DIR JOB_HOME "/job" /* the volume that the pod's two containers share */

#define JOB_RESULT "result"
#define JOB_MESSAGES "messages"
#define JOB_EXIT_CODE "exit-code"

/* Replaces rtprobe's exit code after a timeout, as timeout(1) does. */
#define JOB_TIMED_OUT 124

#define JOB_PIECE_BYTES (8 << 20)

/* Runs the plan on the node. `flags` go to `rtprobe run`, and end with NULL. */
int job_measure(unsigned limit_s, char **flags);
