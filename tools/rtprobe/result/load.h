/* Reads and validates a stored result. Keys that this version does not know are kept. */
#pragma once

#include "result/result.h"

#define RESULT_FILE "result.json"
#define RESULT_UNFINISHED_FILE "unfinished.json" /* the checkpoint of a running plan */
#define RESULT_MAX_BYTES ((size_t)1 << 30)

/*
 * `path` is a JSON file, or a directory that --output made. Stored summaries and comparisons are
 * ignored, so call result_analyse() afterwards. If the file is truncated, malformed, not a result
 * or of a newer format, the error names the file.
 */
int result_load(const char *path, struct result **result, struct error *err);

/* Like result_load(), from parsed JSON. The result keeps references to parts of `json`. */
int result_from_json(json_object *json, struct result **result, struct error *err);
