/* rtprobe clean: removes what killed runs left, as recorded in their journals. */
#include "cmd/command.h"
#include "host/journal.h"

static enum exit_code run(struct invocation *invocation)
{
    const bool *json = invocation->options;
    size_t recovered, alive;
    struct error err;
    int r = journal_recover(&recovered, &alive, &err);

    if (*json) {
        AUTO_JSON json_object *answer = command_new_answer(invocation->command);

        json_set_int(answer, "removed", (int64_t)recovered);
        json_set_int(answer, "running", (int64_t)alive);
        puts(json_compact(answer));
    } else {
        if (recovered)
            printf("Removed what %zu killed run%s had left.\n", recovered,
                   recovered == 1 ? "" : "s");
        else if (r == 0)
            puts("Nothing to remove.");
        if (alive)
            printf("%zu run%s still going, and untouched.\n", alive, alive == 1 ? " is" : "s are");
    }
    return r < 0 ? command_fail(EXIT_UNKNOWN, &err) : EXIT_CLEAN;
}

const struct command clean_command = {
    .name = "clean",
    .summary = "Remove what this user's killed runs left behind",
    .examples = "rtprobe clean\n",
    .options = json_only_options,
    .options_size = sizeof(bool),
    .run = run,
};
