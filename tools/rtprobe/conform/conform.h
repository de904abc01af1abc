/*
 * `rtprobe conform`: starts containers that set each setting of config.json, and records what each
 * target made of it. The answer is JSON, which docs/conform.md describes; the writers read that.
 */
#pragma once

#include <stdio.h>

#include "check/granted/grant.h"
#include "driver/driver.h"
#include "report/document.h"
#include "util/exit_code.h"

/* Whether the setting matches one of the patterns of --setting, or is below one. None match all. */
bool conform_selects(const struct strings *patterns, const struct oci_setting *setting);

/* The table of settings as JSON. The caller frees it. */
json_object *conform_list_settings(const struct strings *patterns);

/*
 * Moves rtprobe into new UTS and IPC namespaces, so that a runtime which fails to make its own
 * cannot change the host's name or sysctls. Call it before any target is opened.
 */
int conform_shield_host(struct error *err);

struct conform_request {
    const struct strings *patterns;
    bool scripts_for_all; /* a check that is honoured gets a script too */
};

/* Adds `checks`, `skipped` and `errors` to `answer`. Fails only if no target can be tried. */
int conform_run(struct workspace *workspace, struct target *targets, size_t target_count,
                const struct conform_request *request, json_object *answer, struct error *err);

/* Whether a check's verdict is `weaker` or `different`. */
bool check_differs(json_object *check);
/* Names the process of a check, as in "exec --process". The text is static. */
const char *check_process_name(json_object *check);
enum exit_code conform_exit_code(json_object *answer);

/* With `verbose`, also writes every setting, and the script for each difference. */
void conform_write(json_object *answer, bool verbose, struct document *document);
void conform_write_junit(json_object *answer, FILE *out);
