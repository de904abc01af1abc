/* rtprobe shell: turns the flags into a plan with one target, for run/shell.c. */
#include <string.h>

#include "cmd/command.h"
#include "run/plan_check.h"
#include "run/shell.h"

struct shell_options {
    char *runtime, *image, *cpus, *network, *cri_endpoint, *cri_network;
    bool nat, private_daemon;
    uint64_t timeout_ns;
};

#define FIELD(name) offsetof(struct shell_options, name)

static const struct option_def shell_option_defs[] = {
    {"runtime", OPTION_TEXT, FIELD(runtime), "TARGET",
     "What runs the container, as [ENGINE:]RUNTIME [FLAGS]", "builtin"},
    {"image", OPTION_TEXT, FIELD(image), "FILE",
     "Take the root filesystem from this image. Default: busybox", .is_path = true},
    {"network", OPTION_TEXT, FIELD(network), "KIND",
     "With bridge, the container gets a veth pair to this machine. Default: loopback only",
     .choices = (const char *const[]){"none", "bridge", NULL}},
    {"nat", OPTION_FLAG, FIELD(nat), NULL,
     "Also masquerade its traffic, in a separate nftables table. Implies --network bridge"},
    {"cpus", OPTION_TEXT, FIELD(cpus), "LIST", "Pin the container to these CPUs, such as 0,2-3"},
    {"timeout", OPTION_DURATION, FIELD(timeout_ns), "SECONDS",
     "Time allowed to start or remove the container", "30s", .min = 1e6},
    {"cri-endpoint", OPTION_TEXT, FIELD(cri_endpoint), "SOCKET", "Where a cri: target connects"},
    {"cri-network", OPTION_TEXT, FIELD(cri_network), "KIND", "The network of a cri: target's pod",
     .choices = (const char *const[]){"pod", "node", NULL}},
    {"private-daemon", OPTION_FLAG, FIELD(private_daemon), NULL,
     "Give an engine target its own temporary daemon"},
    {0},
};

static int fill_plan(struct plan *plan, const struct shell_options *options, struct error *err)
{
    if (options->nat && options->network && strcmp(options->network, "none") == 0)
        return error_set(err, EINVAL, "--nat needs --network bridge");
    strings_add(&plan->runtimes, options->runtime);
    plan->image = options->image ? xstrdup(options->image) : NULL;
    plan->cpus = options->cpus ? xstrdup(options->cpus) : NULL;
    plan->cri_endpoint = options->cri_endpoint ? xstrdup(options->cri_endpoint) : NULL;
    plan->cri_network = options->cri_network ? xstrdup(options->cri_network) : NULL;
    plan->private_daemon = options->private_daemon;
    plan->timeout_ns = options->timeout_ns;
    shell_add_to_plan(plan, options->nat);
    return plan_finish(plan, err);
}

static enum exit_code run(struct invocation *invocation)
{
    const struct shell_options *options = invocation->options;
    bool bridge = options->nat || (options->network && strcmp(options->network, "bridge") == 0);
    const struct shell_request request = {&invocation->operands, bridge, options->nat};
    struct error err;

    if (fill_plan(&invocation->plan, options, &err) < 0)
        return command_fail(EXIT_USAGE, &err);
    int code = shell_run(&invocation->plan, &request, &err);
    if (code < 0)
        return command_fail(code == -EBADMSG ? EXIT_USAGE : EXIT_UNKNOWN, &err);
    return (enum exit_code)code;
}

const struct command shell_command = {
    .name = "shell",
    .summary = "Open a shell, or run a command, in the container that rtprobe measures",
    .operands = "[-- COMMAND [ARGUMENT]...]",
    .examples = "rtprobe shell\n"
                "rtprobe shell --runtime runsc -- dmesg\n"
                "rtprobe shell --network bridge -- sh -c 'ping -c 1 $RTPROBE_HOST'\n",
    .options = shell_option_defs,
    .options_size = sizeof(struct shell_options),
    .run = run,
};
