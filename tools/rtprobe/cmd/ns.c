/* rtprobe ns: lists namespaces. */
#include "check/inspection.h"
#include "check/ns_list.h"
#include "cmd/command.h"
#include "util/message.h"

struct ns_options {
    struct strings roots, types;
    bool json, tree, quick, for_children;
};

#define FIELD(name) offsetof(struct ns_options, name)

static const char *const types[] = {"cgroup", "ipc",  "mnt", "net", "pid",
                                    "time",   "user", "uts", NULL};

static const struct option_def options[] = {
    {"type", OPTION_WORDS, FIELD(types), "KIND,...", "List only these kinds", .choices = types},
    {"tree", OPTION_FLAG, FIELD(tree), NULL,
     "Draw each namespace below its parent, or below its owner if it has no parent"},
    {"json", OPTION_FLAG, FIELD(json), NULL, "Write JSON"},
    {"quick", OPTION_FLAG, FIELD(quick), NULL,
     "Scan only processes and threads, not descriptors, sockets and mounts"},
    {"for-children", OPTION_FLAG, FIELD(for_children), NULL,
     "Also find PID and time namespaces that are held only for a task's future children"},
    {"root", OPTION_TEXTS, FIELD(roots), "DIR",
     "A runtime's state directory, to find the names of its containers. Repeatable",
     .is_path = true},
    {0},
};

static unsigned chosen_kinds(const struct strings *names)
{
    unsigned kinds = 0;

    for (int kind = 0; kind < NSI_KIND_COUNT; kind++)
        if (!names->count || strings_contain(names, nsi_kind_name(kind)))
            kinds |= NSI_KIND_BIT(kind);
    return kinds;
}

static enum exit_code run(struct invocation *invocation)
{
    const struct ns_options *given = invocation->options;
    struct ns_list_request request = {&invocation->operands, &given->roots,
                                      chosen_kinds(&given->types), given->quick,
                                      given->for_children};
    AUTO_NS_LIST struct ns_list ns_list = {0};
    struct error err;

    if (ns_list_build(&ns_list, &request, &err) < 0)
        return command_fail(inspection_failure_code(&err), &err);
    if (given->json)
        ns_list_write_json(&ns_list, stdout);
    else
        ns_list_write_table(&ns_list, given->tree, stdout);

    if (nsi_snapshot_is_partial(ns_list.snapshot))
        message("the list is incomplete: /proc hides other users' processes (hidepid)");
    else if (ns_list.denied)
        message("the list is incomplete: no permission to read %zu of the processes",
                ns_list.denied);
    return EXIT_CLEAN;
}

const struct command ns_command = {
    .name = "ns",
    .summary = "List namespaces, what keeps each alive, and their containers",
    .operands = "[CONTAINER|PID]...",
    .examples = "rtprobe ns\n"
                "rtprobe ns --tree --type pid,user\n"
                "rtprobe ns --json web\n",
    .options = options,
    .options_size = sizeof(struct ns_options),
    .run = run,
};
