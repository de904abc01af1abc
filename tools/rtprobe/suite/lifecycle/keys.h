/* The JSON keys that the lifecycle suite writes and its section of the report reads. */
#pragma once

#define LIFECYCLE_PARAM_VARY "vary" /* the feature that --vary switches */
