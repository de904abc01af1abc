/* The JSON Schema of a plan file. */
#pragma once

#include "util/json.h"

/* Builds the schema from the option tables. The caller frees it. */
json_object *plan_schema(void);
