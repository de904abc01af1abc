/* The lineups that the settings ask for: each mode, storage, placement, size and company. */
#pragma once

#include "suite/workload/crowd.h"

struct lineups {
    struct lineup *items;
    size_t count;
};

static inline void lineups_clear(struct lineups *lineups)
{
    free(lineups->items);
}
#define AUTO_LINEUPS __attribute__((cleanup(lineups_clear)))

int lineups_for(const struct run_settings *run, const struct workload_options *options,
                const char *name, struct lineups *lineups, struct error *err);

/* Fails, with the numbers, unless this machine has room for it. */
int lineup_check(const struct lineup *lineup, struct error *err);

/* New. */
json_object *lineup_params(const struct lineup *lineup);
