/* Writes the advice that follows the findings in the terminal. */
#include "check/audit/write.h"

static bool needs_advice(const struct inspection *inspection, const struct rule *rule)
{
    for (size_t i = 0; i < inspection->count; i++) {
        for (size_t j = 0; j < inspection->items[i].finding_count; j++) {
            const struct finding *finding = &inspection->items[i].findings[j];

            if (!finding->allowed && finding->rule == rule &&
                (finding->rule->unknown || finding->severity > SEVERITY_INFO ||
                 inspection->fail_on == SEVERITY_INFO))
                return true;
        }
    }
    return false;
}

void inspection_write_advice(const struct inspection *inspection, FILE *out)
{
    const char *gap = "\n";

    for (const struct rule *rule = rules; rule < rules + RULE_COUNT; rule++) {
        if (!needs_advice(inspection, rule))
            continue;
        fprintf(out, "%s%s", gap, rule->id);
        if (rule->cis)
            fprintf(out, " (CIS %s)", rule->cis);
        fprintf(out, ": %s\n  Fix: %s\n", rule->why, rule->fix);
        gap = "";
    }
}
