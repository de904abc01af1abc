#include "suite/siblings.h"

#include <string.h>

#include "suite/suite.h"

static char *setting_text(const struct option_def *def, const struct cell *cell)
{
    AUTO_STRINGS struct strings texts = {0};

    option_format(def, cell->options, &texts);
    return strings_join(&texts, ",");
}

void siblings_tell_apart(const struct session *session, const char *const *exempt,
                         bool (*overlaps)(const void *options, const void *context),
                         const void *context, json_object *params)
{
    const struct cell *cell = session->cell;
    AUTO_STRINGS struct strings left_out = {0};

    strings_add_all(&left_out, exempt);
    for (size_t i = 0; i < session->cell_count; i++) {
        const struct cell *other = &session->cells[i];

        if (other->suite != cell->suite || (overlaps && !overlaps(other->options, context)))
            continue;
        for (const struct option_def *def = cell->suite->options; def->name; def++) {
            AUTO_FREE char *ours = setting_text(def, cell), *theirs = setting_text(def, other);

            if (*ours && strcmp(ours, theirs) != 0 && !strings_contain(&left_out, def->name))
                json_set_text(params, def->name, ours);
        }
    }
}
