/* The JSON keys that the scale suite writes and its section of the report reads. */
#pragma once

#define SCALE_PARAM_CONTAINERS "containers"
