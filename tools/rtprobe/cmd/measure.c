#include "cmd/measure.h"

#include <inttypes.h>
#include <string.h>
#include <time.h>

#include "report/gate.h"
#include "report/writers.h"
#include "result/gate.h"
#include "result/rescue.h"
#include "run/plan_check.h"
#include "run/session.h"
#include "stats/significance.h"
#include "stats/stats.h"
#include "util/message.h"
#include "util/text.h"

/* Returns a command that repeats this run. It omits --output, as that directory is now in use. */
static char *command_line(const struct invocation *invocation)
{
    AUTO_STRINGS struct strings words = {0};
    bool has_seed = false;

    strings_add(&words, "rtprobe");
    for (size_t i = 0; i < invocation->arguments.count; i++)
        has_seed = has_seed || text_starts_with(invocation->arguments.items[i], "--seed");
    for (size_t i = 0; i < invocation->arguments.count; i++) {
        const char *argument = invocation->arguments.items[i];
        AUTO_FREE char *word = text_shell_quote(argument);

        if (strcmp(argument, "--output") == 0)
            i++;
        else if (!text_starts_with(argument, "--output="))
            strings_add(&words, word);
        if (i == 0 && !has_seed)
            strings_addf(&words, "--seed %" PRIu64, invocation->plan.seed);
    }
    return strings_join(&words, " ");
}

struct result *measure_new_result(const struct invocation *invocation)
{
    struct result *result = result_new();
    AUTO_FREE char *command = command_line(invocation);
    time_t now = time(NULL);
    char started[32];
    struct tm parts;

    strftime(started, sizeof(started), "%Y-%m-%dT%H:%M:%SZ", gmtime_r(&now, &parts));
    json_set_int(result->document, "seed", (int64_t)invocation->plan.seed);
    json_set_text(result->document, "rtprobe", RTPROBE_VERSION);
    json_set_text(result->document, "started", started);
    json_set_text(result->document, "command", command);
    json_ensure_array(result->document, RESULT_WARNINGS);
    return result;
}

/*
 * Whether the comparison fails --fail-if-worse. Its verdict is of no use here: any difference below
 * 5% gets the verdict `same`, and `allowed` may be less than 5%.
 */
static bool fails_gate(const struct comparison *comparison, double allowed)
{
    bool lower = comparison->series->better == BETTER_LOWER;

    if (comparison->p_value > SIGNIFICANCE_LEVEL || comparison->pairs < STATS_MIN_ROUNDS)
        return false;
    return lower ? comparison->ci_low > 1 && comparison->ratio > 1 + allowed
                 : comparison->ci_high < 1 && comparison->ratio < 1 - allowed;
}

/* The worst that the target may be, by the interval: 0.1 for 10% worse. */
static double worst_case(const struct comparison *comparison)
{
    return comparison->series->better == BETTER_LOWER ? comparison->ci_high - 1
                                                      : 1 - comparison->ci_low;
}

/* Exit code 0 means only that nothing was proven, so say if a regression is still possible. */
static void report_doubt(const struct result *result, double allowed)
{
    const struct comparison *worst = NULL;
    size_t count = 0;

    for (size_t i = 0; i < result->comparison_count; i++) {
        const struct comparison *comparison = &result->comparisons[i];

        if (worst_case(comparison) <= allowed)
            continue;
        count++;
        worst = !worst || worst_case(comparison) > worst_case(worst) ? comparison : worst;
    }
    if (!worst)
        return;

    AUTO_FREE char *title = series_title(worst->series->key);
    message(
        "--fail-if-worse could not tell: %zu of %zu comparisons may be worse by more than %g%%, "
        "%s by up to %.1f%%. Add rounds, or use --detect, which runs until it knows",
        count, result->comparison_count, allowed * 100, title, 100 * worst_case(worst));
}

static enum exit_code apply_gate(const struct result *result, double allowed)
{
    enum exit_code code = EXIT_CLEAN;
    size_t most_pairs = 0;

    for (size_t i = 0; i < result->comparison_count; i++) {
        const struct comparison *comparison = &result->comparisons[i];

        most_pairs = comparison->pairs > most_pairs ? comparison->pairs : most_pairs;
        if (!fails_gate(comparison, allowed))
            continue;
        message("%s: %s is %.2fx that of %s, which is worse by more than %g%%",
                comparison->series->key.target, comparison->series->key.metric, comparison->ratio,
                comparison->baseline->key.target, allowed * 100);
        code = EXIT_FINDING;
    }
    if (code == EXIT_CLEAN && most_pairs < GATE_MIN_ROUNDS) {
        message("--fail-if-worse cannot tell: it needs two targets and at least %d rounds",
                GATE_MIN_ROUNDS);
        return EXIT_UNKNOWN;
    }
    if (code == EXIT_CLEAN)
        report_doubt(result, allowed);
    return code;
}

/* A regression that is proven stays one, even if some other measurement failed. */
static enum exit_code conclude_detect(const struct plan *plan, struct result *result,
                                      enum exit_code code)
{
    enum gate_verdict verdict =
        gate_conclude(result, plan->detect, plan_budget_ns(plan), code != EXIT_UNKNOWN);

    if (code == EXIT_FINDING)
        json_set_bool(json_ensure_object(result->document, GATE_KEY), "other_finding", true);
    return verdict == GATE_PASS ? code : verdict == GATE_REGRESSION ? EXIT_FINDING : EXIT_UNKNOWN;
}

/* With --json, stdout is for a program, but a CI log should still say why the job failed. */
static void log_gate(const struct result *result)
{
    AUTO_STRINGS struct strings sentences = {0};

    gate_describe(result, &sentences);
    for (size_t i = 0; i < sentences.count; i++)
        message("%s", sentences.items[i]);
}

bool measure_print(struct draft *text)
{
    struct error err;

    if (draft_save(text, "/proc/self/fd/1", &err) == 0)
        return true;
    message("cannot write to stdout: %s", fd_strerror(error_code(&err)));
    return false;
}

static bool print_result(const struct plan *plan, const struct result *result)
{
    AUTO_DRAFT struct draft text = {0};

    if (plan->json)
        result_print_json(result, draft_open(&text));
    else
        result_print_table(result, plan->verbose, draft_open(&text));
    return measure_print(&text);
}

enum exit_code measure_publish(const struct plan *plan, struct result *result, enum exit_code code,
                               struct delivery *delivery)
{
    bool has_json = false, is_saved = true;
    struct error err;

    if (plan->detect > 0)
        code = conclude_detect(plan, result, code);
    result_analyse(result);
    if (plan->output && result_save(result, plan->output, &has_json, &err) < 0) {
        is_saved = false;
        code = command_fail(plan->detect > 0 && code == EXIT_FINDING ? code : EXIT_UNKNOWN, &err);
    }

    /* Printing may wait for a reader, so the samples go to a file first. */
    bool needs_rescue = !delivery->is_stored && result_has_samples(result);
    if (needs_rescue && !is_saved && !has_json)
        result_rescue(result);
    bool is_printed = print_result(plan, result);
    if (needs_rescue && !plan->output && !is_printed)
        result_rescue(result);
    delivery->succeeded = plan->output ? has_json : is_printed;
    if (plan->json)
        log_gate(result);

    enum exit_code gate =
        plan->fail_if_worse >= 0 ? apply_gate(result, plan->fail_if_worse) : EXIT_CLEAN;
    code = gate > code ? gate : code;
    return code == EXIT_CLEAN && !is_printed ? EXIT_UNKNOWN : code;
}

enum exit_code measure_command(struct invocation *invocation)
{
    struct plan *plan = &invocation->plan;
    struct session session;
    struct error err;

    if (plan_finish(plan, &err) < 0 || plan_check_gate(plan, &err) < 0 ||
        (plan->output && result_check_dir(plan->output, &err) < 0))
        return command_fail(EXIT_USAGE, &err);
    if (plan->runtimes.count && invocation->command->suite->needs_no_target)
        message("%s measures the machine itself; --runtime has no effect",
                invocation->command->name);

    AUTO_RESULT struct result *result = measure_new_result(invocation);
    int r = session_open(&session, plan, result, &err);
    if (r == 0 && session_run_cell(&session, plan, &plan->cells[0]) < 0)
        message("interrupted; the samples so far are kept");
    session_close(&session);
    if (r < 0)
        return command_fail(r == -EBADMSG ? EXIT_USAGE : EXIT_UNKNOWN, &err);

    bool complete = !session.recorder.incomplete && (session.finding || result_has_samples(result));
    enum exit_code code = measure_publish(plan, result,
                                          !complete         ? EXIT_UNKNOWN
                                          : session.finding ? EXIT_FINDING
                                                            : EXIT_CLEAN,
                                          &(struct delivery){0});
    return session.exit_status ? (enum exit_code)session.exit_status : code;
}
