/* Writes an inspection as JSON, in the format "rtprobe-check". */
#include "check/inspection.h"

#define CONTAINERS_PER_WRITER 8 /* with fewer, a thread costs more than it saves */

static json_object *process_to_json(const char *name, pid_t pid, pid_t container_pid)
{
    json_object *object = json_object_new_object();

    json_set_text(object, "name", name);
    json_set_int(object, "pid", pid);
    json_set(object, "container_pid", container_pid ? json_object_new_int(container_pid) : NULL);
    return object;
}

json_object *finding_to_json(const struct finding *finding)
{
    json_object *object = json_object_new_object();

    json_set_text(object, "rule", finding->rule->id);
    json_set_text(object, "severity", severity_name(finding->severity));
    json_object *pids = json_ensure_array(object, "pids");
    json_set_text(object, "message", finding->message);
    json_object *processes = json_ensure_array(object, "processes");
    for (size_t i = 0; i < finding->process_count; i++) {
        const struct finding_process *process = &finding->processes[i];

        json_push(pids, json_object_new_int(process->pid));
        json_object *entry = process_to_json(process->name, process->pid, process->container_pid);
        json_set_int(json_push(processes, entry), "tid", process->tid);
    }
    if (finding->rule->unknown)
        json_set_bool(object, "unknown", true);
    json_set_text(object, "allowed", finding->allowed);
    json_object_object_foreach(finding->details, key, value)
        json_set(object, key, json_object_get(value));
    return object;
}

json_object *found_to_json(const struct found_container *container)
{
    json_object *object = json_object_new_object();

    json_set_text(object, "id", container->id);
    json_set_int(object, "pid", container->running ? container->record.init_pid : 0);
    json_set_text(object, "name", container->name);
    json_set_text(object, "image", container->image);
    json_set_text(object, "engine", container->engine);
    json_set_text(object, "runtime", container->runtime);
    return object;
}

static void add_members(const struct inspection *inspection, const struct inspected *inspected,
                        json_object *list)
{
    for (size_t i = 0; i < inspected->member_count; i++) {
        const struct nsi_task *task = inspected->members[i];

        if (i && inspected->members[i - 1]->pid == task->pid)
            continue;
        json_object *entry =
            json_push(list, process_to_json(task->name, task->pid,
                                            inspection_container_pid(inspection, inspected, task)));
        json_set_int(entry, "ppid", task->parent_pid);
        json_set_int(entry, "pid_namespace", (int64_t)task->namespaces[NSI_PID]);
    }
}

struct writing {
    const struct inspection *inspection;
    bool tree;
    char **texts; /* the JSON of each container */
};

static int format_container(size_t index, void *context)
{
    const struct writing *writing = context;
    const struct inspection *inspection = writing->inspection;
    const struct inspected *inspected = &inspection->items[index];
    AUTO_JSON json_object *object = found_to_json(inspected->container);

    json_set_text(object, "verdict",
                  confinement_name(inspected_verdict(inspected, inspection->fail_on)));
    json_object *findings = json_ensure_array(object, "findings");
    for (size_t i = 0; i < inspected->finding_count; i++)
        json_push(findings, finding_to_json(&inspected->findings[i]));
    if (writing->tree)
        add_members(inspection, inspected, json_ensure_array(object, "processes"));
    writing->texts[index] = xstrdup(json_compact(object));
    return 0;
}

void inspection_write_json(const struct inspection *inspection, bool tree, FILE *out)
{
    AUTO_JSON json_object *top = json_object_new_object();
    AUTO_FREE char **texts = xcalloc(inspection->count, sizeof(*texts));

    /* add_members() loads tasks, which two containers may have in common. */
    nsi_for_each(inspection->count, CONTAINERS_PER_WRITER, tree ? 1 : scan_thread_count(),
                 format_container, &(struct writing){inspection, tree, texts});
    json_set_text(top, "format", "rtprobe-check");
    json_set_int(top, "version", 1);
    json_object *containers = json_ensure_array(top, "containers");
    for (size_t i = 0; i < inspection->count; i++)
        json_object_set_serializer(json_push(containers, json_object_new_object()),
                                   json_object_userdata_to_json_string, texts[i],
                                   json_object_free_userdata);
    if (inspection->incomplete)
        json_set(top, "unreadable", json_texts(strings_argv(&inspection->discovery.unreadable)));
    fprintf(out, "%s\n", json_compact(top));
}
