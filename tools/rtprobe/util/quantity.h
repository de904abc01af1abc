/* Parses and formats numbers with units. */
#pragma once

#include <stdint.h>

#include "common/error.h"

#define NS_PER_US UINT64_C(1000)
#define NS_PER_MS UINT64_C(1000000)
#define NS_PER_S UINT64_C(1000000000)

int parse_count(const char *text, uint64_t *count, struct error *err); /* 20000, 2e7, 10_000 */
int parse_size(const char *text, uint64_t *bytes, struct error *err);  /* 4G = 4GB = 4GiB */
/* 500ms; a bare 1.5 means seconds. */
int parse_duration(const char *text, uint64_t *ns, struct error *err);
int parse_number(const char *text, double *number, struct error *err); /* 0.5; not negative */
/* "5%" and "5" both give 0.05. */
int parse_percent(const char *text, double *fraction, struct error *err);

struct quantity_text {
    char text[48];
};

/* How `unit` ("ns", "B", "B/s", "bit/s", "1/s", or any other word) is scaled for this value. */
struct unit_scale {
    double divisor;
    char name[24];
};
struct unit_scale unit_scale_for(double value, const char *unit);

/* At least three significant digits, with no unit: "13.4". */
struct quantity_text format_digits(double value);
/* "13.4 ms", "2.10 MiB" */
struct quantity_text format_quantity(double value, const char *unit);
