/* Writes the elements of a JUnit XML file. Every string is escaped. */
#pragma once

#include <stdio.h>

enum junit_outcome {
    JUNIT_PASSED,
    JUNIT_FAILED,
    JUNIT_ERRED,
    JUNIT_SKIPPED,
    JUNIT_OUTCOMES,
};

void junit_begin(const char *name, FILE *out);
/* `counts` has the number of cases with each outcome. */
void junit_open_suite(const char *name, const size_t counts[JUNIT_OUTCOMES], FILE *out);
/* `message` is not used for a case that passed. */
void junit_write_case(const char *suite, const char *name, enum junit_outcome outcome,
                      const char *message, const char *body, FILE *out);
void junit_close_suite(FILE *out);
void junit_end(FILE *out);
