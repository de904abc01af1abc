/* rtprobe cluster: runs a plan on Kubernetes nodes, and compares their results. */
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/random.h>
#include <unistd.h>

#include "cluster/node_set.h"
#include "cmd/measure.h"
#include "common/file.h"
#include "report/nodes.h"
#include "report/writers.h"
#include "run/plan_file.h"
#include "stats/stats.h"
#include "util/cpus.h"
#include "util/message.h"
#include "util/stop.h"
#include "util/text.h"

#define NAMES_SHOWN 10

struct cluster_options {
    char *image, *pull_policy, *context, *namespace, *selector;
    struct strings pull_secrets, nodes, tolerations, env;
    uint64_t parallel, start_timeout_ns, node_timeout_ns;
    bool yes, dry_run, fail_if_odd, json, verbose;
    char *output;

    /* These are passed to `rtprobe run` on each node. */
    struct strings runtimes, filters;
    uint64_t runs, timeout_ns;
    char *warmup, *cpus, *seed, *cri_endpoint, *cri_network;
    double scale;
};

#define FIELD(name) offsetof(struct cluster_options, name)

static const char *const pull_policies[] = {"Always", "IfNotPresent", "Never", NULL};

static const struct option_def options[] = {
    {"image", OPTION_TEXT, FIELD(image), "REF", "The image of rtprobe, from scripts/build-image"},
    {"pull-policy", OPTION_TEXT, FIELD(pull_policy), "POLICY", "When a node pulls that image",
     .choices = pull_policies},
    {"pull-secret", OPTION_WORDS, FIELD(pull_secrets), "NAME",
     "A Secret with registry credentials. Repeatable"},
    {"context", OPTION_TEXT, FIELD(context), "NAME",
     "The cluster to use. Default: kubectl's current context"},
    {"namespace", OPTION_TEXT, FIELD(namespace), "NAME",
     "Where the Jobs are created. Default: the context's namespace"},
    {"selector", OPTION_TEXT, FIELD(selector), "LABELS",
     "Only nodes with these labels, such as pool=fast,zone!=b"},
    {"node", OPTION_WORDS, FIELD(nodes), "NAME", "Only this node. Repeatable"},
    {"toleration", OPTION_WORDS, FIELD(tolerations), "TAINT",
     "Tolerate the taint KEY[=VALUE][:EFFECT], or every taint with 'all'. Repeatable"},
    {"parallel", OPTION_COUNT, FIELD(parallel), "N", "Measure at most this many nodes at once",
     "10", .min = 1},
    {"start-timeout", OPTION_DURATION, FIELD(start_timeout_ns), "TIME",
     "Time allowed for a pod to be scheduled, pulled and started", "180s", .min = 1e9,
     .max = 864e11},
    {"node-timeout", OPTION_DURATION, FIELD(node_timeout_ns), "TIME",
     "Time allowed for the plan on one node", "7200s", .min = 1e9, .max = 6048e11},
    {"env", OPTION_TEXTS, FIELD(env), "NAME=VALUE",
     "A variable for rtprobe on the nodes, such as PATH or RTPROBE_WORK_DIR. Repeatable"},
    {"yes", OPTION_FLAG, FIELD(yes), NULL, "Start the privileged Jobs without asking"},
    {"dry-run", OPTION_FLAG, FIELD(dry_run), NULL, "Print the manifests, and create nothing"},
    {"fail-if-odd", OPTION_FLAG, FIELD(fail_if_odd), NULL,
     "Exit 1 if a node is clearly slower than the others"},
    {"verbose", OPTION_FLAG, FIELD(verbose), NULL, "Print every table, and the whole summary"},
    {"json", OPTION_FLAG, FIELD(json), NULL, "Print only the merged JSON result on stdout"},
    {"output", OPTION_TEXT, FIELD(output), "DIR", "Save JSON, CSV and charts in this directory",
     .is_path = true},
    {"runtime", OPTION_TEXTS, FIELD(runtimes), "TARGET",
     "Override the plan's targets, such as cri:runc. Repeatable"},
    {"filter", OPTION_WORDS, FIELD(filters), "PATTERN", "Override the plan's filters"},
    {"runs", OPTION_COUNT, FIELD(runs), "N", "Override the plan's number of measured rounds",
     .min = 1},
    {"warmup", OPTION_TEXT, FIELD(warmup), "N", "Override the plan's number of unmeasured rounds"},
    {"cpus", OPTION_TEXT, FIELD(cpus), "LIST",
     "Override the plan's CPUs, on every node, such as 0,2-3"},
    {"seed", OPTION_TEXT, FIELD(seed), "N", "Override the plan's seed"},
    {"timeout", OPTION_DURATION, FIELD(timeout_ns), "SECONDS",
     "Override the plan's time for one operation", .min = 1e6},
    {"cri-endpoint", OPTION_TEXT, FIELD(cri_endpoint), "SOCKET",
     "The nodes' CRI socket, if it is not in a usual place"},
    {"cri-network", OPTION_TEXT, FIELD(cri_network), "KIND",
     "Override the plan's network of cri: pods",
     .choices = (const char *const[]){"pod", "node", NULL}},
    {"scale", OPTION_NUMBER, FIELD(scale), "FACTOR",
     "Multiply the plan's rounds and amounts of work by this", .min = 1e-6, .max = 1000},
    {0},
};

/*
 * Collects the flags for the nodes: --runtime and the rows after it in `options`. They are also
 * applied to `plan`, so that a bad value is reported before any Job starts.
 */
static int collect_node_flags(const struct cluster_options *chosen, struct plan *plan,
                              struct strings *flags, struct error *err)
{
    cpu_set_t cpus; /* check only the syntax: the nodes have other CPUs than this machine */

    if (chosen->cpus && cpus_parse(chosen->cpus, &cpus, err) < 0)
        return error_wrap(err, "--cpus");
    for (const struct option_def *def = option_find(options, "runtime"); def->name; def++) {
        const struct option_def *in_plan = option_find(plan_options, def->name);
        AUTO_STRINGS struct strings texts = {0};

        option_format(def, chosen, &texts);
        for (size_t i = 0; i < texts.count; i++) {
            if (in_plan && option_set(in_plan, plan, texts.items[i], err) < 0)
                return error_wrap(err, "--%s", def->name);
            strings_addf(flags, "--%s=%s", def->name, texts.items[i]);
        }
    }
    return 0;
}

static int read_plan(const char *path, const struct cluster_options *chosen, struct plan *plan,
                     struct job_template *template, struct error *err)
{
    AUTO_PLAN_FILE struct plan_file file = {plan, &template->flags, chosen->scale};
    AUTO_FREE char *bytes = NULL;
    size_t length;

    int r = file_read(path, JOB_MAX_PLAN_BYTES, &bytes, &length, err);
    if (r == -EFBIG)
        return error_set(err, EFBIG, "%s exceeds the limit of %d KiB for a plan in a Job", path,
                         JOB_MAX_PLAN_BYTES >> 10);
    if (r < 0 || collect_node_flags(chosen, plan, &template->flags, err) < 0 ||
        plan_file_read_text(&file, path, bytes, length, err) < 0 ||
        text_decode(bytes, length, &template->plan, &length, err) < 0)
        return error_code(err);

    if (plan->detect > 0)
        return error_set(err, EINVAL,
                         "%s has `detect`, which gates the run of one machine; use rtprobe run",
                         path);
    /* The plan's `output` is a path on this machine, so the nodes must not write to it. */
    if (plan->output)
        strings_add(&template->flags, "--output=unused");
    if (chosen->output) {
        free(plan->output);
        plan->output = xstrdup(chosen->output);
    }
    plan->json |= chosen->json;
    plan->verbose |= chosen->verbose;
    return plan->output && !chosen->dry_run ? result_check_dir(plan->output, err) : 0;
}

static int prepare(struct invocation *invocation, struct job_template *template, struct error *err)
{
    const struct cluster_options *chosen = invocation->options;
    uint64_t bits;

    if (!chosen->image)
        return error_set(err, EINVAL, "give --image REF; scripts/build-image makes the image");
    for (size_t i = 0; i < chosen->tolerations.count; i++)
        if (job_add_toleration(template, chosen->tolerations.items[i], err) < 0)
            return error_code(err);
    for (size_t i = 0; i < chosen->env.count; i++)
        if (job_add_env(template, chosen->env.items[i], err) < 0)
            return error_code(err);
    if (getrandom(&bits, sizeof(bits), 0) < 0)
        return error_errno(err, "cannot choose a name for the run");
    snprintf(template->run, sizeof(template->run), "r%010" PRIx64, bits >> 24);
    return read_plan(invocation->operands.items[0], chosen, &invocation->plan, template, err);
}

static enum exit_code print_manifests(const struct node_set *set)
{
    AUTO_JSON json_object *list = json_object_new_object();

    json_set_text(list, "apiVersion", "v1");
    json_set_text(list, "kind", "List");
    for (size_t i = 0; i < set->count; i++)
        json_push(json_ensure_array(list, "items"),
                  job_manifest(set->template, i, set->nodes[i].name));
    command_print_indented(list);
    return EXIT_CLEAN;
}

static void show_selection(const struct node_set *set)
{
    AUTO_STRINGS struct strings names = {0};

    for (size_t i = 0; i < set->count && i < NAMES_SHOWN; i++)
        strings_add(&names, set->nodes[i].name);
    if (set->count > NAMES_SHOWN)
        strings_addf(&names, "and %zu more", set->count - NAMES_SHOWN);

    AUTO_FREE char *joined = strings_join(&names, ", ");
    message("context %s (%s), namespace %s, image %s", set->kubectl->context, set->kubectl->server,
            set->kubectl->namespace, set->template->image);
    message("a privileged Job on %zu node%s, at most %zu at once: %s", set->count,
            set->count == 1 ? "" : "s", set->at_once, joined);
}

static int confirm(struct error *err)
{
    char line[16] = "", word[sizeof(line)] = "";

    if (!isatty(STDIN_FILENO))
        return error_set(err, EINVAL, "there is no terminal to ask on; add --yes to go ahead");
    fputs("The Jobs have full control of their nodes, and load them. Go ahead? [y/N] ", stderr);
    if (fgets(line, sizeof(line), stdin) && sscanf(line, "%15s", word) == 1 &&
        (strcasecmp(word, "y") == 0 || strcasecmp(word, "yes") == 0))
        return 0;
    return error_set(err, ECANCELED, "nothing was started");
}

static enum exit_code exit_code_of_jobs(const struct node_set *set)
{
    enum exit_code code = set->left_jobs ? EXIT_UNKNOWN : EXIT_CLEAN;

    for (size_t i = 0; i < set->count; i++) {
        if (set->nodes[i].state != NODE_MEASURED)
            return EXIT_UNKNOWN;
        if (set->nodes[i].finding && code == EXIT_CLEAN)
            code = EXIT_FINDING;
    }
    return code;
}

static enum exit_code check_odd_nodes(struct result *result, size_t node_count, bool gate)
{
    result_analyse(result);

    AUTO_NODES struct nodes nodes = nodes_compare(result);
    json_set(json_ensure_object(result->document, "cluster"), "odd", nodes_odd_json(&nodes));
    if (gate && nodes.judged_count < node_count) {
        message("--fail-if-odd cannot tell for %zu of %zu nodes: each needs %d rounds of a figure "
                "that %d nodes have",
                node_count - nodes.judged_count, node_count, STATS_MIN_ROUNDS, NODES_MIN_JUDGED);
        return EXIT_UNKNOWN;
    }
    return gate && nodes.slow_count ? EXIT_FINDING : EXIT_CLEAN;
}

static enum exit_code measure(struct node_set *set, const struct plan *plan, bool fail_if_odd)
{
    stop_catch_signals();
    node_set_run(set);

    AUTO_RESULT struct result *result = node_set_merge(set);
    enum exit_code ran = exit_code_of_jobs(set),
                   odd = check_odd_nodes(result, set->count, fail_if_odd);
    if (stop_requested())
        json_set_bool(result->document, "interrupted", true);
    return measure_publish(plan, result, ran > odd ? ran : odd, &(struct delivery){0});
}

static enum exit_code run(struct invocation *invocation)
{
    const struct cluster_options *chosen = invocation->options;
    AUTO_KUBECTL struct kubectl kubectl = {0};
    AUTO_JOB_TEMPLATE struct job_template template = {
        .image = chosen->image,
        .pull_policy = chosen->pull_policy,
        .pull_secrets = &chosen->pull_secrets,
        .start_timeout_ns = chosen->start_timeout_ns,
        .node_timeout_ns = chosen->node_timeout_ns,
    };
    AUTO_NODE_SET struct node_set set = {&kubectl, &template, chosen->parallel};
    struct error err;

    if (prepare(invocation, &template, &err) < 0)
        return command_fail(EXIT_USAGE, &err);
    if (kubectl_open(&kubectl, chosen->context, chosen->namespace, &err) < 0)
        return command_fail(EXIT_UNKNOWN, &err);
    template.namespace = kubectl.namespace;
    if (node_set_select(&set, chosen->selector, &chosen->nodes, &err) < 0)
        return command_fail(err.code == EINVAL ? EXIT_USAGE : EXIT_UNKNOWN, &err);

    show_selection(&set);
    if (chosen->dry_run)
        return print_manifests(&set);
    if (!chosen->yes && confirm(&err) < 0)
        return command_fail(EXIT_USAGE, &err);
    return measure(&set, &invocation->plan, chosen->fail_if_odd);
}

const struct command cluster_command = {
    .name = "cluster",
    .summary = "Run a plan on every Kubernetes node, and compare the nodes",
    .operands = "PLAN.yaml",
    .min_operands = 1,
    .max_operands = 1,
    .needs = "a plan file",
    .examples = "rtprobe cluster plan.yaml --image localhost/rtprobe:dev --dry-run\n"
                "rtprobe cluster plan.yaml --image localhost/rtprobe:dev --selector pool=batch "
                "--output results\n",
    .options = options,
    .options_size = sizeof(struct cluster_options),
    .run = run,
};
