#include <stdio.h>

#include "cmd/command.h"
#include "driver/driver.h"
#include "report/document.h"
#include "result/result.h"

struct version_options {
    bool json;
};

static const struct option_def options[] = {
    {"json", OPTION_FLAG, offsetof(struct version_options, json), NULL,
     "Print JSON, alone on stdout"},
    {0},
};

static void add_found(json_object *targets, const struct driver *driver)
{
    AUTO_STRINGS struct strings found = {0};

    if (driver->discover)
        driver->discover(&found);
    for (size_t i = 0; i < found.count; i++) {
        AUTO_FREE char *version = driver->version ? driver->version(found.items[i]) : NULL;
        json_object *target = json_push(targets, json_object_new_object());

        json_set_text(target, "label", found.items[i]);
        json_set_text(target, "driver", driver->name);
        json_set_text(target, "version", version ? version : "");
    }
}

static void print_targets(json_object *targets)
{
    AUTO_GRID struct grid grid = {0};

    grid_column(&grid, "target", ALIGN_LEFT);
    grid_column(&grid, "version", ALIGN_LEFT);
    json_array_foreach (targets, target) {
        grid_row(&grid);
        grid_cell(&grid, "%s", json_get_text(target, "label"));
        grid_cell(&grid, "%s", json_get_text(target, "version"));
    }
    puts("rtprobe " RTPROBE_VERSION "\n");
    document_grid(&(struct document){&document_terminal, stdout}, &grid);
}

static enum exit_code run(struct invocation *invocation)
{
    const struct version_options *settings = invocation->options;
    AUTO_JSON json_object *answer = command_new_answer(invocation->command);

    json_set_text(answer, "rtprobe", RTPROBE_VERSION);
    json_set_int(answer, "result_version", RESULT_VERSION);
    json_object *targets = json_ensure_array(answer, "targets");
    for (const struct driver *const *driver = drivers; *driver; driver++)
        add_found(targets, *driver);

    if (settings->json)
        puts(json_compact(answer));
    else
        print_targets(targets);
    return EXIT_CLEAN;
}

const struct command version_command = {
    .name = "version",
    .summary = "Show our version, and the runtimes and engines found",
    .examples = "rtprobe version\n",
    .options = options,
    .options_size = sizeof(struct version_options),
    .run = run,
};
