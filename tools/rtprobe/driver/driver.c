#include "driver/driver.h"

#include <string.h>

#include "util/text.h"

int driver_for(const struct target_spec *spec, const struct driver **driver, struct error *err)
{
    const char *bare = strcmp(spec->runtime, "host") == 0 ? "host" : "oci";
    const char *name = spec->engine ? spec->engine : bare;
    AUTO_STRINGS struct strings engines = {0};

    for (const struct driver *const *row = drivers; *row; row++) {
        if (!(*row)->engine_api == !spec->engine && strcmp((*row)->name, name) == 0) {
            *driver = *row;
            return 0;
        }
        if ((*row)->engine_api)
            strings_add(&engines, (*row)->name);
    }
    if (!WITH_ENGINES)
        return error_set(err, ENOTSUP,
                         "this rtprobe was built without engines; build it with -Dengines=enabled");
    return text_unknown("engine", name, &engines, err);
}

#define OP_INFO(id, name, scenario, state, metrics, flags, summary)                                \
    {name, SCENARIO_##scenario, CONTAINER_##state, flags},
const struct op_info op_table[OP_COUNT] = {OP_TABLE(OP_INFO, OP_TABLE_IGNORE)};
