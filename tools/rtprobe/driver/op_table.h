/*
 * The table of operations on a container. A phase is an operation that a scenario times. The
 * metrics of `lifecycle`, the phases of `explain` and their order in reports all come from here.
 */
#pragma once

/*
 * One row for each operation, in the order in which a scenario runs them:
 *
 *   OP(ID, name, scenario, state, metrics, flags, summary)
 *
 *   name      names the metrics and the phase, and by default is the OCI runtime's subcommand
 *   scenario  the enum scenario_kind that times the operation, or NONE
 *   state     the enum container_state that the driver verifies afterwards
 *   metrics   NONE, TIME, TIME_CPU or TIME_CPU_MEMORY
 *   flags     enum op_flag
 *
 * A SUM row is not an operation. It puts a metric that spans several phases at its place in the
 * list of metrics:
 *
 *   SUM(ID, name, metrics, summary)
 */
/* clang-format off */
#define OP_TABLE(OP, SUM) \
    OP(SANDBOX_CREATE, "sandbox_create", BASIC,    UNKNOWN, TIME_CPU,        OP_IS_RARE, \
       "Make the pod's sandbox (CRI)") \
    OP(CREATE,         "create",         BASIC,    CREATED, TIME_CPU_MEMORY, 0, \
       "The create call") \
    OP(START,          "start",          BASIC,    RUNNING, TIME_CPU,        OP_RUNS_PROGRAM, \
       "The start call") \
    SUM(READY,         "ready",                             TIME, \
        "From calling create to the payload's first instruction") \
    OP(KILL,           "kill",           BASIC,    STOPPED, TIME_CPU,        0, \
       "From calling kill until the process is gone") \
    OP(WAIT,           "wait",           NONE,     STOPPED, NONE,            0, \
       "Wait until the process exits by itself") \
    OP(DELETE,         "delete",         BASIC,    GONE,    TIME_CPU,        0, \
       "The delete call, on a stopped container") \
    OP(SANDBOX_DELETE, "sandbox_delete", BASIC,    UNKNOWN, TIME_CPU,        OP_IS_RARE, \
       "Stop and remove the pod's sandbox (CRI)") \
    SUM(TOTAL,         "total",                             TIME_CPU_MEMORY, \
        "create + start + kill + delete, and over CRI the two sandbox phases") \
    OP(EXEC,           "exec",           RUNNING,  UNKNOWN, TIME_CPU,        OP_RUNS_PROGRAM, \
       "Run the payload in a running container, until the call returns") \
    OP(PAUSE,          "pause",          RUNNING,  PAUSED,  TIME_CPU,        0, \
       "The pause call") \
    OP(RESUME,         "resume",         RUNNING,  RUNNING, TIME_CPU,        0, \
       "The resume call") \
    OP(UPDATE,         "update",         NONE,     UNKNOWN, NONE,            0, \
       "Change the limits of a running container") \
    OP(FORCE_DELETE,   "force_delete",   RUNNING,  GONE,    TIME_CPU,        0, \
       "Delete a running container, until its process is gone") \
    OP(RUN,            "run",            ONE_SHOT, GONE,    TIME_CPU_MEMORY, \
       OP_RUNS_PROGRAM | OP_IS_END_TO_END, "Create, start, wait and delete in one call") \
    OP(BUILD,          "build",          IMAGE,    UNKNOWN, TIME,            OP_IS_RARE, \
       "Build an image from the root filesystem (engines that build)") \
    OP(IMAGE_REMOVE,   "image_remove",   IMAGE,    UNKNOWN, TIME,            OP_IS_RARE, \
       "Remove that image")
/* clang-format on */

#define OP_TABLE_IGNORE(...)

#define OP_CONSTANT(id, ...) OP_##id,
enum op {
    OP_TABLE(OP_CONSTANT, OP_TABLE_IGNORE) OP_COUNT,
};

/* A set of operations is an `unsigned` with these bits. */
#define OP_BIT(op) (1U << (op))
_Static_assert(OP_COUNT < 32, "a set of operations must fit in an unsigned");

/* A scenario is a sequence of phases on one container. suite/scenario.c runs them. */
enum scenario_kind {
    SCENARIO_BASIC,    /* takes a container from create to delete, one call at a time */
    SCENARIO_RUNNING,  /* starts a container untimed, and times operations on it as it runs */
    SCENARIO_ONE_SHOT, /* takes a container from create to delete in one call */
    SCENARIO_IMAGE,    /* works on an image, and starts no container */
    SCENARIO_COUNT,
    SCENARIO_NONE = SCENARIO_COUNT,
};

enum container_state {
    CONTAINER_UNKNOWN, /* in the table, this means that the state is not verified */
    CONTAINER_CREATED,
    CONTAINER_RUNNING,
    CONTAINER_PAUSED,
    CONTAINER_STOPPED,
    CONTAINER_GONE,
};

enum op_flag {
    /* It starts a program in the container, so a scenario waits for the payload's report. */
    OP_RUNS_PROGRAM = 1 << 0,
    /* Most targets lack it (they have no pods, or build no images), so no skip is reported. */
    OP_IS_RARE = 1 << 1,
    /* It covers the same work under every engine, so its time can be compared across engines. */
    OP_IS_END_TO_END = 1 << 2,
};

struct op_info {
    const char *name;
    enum scenario_kind scenario;
    enum container_state state_after;
    unsigned flags; /* enum op_flag */
};

extern const struct op_info op_table[OP_COUNT];

static inline const char *op_name(enum op op)
{
    return op_table[op].name;
}
