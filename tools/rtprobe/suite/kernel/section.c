#include "report/section.h"

/* The general table, findings and charts are all that this suite needs. */
const struct section kernel_section = {.suite = "kernel"};
