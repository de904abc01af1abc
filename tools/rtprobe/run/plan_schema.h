#pragma once

#include "util/json.h"

/* The JSON Schema of a plan file, from the option tables. The caller frees it. */
json_object *plan_schema(void);
