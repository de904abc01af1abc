/* Writes an inspection for the terminal: each container's verdict, findings and process tree. */
#include <string.h>

#include "check/inspection.h"
#include "check/listing.h"
#include "util/text.h"

void finding_write_text(const struct finding *finding, FILE *out)
{
    AUTO_FREE char *text = text_printable(finding->message);
    const char *weight = finding->allowed         ? "allowed"
                         : finding->rule->unknown ? "unknown"
                                                  : severity_name(finding->severity);

    fprintf(out, "%-9s  %s: %s", weight, finding->rule->id, text);
    if (finding->allowed) {
        AUTO_FREE char *reason = text_printable(finding->allowed);
        fprintf(out, " (%s)", reason);
    }
    fputc('\n', out);
}

static char *rules_about(const struct inspected *inspected, pid_t pid)
{
    AUTO_STRINGS struct strings ids = {0};

    for (size_t i = 0; i < inspected->finding_count; i++) {
        const struct finding *finding = &inspected->findings[i];

        for (size_t j = 0; j < finding->process_count; j++)
            if (finding->processes[j].pid == pid && !strings_contain(&ids, finding->rule->id))
                strings_add(&ids, finding->rule->id);
    }
    return strings_join(&ids, " ");
}

/* `rows` is indexed by each process's index in the snapshot. */
static void add_process(const struct inspection *inspection, const struct inspected *inspected,
                        struct libscols_table *listing, struct libscols_line **rows, pid_t pid)
{
    const struct nsi_task *task = nsi_snapshot_find_process(inspection->snapshot, pid);

    if (!task || rows[task->index])
        return;
    nsi_snapshot_load(inspection->snapshot, task, NSI_READ_STAT, 0);
    pid_t inner = inspection_container_pid(inspection, inspected, task);
    AUTO_FREE char *ids = rules_about(inspected, pid);
    struct libscols_line *row = rows[task->index] = scols_table_new_line(listing, NULL);

    listing_set_number(row, 0, (uint64_t)pid);
    listing_set_number(row, 1, (uint64_t)inner);
    listing_set_number(row, 2, task->namespaces[NSI_PID]);
    listing_set_text(row, 3, task->name);
    listing_set_text(row, 4, ids);
}

static void write_tree(const struct inspection *inspection, const struct inspected *inspected,
                       FILE *out)
{
    static const struct listing_column columns[] = {
        {"HOST PID", SCOLS_FL_RIGHT}, {"PID", SCOLS_FL_RIGHT}, {"PID NS", SCOLS_FL_RIGHT},
        {"PROCESS", SCOLS_FL_TREE},   {"FINDINGS", 0},
    };
    size_t count = nsi_snapshot_task_count(inspection->snapshot);
    AUTO_FREE struct libscols_line **rows = xcalloc(count + 1, sizeof(struct libscols_line *));
    struct libscols_table *listing = listing_new(columns, ARRAY_SIZE(columns), out);

    for (size_t i = 0; i < inspected->member_count; i++)
        add_process(inspection, inspected, listing, rows, inspected->members[i]->pid);
    for (size_t i = 0; i < inspected->finding_count; i++)
        for (size_t j = 0; j < inspected->findings[i].process_count; j++)
            add_process(inspection, inspected, listing, rows,
                        inspected->findings[i].processes[j].pid);
    for (size_t i = 0; i < count; i++) {
        const struct nsi_task *parent = nsi_snapshot_find_process(
            inspection->snapshot, nsi_snapshot_task(inspection->snapshot, i)->parent_pid);

        if (rows[i] && parent && rows[parent->index] &&
            !scols_line_is_ancestor(rows[parent->index], rows[i]))
            scols_line_add_child(rows[parent->index], rows[i]);
    }
    listing_finish(listing);
    fputc('\n', out);
}

static void write_heading(const struct inspection *inspection, const struct inspected *inspected,
                          FILE *out)
{
    const struct found_container *container = inspected->container;
    AUTO_STRINGS struct strings facts = {0};
    AUTO_FREE char *label = found_label(container);
    size_t processes = 0;

    for (size_t i = 0; i < inspected->member_count; i++)
        processes += !i || inspected->members[i - 1]->pid != inspected->members[i]->pid;
    if (container->name)
        strings_addf(&facts, "%.12s", container->id);
    if (container->engine || container->runtime)
        strings_add(&facts, container->engine ? container->engine : container->runtime);
    if (container->running && container->record.init_pid > 0)
        strings_addf(&facts, "PID %d", container->record.init_pid);
    if (container->image && strcmp(container->image, container->id) == 0 && !container->running)
        strings_add(&facts, "image");
    else
        strings_addf(&facts, "%zu process%s", processes, processes == 1 ? "" : "es");

    AUTO_FREE char *joined = strings_join(&facts, ", ");
    AUTO_FREE char *raw =
        xasprintf("%s: %s (%s)", label,
                  confinement_name(inspected_verdict(inspected, inspection->fail_on)), joined);
    AUTO_FREE char *line = text_printable(raw);
    fprintf(out, "%s\n", line);
}

void inspection_write_text(const struct inspection *inspection, bool tree, FILE *out)
{
    for (size_t i = 0; i < inspection->count; i++) {
        const struct inspected *inspected = &inspection->items[i];

        write_heading(inspection, inspected, out);
        for (size_t j = 0; j < inspected->finding_count; j++) {
            fputs("  ", out);
            finding_write_text(&inspected->findings[j], out);
        }
        if (tree && inspected->member_count)
            write_tree(inspection, inspected, out);
    }
}
