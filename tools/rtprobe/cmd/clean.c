#include <stdio.h>

#include "cmd/command.h"
#include "host/journal.h"

struct clean_options {
    bool json;
};

static const struct option_def options[] = {
    {"json", OPTION_FLAG, offsetof(struct clean_options, json), NULL,
     "Print JSON, alone on stdout"},
    {0},
};

static enum exit_code run(struct invocation *invocation)
{
    const struct clean_options *chosen = invocation->options;
    size_t recovered, alive;
    struct error err;
    int r = journal_recover(&recovered, &alive, &err);

    if (chosen->json) {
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
    .options = options,
    .options_size = sizeof(struct clean_options),
    .run = run,
};
