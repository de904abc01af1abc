/* The JSON keys and values that the explain suite writes and its section of the report reads. */
#pragma once

/* The top-level array, with a record for each target. */
#define EXPLAIN_RECORDS "explain"

/* In a record. */
#define EXPLAIN_LOST_EVENTS "lost_events"
#define EXPLAIN_LARGEST "largest"
#define EXPLAIN_PHASES "phases"

/* In a phase. EXPLAIN_PHASE is also a key in the params of each series. */
#define EXPLAIN_PHASE "phase"
#define EXPLAIN_ROUNDS "rounds"
#define EXPLAIN_EXPLAINED "explained"
#define EXPLAIN_COSTS "costs"
#define EXPLAIN_WATERFALL "waterfall"

/* In a cost, a slice or both. */
#define EXPLAIN_TEXT "text"
#define EXPLAIN_TOTAL_NS "total_ns"
#define EXPLAIN_CATEGORY "category"
#define EXPLAIN_PROCESS "process"
#define EXPLAIN_WHAT "what"
#define EXPLAIN_SUBJECT "subject"

/* In a waterfall. */
#define EXPLAIN_WALL_NS "wall_ns"
#define EXPLAIN_CATEGORY_NS "category_ns"
#define EXPLAIN_PROCESSES "processes"
#define EXPLAIN_SLICES "slices"

/* In a waterfall's process. A slice has the last two as well. */
#define EXPLAIN_NAME "name"
#define EXPLAIN_PID "pid"
#define EXPLAIN_PATH_NS "path_ns"
#define EXPLAIN_BEGIN_NS "begin_ns"
#define EXPLAIN_END_NS "end_ns"
