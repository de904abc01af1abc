/* Reading a stored result. Keys that this version does not know are kept. */
#pragma once

#include "result/result.h"

#define RESULT_FILE "result.json"
#define RESULT_UNFINISHED_FILE "unfinished.json" /* what a plan has measured so far */
#define RESULT_MAX_BYTES ((size_t)1 << 30)

/*
 * `path` is a JSON file, or a directory that --output made. Summaries and comparisons are not read:
 * call result_analyse(). A file that is cut short, not ours, malformed or newer gets an error that
 * names it.
 */
int result_load(const char *path, struct result **result, struct error *err);

/* The same from parsed JSON, parts of which the result goes on sharing. */
int result_from_json(json_object *json, struct result **result, struct error *err);
