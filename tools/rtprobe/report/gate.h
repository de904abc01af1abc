/* Puts the outcome of --detect into words, for the terminal, the page and a pull request. */
#pragma once

#include "report/document.h"
#include "result/result.h"

#define GATE_SUMMARY_FILE "gate.md"

bool result_has_gate(const struct result *result);

/* Adds the gate's verdict, and then its reasons, the gravest first. Adds nothing without a gate. */
void gate_describe(const struct result *result, struct strings *sentences);

/* Writes GATE_SUMMARY_FILE: the same sentences, a table of the gated metrics, and any doubts. */
void gate_write_summary(const struct result *result, FILE *out);
