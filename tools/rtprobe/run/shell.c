#include "run/shell.h"

#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

#include "driver/container.h"
#include "host/net/host_veth.h"
#include "host/net/subnet.h"
#include "host/userland.h"
#include "run/plan_check.h"
#include "run/session.h"
#include "util/exit_code.h"
#include "util/message.h"
#include "util/stdio_proxy.h"
#include "util/stop.h"
#include "util/terminal.h"

/* The exit codes that POSIX shells use. */
enum {
    EXIT_CANNOT_RUN = 126,
    EXIT_NOT_FOUND = 127,
    EXIT_SIGNALLED = 128
};

struct preparation_options {
    const struct plan *plan;
    bool nat;
};

static int prepare_root(struct session *session, const void *values, struct error *err)
{
    const struct preparation_options *options = values;
    const char *rootfs = session->workspace.rootfs;
    AUTO_FREE char *own_shell = NULL;

    if (plan_names_image(options->plan))
        return 0;
    if (options->nat && userland_add_resolver(rootfs, session->workspace.work_dir, err) < 0)
        return error_code(err);
    if (options->plan->image && userland_find(rootfs, "sh", &own_shell, err) == 0)
        return 0;
    if (userland_add_shell(rootfs, err) < 0)
        return error_code(err);
    return options->plan->image ? 0 : userland_add_applets(rootfs, err);
}

/*
 * A suite that only fills the root filesystem. That must happen before the targets are opened,
 * because an engine's driver imports the files then.
 */
static const struct suite preparation = {
    .name = "shell",
    .options_size = sizeof(struct preparation_options),
    .metrics = (const struct metric[]){{0}},
    .prepare = prepare_root,
};

void shell_add_to_plan(struct plan *plan, bool nat)
{
    struct preparation_options *options = plan_add_cell(plan, &preparation)->options;

    *options = (struct preparation_options){plan, nat};
}

struct shell {
    const struct plan *plan;
    struct session session;
    struct strings argv, env;
    struct container_spec spec;
    struct host_veth host_veth;
    struct terminal terminal;
    char *console_socket;
    struct stdio_proxies stdio_proxies;
};

static int connect_network(struct shell *shell, const struct target *target, bool nat,
                           struct error *err)
{
    static const char *const for_ping[] = {"CAP_NET_RAW", NULL};
    struct host_veth *host_veth = &shell->host_veth;

    if (!(target->abilities & CAN_JOIN_NETNS))
        return error_set(err, EOPNOTSUPP,
                         "--network needs root, and a target that can join a network namespace");
    if (host_veth_open(host_veth, &shell->session.workspace, nat, err) < 0)
        return error_code(err);
    shell->spec.netns_path = host_veth->netns.path;
    shell->spec.capabilities = for_ping;
    strings_addf(&shell->env, "RTPROBE_HOST=%s", address_format(host_veth->host_address).text);
    message("the container is %s, and its host is %s on %s",
            address_format(host_veth->address).text, address_format(host_veth->host_address).text,
            host_veth->link);
    if (nat && !host_veth_is_forwarded(host_veth))
        message("forwarding is off, so the container reaches only its host. To turn it on for the "
                "whole machine: sysctl -w net.ipv4.ip_forward=1");
    return 0;
}

static int connect_stdio(struct shell *shell, const struct target *target, struct error *err)
{
    bool interactive = isatty(STDIN_FILENO) && isatty(STDOUT_FILENO);

    if (interactive && !(target->abilities & CAN_TERMINAL))
        message("%s gives no terminal: lines are passed on as you type them, and Ctrl-D ends them",
                target->spec.label);
    if (!interactive || !(target->abilities & CAN_TERMINAL)) {
        shell->spec.inherit_stdio = true;
        return 0;
    }
    if (getenv("TERM"))
        strings_addf(&shell->env, "TERM=%s", getenv("TERM"));
    shell->console_socket = xasprintf("%s/console", shell->session.workspace.state_dir);
    shell->spec.console_socket = shell->console_socket;
    return terminal_listen(&shell->terminal, shell->console_socket, err);
}

/*
 * With a terminal, create and start separately, so that the terminal's size is set before the
 * command runs.
 */
static int launch(struct shell *shell, struct container *container, struct error *err)
{
    uint64_t deadline_ns = nsi_clock_now_ns() + 2 * shell->plan->timeout_ns;

    if (!shell->console_socket) {
        /* An engine cannot inherit descriptors, so its driver copies the streams itself. */
        int r = target_can(container->target, CAN_PASS_FDS)
                    ? stdio_proxies_open(&shell->stdio_proxies, err)
                    : 0;

        r = r < 0 ? r : container_launch(container, err);
        stdio_proxies_withdraw(&shell->stdio_proxies);
        return r;
    }
    if (container_do(container, OP_CREATE, err) < 0 ||
        terminal_attach(&shell->terminal, deadline_ns, err) < 0)
        return error_code(err);
    return container_do(container, OP_START, err);
}

static int await_exit(struct shell *shell, struct container *container, struct error *err)
{
    struct operation wait = {OP_WAIT, container, .timeout_ns = NO_DEADLINE};
    int r = operation_begin(&wait, err);

    while (r == OPERATION_PENDING) {
        r = shell->console_socket ? terminal_relay(&shell->terminal, wait.fd)
                                  : wait_readable(wait.fd, NO_DEADLINE);
        r = r < 0 ? operation_abandon(&wait, r, err)
                  : operation_advance(&wait, nsi_clock_now_ns(), err);
    }
    return r;
}

/* Returns the command's exit code, or a negative errno. */
static int run_container(struct shell *shell, struct target *target, struct error *err)
{
    AUTO_CONTAINER struct container *container = NULL;

    shell->spec.argv = strings_argv(&shell->argv);
    shell->spec.env = strings_argv(&shell->env);
    if (target_cannot_run(target, &shell->spec))
        return error_set(err, EOPNOTSUPP, "%s: %s", target->spec.label,
                         target_cannot_run(target, &shell->spec));

    int r = container_new(target, &shell->spec, &container, err);
    if (r == 0)
        r = launch(shell, container, err);
    if (r == 0)
        r = await_exit(shell, container, err);
    terminal_close(&shell->terminal);
    if (r < 0)
        return error_wrap(err, "%s", target->spec.label);

    int status = container->exit_status;
    if (status < 0)
        return error_set(err, EIO, "%s did not report the command's exit code", target->spec.label);
    return WIFSIGNALED(status) ? EXIT_SIGNALLED + WTERMSIG(status) : WEXITSTATUS(status);
}

static int enter(struct shell *shell, const struct shell_request *request, struct error *err)
{
    const struct strings *command = request->command;
    struct target *target = &shell->session.targets[0];
    const char *name = command->count ? command->items[0] : "sh";
    AUTO_FREE char *path = plan_names_image(shell->plan) ? xstrdup(name) : NULL;

    if (!path && userland_find(shell->session.workspace.rootfs, name, &path, err) < 0) {
        message("%s", err->message);
        return err->code == ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_RUN;
    }
    strings_add(&shell->argv, path);
    strings_add_all(&shell->argv, command->count ? strings_argv(command) + 1 : NULL);
    if ((request->bridge && connect_network(shell, target, request->nat, err) < 0) ||
        connect_stdio(shell, target, err) < 0)
        return error_code(err);
    return run_container(shell, target, err);
}

int shell_run(const struct plan *plan, const struct shell_request *request, struct error *err)
{
    AUTO_RESULT struct result *unused = result_new();
    struct shell shell = {plan, .terminal = TERMINAL_INIT};
    struct error unwritten;

    int code = session_open(&shell.session, plan, unused, err);
    if (code == 0) /* if the target failed to open, the error is already printed */
        code = shell.session.target_count ? enter(&shell, request, err) : EXIT_UNKNOWN;
    if (code == -ECANCELED)
        code = EXIT_SIGNALLED + SIGINT;

    terminal_close(&shell.terminal);
    session_close(&shell.session);
    if (stdio_proxies_close(&shell.stdio_proxies, &unwritten) < 0) {
        message("%s", unwritten.message);
        code = code < 0 ? code : EXIT_UNKNOWN;
    }
    netns_close(&shell.host_veth.netns);
    strings_clear(&shell.argv);
    strings_clear(&shell.env);
    free(shell.console_socket);
    return code;
}
