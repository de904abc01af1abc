/* Reads the explain suite's records in a result, for its section of the report. */
#pragma once

#include "report/document.h"
#include "report/plots.h"
#include "result/result.h"

json_object *records_of(const struct result *result);
json_object *record_phases(json_object *record);
/* NULL unless the run had several programs, loads or sets of options. */
json_object *record_params(json_object *record);

/*
 * Returns which of its target's runs this record came from, counting from 1. A merged result has a
 * record for each run, but pools the runs' series. So callers show the series only with the first
 * record.
 */
size_t record_run_number(const struct result *result, json_object *record);

/*
 * Returns a suffix such as " (gap=0) on HOST in run 2", with only the parts that distinguish this
 * record from the others. record_name() puts the target in front, or the user's command. The
 * caller frees either.
 */
char *record_suffix(const struct result *result, json_object *record);
char *record_name(const struct result *result, json_object *record);

/*
 * Returns the first record that has phases and the same host and params as `record`. That may be
 * `record` itself.
 */
json_object *record_baseline(const struct result *result, json_object *record);

/* Returns the record's phase with the same name as `phase`, or NULL. */
json_object *record_same_phase(json_object *record, json_object *phase);

/* Returns an object that maps each phase's name to some phase with that name. The caller frees it.
 */
json_object *records_phases_by_name(const struct result *result);

/* In section_flames.c: one phase's flame graph for the page, and all of them as two kinds of file.
 */
void record_write_flame(const struct result *result, json_object *record, json_object *phase,
                        FILE *out);
void records_write_flames(const struct result *result, FILE *out);
void records_write_folded(const struct result *result, FILE *out);

/* In section_categories.c: each target's categories minus its baseline's, and their chart. */
void categories_write_differences(const struct result *result, struct document *document);
void categories_draw(const struct result *result, struct charts *charts);

/* NULL if the record was compared with no other. */
json_object *record_difference(json_object *record);

/* In difference_text.c, for a record that has a difference. */
void difference_write(const struct result *result, json_object *record, size_t most_costs,
                      struct document *document);
/* One sentence on the gap and its largest cause. The caller frees it. */
char *difference_summary(const struct result *result, json_object *record);
