#include "plan/plan.h"

#include "util/quantity.h"

#define DEFAULT_BUDGET_NS (60 * NS_PER_S)
#include "plan/config_edit.h"

#define PATCH_LIMIT ((size_t)16 << 20)
#define FIELD(name) offsetof(struct plan, name)

const struct option_def plan_options[] = {
    {"runtime", OPTION_TEXTS, FIELD(runtimes), "TARGET",
     "What to measure, as [LABEL=][ENGINE:]RUNTIME [FLAGS]. Repeatable; the first is the baseline. "
     "Default: builtin and every runtime on PATH"},
    {"runs", OPTION_COUNT, FIELD(runs), "N",
     "Number of measured rounds. Default: as many as fit the suite's time budget", .min = 1,
     .max = 1e7},
    {"warmup", OPTION_COUNT, FIELD(warmup), "N", "Number of unmeasured rounds to run first",
     .max = 1e6},
    {"cpus", OPTION_TEXT, FIELD(cpus), "LIST",
     "Pin runtimes and containers to these CPUs, such as 0,2-3"},
    {"seed", OPTION_COUNT, FIELD(seed), "N",
     "Seed for the random order of the targets in each round"},
    {"timeout", OPTION_DURATION, FIELD(timeout_ns), "SECONDS", "Time allowed for one operation",
     "30s", .min = 1e6},
    {"filter", OPTION_WORDS, FIELD(filters), "PATTERN",
     "Measure only the metrics that match, such as 'lifecycle.*.cpu'. Repeatable"},
    {"verbose", OPTION_FLAG, FIELD(verbose), NULL, "Print every table, and the whole summary"},
    {"json", OPTION_FLAG, FIELD(json), NULL, "Print only the JSON result on stdout"},
    {"output", OPTION_TEXT, FIELD(output), "DIR", "Save JSON, CSV and charts in this directory",
     .is_path = true},
    {"fail-if-worse", OPTION_PERCENT, FIELD(fail_if_worse), "PERCENT",
     "Exit 1 if a target is worse than the baseline by more than this"},
    {"detect", OPTION_PERCENT, FIELD(detect), "PERCENT",
     "Run until a regression against the baseline is found (exit 1), or one of this size is ruled "
     "out (exit 0)",
     .min = 1e-4, .max = 100},
    {"budget", OPTION_DURATION, FIELD(budget_ns), "TIME",
     "How long --detect may measure before it gives up as undecided (exit 3). Default: 60s",
     .min = 1e6, .max = 6048e11},
    {"image", OPTION_TEXT, FIELD(image), "IMAGE",
     "Run in this image: a docker save, OCI or root filesystem archive. If every target is an "
     "engine, it may also be an image name",
     .is_path = true},
    {"set", OPTION_TEXTS, FIELD(sets), "PATH=JSON",
     "Change one setting of the container's config.json, such as process.user.uid=1000. "
     "PATH+=JSON appends to an array. Repeatable"},
    {"patch", OPTION_TEXTS, FIELD(patches), "FILE",
     "Apply this JSON merge patch to config.json, before any --set. Repeatable", .is_path = true},
    {"cri-endpoint", OPTION_TEXT, FIELD(cri_endpoint), "SOCKET",
     "Where cri: targets connect. Default: CONTAINER_RUNTIME_ENDPOINT, or the usual sockets"},
    {"cri-network", OPTION_TEXT, FIELD(cri_network), "KIND",
     "The network of cri: pods. Default: pod if the daemon's CNI can serve them",
     .choices = (const char *const[]){"pod", "node", NULL}},
    {"private-daemon", OPTION_FLAG, FIELD(private_daemon), NULL,
     "Give each engine target its own temporary daemon"},
    {0},
};

void plan_init(struct plan *plan)
{
    *plan = (struct plan){.warmup = PLAN_AUTOMATIC, .seed = PLAN_AUTOMATIC, .fail_if_worse = -1};
    plan->edits = json_object_new_array();
    options_init(plan_options, plan);
}

static int read_edits(const struct plan *plan, json_object *edits, struct error *err)
{
    for (size_t i = 0; i < plan->patches.count; i++) {
        AUTO_JSON json_object *patch = NULL;

        if (json_read_file(plan->patches.items[i], PATCH_LIMIT, &patch, err) < 0)
            return error_wrap(err, "--patch");
        if (config_edits_add_patch(edits, patch, err) < 0)
            return error_wrap(err, "--patch: %s", plan->patches.items[i]);
    }
    for (size_t i = 0; i < plan->sets.count; i++)
        if (config_edits_parse(edits, plan->sets.items[i], err) < 0)
            return error_wrap(err, "--set");
    return 0;
}

int plan_read_edits(struct plan *plan, struct error *err)
{
    AUTO_JSON json_object *edits = json_object_new_array();

    if (json_length(plan->edits))
        return 0;
    if (read_edits(plan, edits, err) < 0)
        return error_code(err);
    config_edits_extend(plan->edits, edits);
    return 0;
}

uint64_t plan_budget_ns(const struct plan *plan)
{
    return plan->budget_ns ? plan->budget_ns : DEFAULT_BUDGET_NS;
}

void cell_clear(struct cell *cell)
{
    options_clear(cell->option_defs, cell->options);
    free(cell->options);
}

void plan_clear(struct plan *plan)
{
    for (size_t i = 0; i < plan->cell_count; i++)
        cell_clear(&plan->cells[i]);
    free(plan->cells);
    plan->cells = NULL;
    plan->cell_count = 0;
    json_object_put(plan->edits);
    plan->edits = NULL;
    options_clear(plan_options, plan);
}
