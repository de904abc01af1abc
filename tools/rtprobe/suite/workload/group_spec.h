/* The specs that the settings ask for: each mode, storage, placement, size and company. */
#pragma once

#include "suite/workload/group.h"

struct group_specs {
    struct group_spec *items;
    size_t count;
};

static inline void group_specs_clear(struct group_specs *specs)
{
    free(specs->items);
}
#define AUTO_GROUP_SPECS __attribute__((cleanup(group_specs_clear)))

int group_specs_for(const struct run_settings *run, const struct workload_options *options,
                    const char *name, struct group_specs *specs, struct error *err);

/* Fails, with the numbers, unless this machine has room for it. */
int group_spec_check(const struct group_spec *spec, struct error *err);

/* New. */
json_object *group_spec_params(const struct group_spec *spec);
