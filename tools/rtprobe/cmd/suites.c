/* The commands that run one suite each. They take their flags from the suite's option table. */
#include "cmd/measure.h"

#define SUITE_COMMAND(id, ...)                                                                     \
    extern const struct suite id##_suite;                                                          \
    const struct command id##_command = {#id, .suite = &id##_suite, .run = measure_command,        \
                                         __VA_ARGS__}

SUITE_COMMAND(
    lifecycle,
    .summary = "Time each phase of the container lifecycle, with its CPU and memory cost",
    .examples =
        "rtprobe lifecycle --runtime youki --runtime crun --runtime runc\n"
        "rtprobe lifecycle --runtime old=/opt/runc-1.1 --runtime new=./runc --detect 3%\n"
        "rtprobe lifecycle --runtime crun --vary seccomp --output results\n"
        "rtprobe lifecycle --runtime runc --vary env=0,1000,5000 --set process.user.uid=1000\n");

SUITE_COMMAND(kernel,
              .summary = "Time clone, exec, setns and other system calls, without a runtime",
              .examples = "rtprobe kernel\n"
                          "rtprobe kernel --filter 'kernel.cgroup.*' --gap 500ms\n"
                          "rtprobe kernel --filter kernel.exec --cpus 0 --runs 1000 --json\n");

/* A command of the user's runs in no container, so no runtime is looked for. */
static enum exit_code run_explain(struct invocation *invocation)
{
    struct strings *runtimes = &invocation->plan.runtimes;
    struct error err;

    if (invocation->operands.count && runtimes->count) {
        error_format(&err, EINVAL,
                     "give either --runtime or a command, and \"%.100s\" is a command",
                     invocation->operands.items[0]);
        return command_usage_error(invocation->command, &err);
    }
    if (invocation->operands.count)
        strings_add(runtimes, "host");
    return measure_command(invocation);
}

extern const struct suite explain_suite;
const struct command explain_command = {
    "explain",
    "Trace lifecycles or any command, and show which functions and waits take the time",
    "[-- COMMAND...]",
    .examples = "rtprobe explain --runtime runc\n"
                "rtprobe explain --runtime old=/opt/runc-1.1 --runtime new=./runc --output why\n"
                "rtprobe explain --runtime crun --parallel 8 --alive 100\n"
                "rtprobe explain -- docker run --rm alpine true\n",
    .suite = &explain_suite,
    .run = run_explain,
};

SUITE_COMMAND(workload, .summary = "Measure work inside containers, alone and many at once",
              .operands = "[NAME]...",
              .examples =
                  "rtprobe workload stream linpack --runtime runc --runtime runsc\n"
                  "rtprobe workload stream --containers 1,10,40 --runtime runc --runtime host\n"
                  "rtprobe workload sysbench-fileio --storage rootfs,bind,tmpfs\n"
                  "rtprobe workload linpack --neighbour stream --placement cores\n"
                  "rtprobe workload sum --command 'sha256sum blob' --copy blob\n");

SUITE_COMMAND(scale, .summary = "Start, hold and destroy many containers",
              .examples =
                  "rtprobe scale\n"
                  "rtprobe scale --containers 250 --parallel 1,16 --runtime runc --runtime crun\n");

SUITE_COMMAND(limits, .summary = "Check that CPU, memory and process limits hold",
              .examples =
                  "rtprobe limits\n"
                  "rtprobe limits --tests cpu,update --window 5s --runtime runc --runtime runsc\n");

SUITE_COMMAND(
    network, .summary = "Measure bandwidth and latency on each kind of network",
    .examples = "rtprobe network --runtime runc --runtime runsc\n"
                "rtprobe network --pair overlay --pair host:bridge --stress --output results\n"
                "rtprobe network --runtime runc --half server --interface eth0 --output server\n");
