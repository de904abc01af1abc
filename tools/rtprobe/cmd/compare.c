/* rtprobe compare: finds the regressions between two stored results. */
#include "cmd/command.h"
#include "report/change.h"
#include "result/load.h"
#include "util/message.h"

struct compare_options {
    struct change_rules rules;
    bool json, markdown, verbose;
};

#define FIELD(name) offsetof(struct compare_options, name)

static const struct option_def options[] = {
    {"threshold", OPTION_PERCENT, FIELD(rules.threshold), "PERCENT",
     "Exit 1 if something is worse by more than this", "10%"},
    {"drift", OPTION_PERCENT, FIELD(rules.drift), "PERCENT",
     "How much two identical runs may differ on this machine. --control halves it", "10%"},
    {"control", OPTION_TEXT, FIELD(rules.control), "LABEL",
     "An unchanged target in both results, used to correct for a change in the machine's speed"},
    {"filter", OPTION_WORDS, FIELD(rules.filters), "PATTERN",
     "Compare only the metrics that match, such as 'lifecycle.total'. Repeatable"},
    {"verbose", OPTION_FLAG, FIELD(verbose), NULL, "Print the whole table, and the whole summary"},
    {"json", OPTION_FLAG, FIELD(json), NULL, "Print only the JSON comparison on stdout"},
    {"markdown", OPTION_FLAG, FIELD(markdown), NULL,
     "Print it as Markdown, for a pull request; --json overrides this"},
    {0},
};

/* Exits with 3 if the results could not be compared, so that CI does not take that for a pass. */
static enum exit_code conclude(const struct changes *changes)
{
    if (changes->regressions)
        return EXIT_FINDING;
    if (changes->count == 0)
        message("the results have no series in common%s",
                changes->rules->filters.count ? " that the filters match" : "");
    else if (changes->judged == 0)
        message("too few rounds to tell");
    else if (changes->new_is_incomplete)
        message("the new run failed or was interrupted, and lacks samples that the old one has");
    else
        return EXIT_CLEAN;
    return EXIT_UNKNOWN;
}

static enum exit_code run(struct invocation *invocation)
{
    const struct compare_options *chosen = invocation->options;
    AUTO_RESULT struct result *old = NULL;
    AUTO_RESULT struct result *new = NULL;
    AUTO_CHANGES struct changes changes = {0};
    struct error err;

    if (result_load(invocation->operands.items[0], &old, &err) < 0 ||
        result_load(invocation->operands.items[1], &new, &err) < 0)
        return command_fail(EXIT_USAGE, &err);
    result_analyse(old);
    result_analyse(new);
    if (changes_find(old, new, &chosen->rules, &changes, &err) < 0)
        return command_fail(EXIT_USAGE, &err);

    for (size_t i = 0; i < changes.warnings.count; i++)
        message("warning: %s", changes.warnings.items[i]);
    if (chosen->json)
        changes_print_json(&changes, stdout);
    else
        changes_print_table(&changes,
                            chosen->markdown  ? CHANGES_MARKDOWN
                            : chosen->verbose ? CHANGES_VERBOSE
                                              : CHANGES_BRIEF,
                            stdout);
    fflush(stdout);
    return conclude(&changes);
}

const struct command compare_command = {
    .name = "compare",
    .summary = "Compare two stored results, and exit 1 on a regression",
    .operands = "OLD NEW",
    .min_operands = 2,
    .max_operands = 2,
    .needs = "two results, the old and the new",
    .examples = "rtprobe compare before after\n"
                "rtprobe compare old.json new.json --threshold 5% --drift 5% --control builtin\n",
    .options = options,
    .options_size = sizeof(struct compare_options),
    .run = run,
};
