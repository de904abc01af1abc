/* Fuzzes the reading of a plan file, up to the checks that depend on the machine. */
#include "fuzz.h"
#include "run/plan_outline.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t length)
{
    struct plan plan;
    struct plan_file file = {&plan};
    struct error err;

    plan_init(&plan);
    if (accepted(plan_file_read_text(&file, "plan.yaml", (const char *)bytes, length, &err),
                 &err)) {
        EXPECT(plan.cell_count <= PLAN_MAX_CELLS);
        json_object_put(plan_outline(&file));
    } else {
        EXPECT(strstr(err.message, "plan.yaml"));
    }
    plan_file_clear(&file);
    plan_clear(&plan);
    return 0;
}
