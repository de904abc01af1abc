/* Fuzzes the parsers of flag values: a target, a list of CPUs, a number with a unit. */
#include <math.h>

#include "fuzz.h"
#include "plan/target_spec.h"
#include "util/cpus.h"
#include "util/quantity.h"

static void read_quantities(const char *text)
{
    struct error err;
    uint64_t whole;
    double number;

    accepted(parse_count(text, &whole, &err), &err);
    accepted(parse_size(text, &whole, &err), &err);
    accepted(parse_duration(text, &whole, &err), &err);
    if (accepted(parse_percent(text, &number, &err), &err))
        EXPECT(isfinite(number) && number >= 0);
    if (accepted(parse_number(text, &number, &err), &err))
        EXPECT(isfinite(number) && number >= 0 && format_quantity(number, "ns").text[0]);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t length)
{
    AUTO_FREE char *text = fuzz_text(bytes, length);
    struct target_spec spec = {0};
    struct error err;
    cpu_set_t cpus;

    if (accepted(target_spec_parse(text, &spec, &err), &err)) {
        EXPECT(spec.label[0] && spec.runtime[0]);
        target_spec_clear(&spec);
    }
    if (accepted(cpus_parse(text, &cpus, &err), &err))
        EXPECT(CPU_COUNT(&cpus) > 0);
    read_quantities(text);
    return 0;
}
