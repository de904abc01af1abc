#include "run/plan_check.h"

#include <fnmatch.h>
#include <string.h>
#include <unistd.h>

#include "driver/driver.h"
#include "image/image.h"
#include "suite/own_program.h"
#include "util/cpus.h"
#include "util/random.h"
#include "util/text.h"

#define MAX_TARGETS 64

int suite_lookup(const char *name, const struct suite **suite, struct error *err)
{
    AUTO_STRINGS struct strings names = {0};

    if ((*suite = suite_find(name)))
        return 0;
    for (const struct suite *const *row = suites; *row; row++)
        strings_add(&names, (*row)->name);
    return text_unknown("suite", name, &names, err);
}

struct cell *plan_add_cell(struct plan *plan, const struct suite *suite)
{
    struct cell *cell = ARRAY_APPEND(plan->cells, plan->cell_count);

    *cell = (struct cell){suite, suite->options, xcalloc(1, suite->options_size),
                          .warmup = PLAN_AUTOMATIC};
    options_init(suite->options, cell->options);
    return cell;
}

bool plan_names_image(const struct plan *plan)
{
    return plan->image && !image_is_file(plan->image);
}

static int refuse_image_name(const struct plan *plan, struct error *err)
{
    return error_set(err, EINVAL,
                     "--image %.200s is no file, and an image name works only if every target is "
                     "an engine without --private-daemon; give an archive from docker save",
                     plan->image);
}

static int check_image(const struct plan *plan, struct error *err)
{
    if (!plan->image)
        return 0;
    if (!*plan->image)
        return error_set(err, EINVAL, "--image is empty");
    if (plan_names_image(plan))
        return plan->private_daemon || !plan->runtimes.count ? refuse_image_name(plan, err) : 0;
    return access(plan->image, R_OK) < 0 ? error_errno(err, "--image %s", plan->image) : 0;
}

static int check_target(const struct plan *plan, const char *text, struct strings *labels,
                        struct error *err)
{
    const struct driver *driver;
    struct target_spec spec;

    if (target_spec_parse(text, &spec, err) < 0)
        return error_code(err);
    int r = driver_for(&spec, &driver, err);
    if (r == 0 && strings_contain(labels, spec.label))
        r = error_set(err, EINVAL, "the label \"%s\" is taken; name each, as in a=%s b=%s",
                      spec.label, spec.runtime, spec.runtime);
    if (r == 0 && plan_names_image(plan) && !spec.engine && strcmp(spec.runtime, "host") != 0)
        r = refuse_image_name(plan, err);
    strings_add(labels, spec.label);
    target_spec_clear(&spec);
    return r;
}

static int check_targets(const struct plan *plan, struct error *err)
{
    AUTO_STRINGS struct strings labels = {0};

    if (plan->runtimes.count > MAX_TARGETS)
        return error_set(err, E2BIG, "%zu targets are more than the limit of %d",
                         plan->runtimes.count, MAX_TARGETS);
    for (size_t i = 0; i < plan->runtimes.count; i++)
        if (check_target(plan, plan->runtimes.items[i], &labels, err) < 0)
            return error_wrap(err, "target \"%.200s\"", plan->runtimes.items[i]);
    return 0;
}

int plan_run_settings(const struct plan *plan, struct run_settings *settings, struct error *err)
{
    cpu_set_t *cpus = &settings->cpus;

    *settings = (struct run_settings){.timeout_ns = plan->timeout_ns,
                                      .edits = plan->edits,
                                      .has_image = plan->image != NULL,
                                      .has_gate = plan->fail_if_worse >= 0 || plan->detect > 0,
                                      .detect = plan->detect,
                                      .budget_ns = plan_budget_ns(plan)};
    if (!plan->cpus && sched_getaffinity(0, sizeof(*cpus), cpus) < 0)
        return error_errno(err, "cannot read the CPU affinity");
    if (plan->cpus &&
        (cpus_parse(plan->cpus, cpus, err) < 0 || cpus_check_available(cpus, err) < 0))
        return error_wrap(err, "--cpus");
    return 0;
}

/*
 * A filter that matches no metric is probably misspelt. A "*" in a metric's name stands for a part
 * that is known only at run time, so we also match the other way round, with the name as the
 * pattern. If the filter starts with "*" too, only the ends of the two need to agree.
 */
static int check_filter(const struct plan *plan, const char *filter, struct error *err)
{
    AUTO_STRINGS struct strings names = {0};

    for (size_t i = 0; i < plan->cell_count; i++) {
        for (const struct metric *metric = plan->cells[i].suite->metrics; metric->name; metric++) {
            const char *star = strchr(metric->name, '*');

            if (fnmatch(filter, metric->name, 0) == 0 ||
                (star && fnmatch(*filter == '*' && star[1] ? star : metric->name, filter, 0) == 0))
                return 0;
            strings_add(&names, metric->name);
        }
    }
    const char *nearest = text_nearest(filter, &names);
    if (nearest)
        return error_set(err, EINVAL, "no metric matches \"%s\"; did you mean \"%s\"?", filter,
                         nearest);
    return error_set(err, EINVAL, "no metric matches \"%s\"; rtprobe list shows them", filter);
}

int plan_finish(struct plan *plan, struct error *err)
{
    struct run_settings settings;

    if (plan->seed == PLAN_AUTOMATIC)
        plan->seed = random_next(&(struct random){nsi_clock_now_ns()}) % 1000000000;
    if (check_image(plan, err) < 0 || check_targets(plan, err) < 0 ||
        plan_read_edits(plan, err) < 0 || plan_run_settings(plan, &settings, err) < 0)
        return error_code(err);
    for (size_t i = 0; i < plan->filters.count; i++)
        if (check_filter(plan, plan->filters.items[i], err) < 0)
            return error_code(err);

    for (size_t i = 0; i < plan->cell_count; i++) {
        const struct cell *cell = &plan->cells[i];

        options_finish(cell->suite->options, cell->options);
        if (plan->detect > 0 && cell->suite->adapt_to_gate)
            cell->suite->adapt_to_gate(cell->options);
        if (program_options_check(program_options_of(cell), &settings, plan->edits, err) < 0)
            return error_code(err);
        if (cell->suite->check && cell->suite->check(&settings, cell->options, err) < 0)
            return error_code(err);
    }
    return 0;
}

int plan_check_gate(const struct plan *plan, struct error *err)
{
    if (plan->detect == 0)
        return plan->budget_ns
                   ? error_set(
                         err, EINVAL,
                         "--budget needs --detect; without it, --runs sets the length of a run")
                   : 0;
    if (plan->fail_if_worse >= 0)
        return error_set(err, EINVAL,
                         "--detect and --fail-if-worse are two different gates; give only one");
    for (size_t i = 0; i < plan->cell_count; i++)
        if (plan->cells[i].suite->needs_no_target)
            return error_set(err, EINVAL, "--detect compares targets, and %s has none",
                             plan->cells[i].suite->name);
    if (plan->runtimes.count < 2)
        return error_set(err, EINVAL,
                         "--detect needs a baseline and a target, as in --runtime old=./runc-main "
                         "--runtime new=./runc");
    return 0;
}
