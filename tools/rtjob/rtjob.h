/* What `rtprobe cluster`, its image and the program in its pods agree on. */
#pragma once

#define JOB_HOME "/opt/rtprobe"
#define JOB_PROGRAM JOB_HOME "/libexec/rtprobe/rtjob"
#define JOB_PLAN_DIR JOB_HOME "/plan"
#define JOB_PLAN_NAME "plan.yaml"
#define JOB_DIR JOB_HOME "/job" /* the volume that the pod's two containers share */

#define JOB_RESULT "result"
#define JOB_MESSAGES "messages"
#define JOB_EXIT_CODE "exit-code"

/* In place of rtprobe's exit code, as timeout(1) has it. */
#define JOB_TIMED_OUT 124

#define JOB_PIECE_BYTES (8 << 20)

/* Runs the plan among the node's files. `flags` are for `rtprobe run`, and end with NULL. */
int job_measure(unsigned limit_s, char **flags);
