/* Keeps samples that cannot go where the user asked, and those of a run that is killed. */
#pragma once

#include "host/workspace.h"
#include "result/result.h"

/*
 * Saves the result's JSON in the first temporary directory that takes it, and prints its path. If
 * none does, prints the JSON on stderr.
 */
void result_rescue(const struct result *result);

/*
 * Call it between rounds. Every few seconds it copies the samples to the work directory. If the run
 * is killed or crashes, whoever undoes its journal rescues them.
 */
void result_back_up(const struct result *result, struct workspace *workspace);
