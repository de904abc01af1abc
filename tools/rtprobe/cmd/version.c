/* rtprobe version: prints the versions of rtprobe and of the runtimes and engines that it finds. */
#include "cmd/command.h"
#include "driver/driver.h"
#include "result/result.h"

static const struct json_column columns[] = {{"label", "target"}, {"version"}, {0}};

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

static enum exit_code run(struct invocation *invocation)
{
    const bool *json = invocation->options;
    AUTO_JSON json_object *answer = command_new_answer(invocation->command);

    json_set_text(answer, "rtprobe", RTPROBE_VERSION);
    json_set_int(answer, "result_version", RESULT_VERSION);
    json_object *targets = json_ensure_array(answer, "targets");
    for (const struct driver *const *driver = drivers; *driver; driver++)
        add_found(targets, *driver);

    if (*json) {
        puts(json_compact(answer));
    } else {
        puts("rtprobe " RTPROBE_VERSION "\n");
        command_print_table(&(struct document){&document_terminal, stdout}, targets, columns);
    }
    return EXIT_CLEAN;
}

const struct command version_command = {
    .name = "version",
    .summary = "Show rtprobe's version, and the runtimes and engines found",
    .examples = "rtprobe version\n",
    .options = json_only_options,
    .options_size = sizeof(bool),
    .run = run,
};
