/*
 * Collects the profiles of a target's rounds, and converts them to the result's "explain" key.
 * docs/explain.md describes the JSON.
 */
#pragma once

#include "driver/op_table.h"
#include "trace/profile.h"
#include "util/json.h"

struct traced_round {
    uint32_t round;
    struct profile profile;
};

struct traced_phase {
    struct traced_round *rounds;
    size_t count;
};

struct traced_target {
    struct traced_phase phases[OP_COUNT];
    uint64_t lost_events;
};

/* The caller owns the returned object. */
json_object *traced_target_to_json(const struct traced_target *traced, const char *label,
                                   const char *host);
/* Forgets the profiles of `round`, which must be the latest. */
void traced_target_discard(struct traced_target *traced, uint32_t round);
void traced_target_clear(struct traced_target *traced);
