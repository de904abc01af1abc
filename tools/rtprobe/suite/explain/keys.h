/* The JSON keys and values that the explain suite writes and its section of the report reads. */
#pragma once

/* The top-level array, with an object (a "record") for each target. */
#define EXPLAIN_RECORDS "explain"

/* Keys of a target's record. */
#define EXPLAIN_LOST_EVENTS "lost_events"
#define EXPLAIN_LARGEST "largest"
#define EXPLAIN_PHASES "phases"

/* Keys of a phase object. EXPLAIN_PHASE is also a key in the params of each series. */
#define EXPLAIN_PHASE "phase"
#define EXPLAIN_ROUNDS "rounds"
#define EXPLAIN_EXPLAINED "explained"
#define EXPLAIN_COSTS "costs"
#define EXPLAIN_WATERFALL "waterfall"

/* Keys of a cost object, of a waterfall's time slice, or of both. */
#define EXPLAIN_TEXT "text"
#define EXPLAIN_TOTAL_NS "total_ns"
#define EXPLAIN_CATEGORY "category"
#define EXPLAIN_PROCESS "process"
#define EXPLAIN_WHAT "what"
#define EXPLAIN_SUBJECT "subject"

/* Keys of a waterfall object. */
#define EXPLAIN_WALL_NS "wall_ns"
#define EXPLAIN_CATEGORY_NS "category_ns"
#define EXPLAIN_PROCESSES "processes"
#define EXPLAIN_SLICES "slices"

/* Keys of a process in a waterfall. The last two are also keys of a time slice. */
#define EXPLAIN_NAME "name"
#define EXPLAIN_PID "pid"
#define EXPLAIN_PATH_NS "path_ns"
#define EXPLAIN_BEGIN_NS "begin_ns"
#define EXPLAIN_END_NS "end_ns"
