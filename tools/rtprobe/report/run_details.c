/* The end of a report: the hosts, the targets' versions, and how to repeat the run. */

#include "report/report.h"
#include "result/conditions.h"

#define MAX_ROWS 30

static const char *const host_keys[] = {"name", "os",   "kernel", "arch",
                                        "cpu",  "cpus", "cgroup", NULL};
static const char *const target_keys[] = {"host",    "label", "version", "driver",
                                          "runtime", "flags", "differs", NULL};

/* The value as plain text, with an array's items joined by commas. The caller frees it. */
static char *value_text(json_object *value)
{
    AUTO_STRINGS struct strings items = {0};

    if (!json_object_is_type(value, json_type_array))
        return xstrdup(value ? json_object_get_string(value) : "");
    json_array_foreach (value, element) {
        AUTO_FREE char *item = value_text(element);
        strings_add(&items, item);
    }
    return strings_join(&items, ", ");
}

/*
 * Groups the entries that differ only in the first key, which names the host. Each group becomes
 * one row. The caller frees the object.
 */
static json_object *group_alike(json_object *entries, const char *const *keys)
{
    json_object *groups = json_object_new_object();

    json_array_foreach (entries, entry) {
        AUTO_STRINGS struct strings values = {0};

        for (const char *const *key = keys + 1; *key; key++) {
            AUTO_FREE char *value = value_text(json_object_object_get(entry, *key));
            strings_add(&values, value);
        }
        AUTO_FREE char *shared = strings_join(&values, "\n");
        json_push(json_ensure_array(groups, shared), json_object_get(entry));
    }
    return groups;
}

static void write_entries(json_object *entries, const char *const *keys, bool with_host,
                          const char *title, struct document *document)
{
    AUTO_JSON json_object *groups = group_alike(entries, keys);
    size_t count = (size_t)json_object_object_length(groups);
    AUTO_GRID struct grid grid = {0};

    if (count == 0)
        return;
    for (const char *const *key = keys; *key; key++)
        grid_column(&grid, *key, ALIGN_LEFT);
    json_member_foreach (groups, group) {
        json_object *first = json_object_array_get_idx(group.val, 0);
        size_t others = json_length(group.val) - 1;

        if (grid.row_count == MAX_ROWS)
            break;
        grid_row(&grid);
        for (const char *const *key = keys; *key; key++) {
            AUTO_FREE char *value = value_text(json_object_object_get(first, *key));
            if (key == keys && with_host && others)
                grid_cell(&grid, "%s and %zu more", value, others);
            else
                grid_cell(&grid, "%s", key != keys || with_host ? value : "");
        }
    }
    document_heading(document, 2, "%s", title);
    document_grid(document, &grid);
    if (count > MAX_ROWS)
        document_paragraph(document, "%zu more are in the JSON.", count - MAX_ROWS);
}

static void list_settings(json_object *settings, struct strings *lines)
{
    json_member_foreach (settings, suite) {
        AUTO_STRINGS struct strings pairs = {0};

        json_member_foreach (suite.val, setting) {
            AUTO_FREE char *text = value_text(setting.val);
            strings_addf(&pairs, "%s %s", setting.key, text);
        }
        AUTO_FREE char *joined = strings_join(&pairs, "; ");
        if (*joined)
            strings_addf(lines, "Settings of %s: %s", suite.key, joined);
    }
}

/*
 * Lists each cell of the plan, that is, each suite with one combination of settings. The result's
 * "settings" holds only the values that all cells of a suite share.
 */
static void list_cells(json_object *plan, struct strings *lines)
{
    json_object *cells = json_get(plan, "cells", json_type_array);

    for (size_t i = 0; i < json_length(cells) && i < MAX_ROWS; i++) {
        json_object *cell = json_object_array_get_idx(cells, i);

        if (!json_get_text(cell, "suite") || !json_get(cell, "settings", json_type_object))
            continue;
        AUTO_FREE char *title = cell_title(cell);
        strings_addf(lines, "Cell %zu of %zu: %s", i + 1, json_length(cells), title);
    }
}

static void add_command(json_object *run, struct strings *commands)
{
    const char *command = json_get_text(run, "command");

    if (command && commands->count < MAX_ROWS && !strings_contain(commands, command))
        strings_add(commands, command);
}

/* On a page, commands get a class that lets them wrap. Other code blocks must not wrap. */
static void write_commands(const struct strings *commands, struct document *document)
{
    if (document->format != &document_html) {
        document_code(document, commands);
        return;
    }
    for (size_t i = 0; i < commands->count; i++) {
        fputs("\n<pre class=\"command\">", document->out);
        html_write_text(document->out, commands->items[i]);
        fputs("</pre>", document->out);
    }
}

void run_details_write(const struct result *result, struct document *document)
{
    json_object *hosts = result_list(result, "hosts");
    AUTO_FREE char *seed = value_text(json_object_object_get(result->document, "seed"));
    AUTO_STRINGS struct strings commands = {0};
    AUTO_STRINGS struct strings settings = {0};

    write_entries(hosts, host_keys, true, json_length(hosts) == 1 ? "Host" : "Hosts", document);
    write_entries(result_list(result, "targets"), target_keys, json_length(hosts) > 1, "Versions",
                  document);
    add_command(result->document, &commands);
    json_array_foreach (result_list(result, "runs"), run)
        add_command(run, &commands);
    if (*seed)
        strings_addf(&settings, "Seed: %s", seed);
    list_cells(json_get(result->document, "plan", json_type_object), &settings);
    list_settings(json_get(result->document, "settings", json_type_object), &settings);
    if (commands.count || settings.count)
        document_heading(document, 2, "To repeat the run");
    write_commands(&commands, document);
    if (commands.count == MAX_ROWS)
        document_paragraph(document, "Any further commands are under \"runs\" in the JSON.");
    document_list(document, &settings);
}
