/* The JSON keys and values that the explain suite writes and its section of the report reads. */
#pragma once

/* The top-level array, with an object (a "record") for each target. */
#define EXPLAIN_RECORDS "explain"

/* Keys of a target's record. */
#define EXPLAIN_LOST_EVENTS "lost_events"
#define EXPLAIN_LARGEST "largest"
#define EXPLAIN_PHASES "phases"
#define EXPLAIN_LOST_STACKS "lost_stacks"
#define EXPLAIN_SYMBOLS "symbols"
#define EXPLAIN_DIFFERENCE "difference" /* from the record of RECORD_BASELINE */
#define EXPLAIN_COMMAND "command"       /* also the name of its phase */
#define EXPLAIN_EXIT_STATUS "exit_status"

/* Keys of the object EXPLAIN_SYMBOLS, and of each file that lacks symbols. */
#define EXPLAIN_MISSING "missing"
#define EXPLAIN_FILE "file"
#define EXPLAIN_PACKAGE "package"
#define EXPLAIN_SHARE "share"

/* Keys of a difference, of one of its costs, or of both. */
#define EXPLAIN_BASELINE_NS "baseline_ns"
#define EXPLAIN_BASELINE_COUNT "baseline_count"
#define EXPLAIN_BASELINE_OTHER_WORK_NS "baseline_other_work_ns"
#define EXPLAIN_DIFFERENCE_NS "difference_ns"
#define EXPLAIN_INTERVAL "ci95"

/* Keys of a phase object. EXPLAIN_PHASE is also a key in the params of each series. */
#define EXPLAIN_PHASE "phase"
#define EXPLAIN_ROUNDS "rounds"
#define EXPLAIN_EXPLAINED "explained"
#define EXPLAIN_COSTS "costs"
#define EXPLAIN_WATERFALL "waterfall"
#define EXPLAIN_PROGRAMS "programs"
#define EXPLAIN_OTHER_WORK_NS "other_work_ns"
#define EXPLAIN_FLAME "flame"

/* Keys of a flame graph. */
#define EXPLAIN_FRAMES "frames"
#define EXPLAIN_NODES "nodes"
#define KERNEL_FRAME_SUFFIX "_[k]" /* as in the folded stacks of other tools */

/* Keys of a cost object, of a waterfall's time slice, or of both. */
#define EXPLAIN_TEXT "text"
#define EXPLAIN_TOTAL_NS "total_ns"
#define EXPLAIN_CATEGORY "category"
#define EXPLAIN_PROCESS "process"
#define EXPLAIN_WHAT "what"
#define EXPLAIN_SUBJECT "subject"
#define EXPLAIN_COUNT "count"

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
