#include "suite/own_program.h"

#include <string.h>

#include "driver/config_check.h"
#include "driver/container.h"
#include "driver/user_bundle.h"
#include "util/message.h"
#include "util/program.h"
#include "util/quantity.h"

/*
 * A program that exits between these two times is killed, with a warning. A little faster, it would
 * be left to exit, and the totals of the two runs could not be compared.
 */
#define SURELY_EXITS_NS (1500 * NS_PER_MS)
#define SURELY_STAYS_NS (3 * NS_PER_S)

const char *const ending_names[] = {[ENDING_EXIT] = "exit", [ENDING_KILL] = "kill", NULL};

const struct program_options *program_options_of(const struct cell *cell)
{
    const struct option_def *def = option_find(cell->option_defs, "bundle");

    return def ? (const void *)((const char *)cell->options + def->offset -
                                offsetof(struct program_options, bundles))
               : NULL;
}

size_t own_program_count(const struct program_options *options)
{
    return options->bundles.count ?: 1;
}

struct own_program *own_programs_new(const struct program_options *options)
{
    const struct strings *bundles = &options->bundles;
    struct own_program *programs = xcalloc(own_program_count(options), sizeof(*programs));
    enum ending ending = bundles->count || options->image_command ? ENDING_UNKNOWN : ENDING_KILL;

    if (options->ending)
        ending =
            strcmp(options->ending, ending_names[ENDING_EXIT]) == 0 ? ENDING_EXIT : ENDING_KILL;
    for (size_t i = 0; i < own_program_count(options); i++)
        programs[i] = (struct own_program){bundles->count ? bundles->items[i] : NULL,
                                           options->image_command, ending, bundles->count > 1};
    return programs;
}

void own_program_select(const struct own_program *program, struct container_spec *spec)
{
    spec->bundle = program->bundle;
    spec->image_command = program->image_command;
}

json_object *own_program_add_params(const struct own_program *program, json_object *params)
{
    if (!program->is_one_of_several)
        return params;
    params = params ?: json_object_new_object();
    json_set_text(params, "bundle", program->bundle);
    return params;
}

static int check_bundles(const struct strings *bundles, struct error *err)
{
    for (size_t i = 0; i < bundles->count; i++) {
        AUTO_JSON json_object *config = NULL;
        AUTO_FREE char *root = NULL;

        if (strings_contain(&(struct strings){bundles->items, i}, bundles->items[i]))
            return error_set(err, EINVAL, "%s is given twice", bundles->items[i]);
        if (user_bundle_read(bundles->items[i], &config, &root, err) < 0)
            return error_code(err);
    }
    return 0;
}

int program_options_check(const struct program_options *options, const struct run_settings *run,
                          json_object *edits, struct error *err)
{
    static const struct program_options payload = {0};

    options = options ?: &payload;
    if (options->image_command && options->bundles.count)
        return error_set(err, EINVAL, "give --bundle or --image-command, but not both");
    if (options->image_command && !run->has_image)
        return error_set(err, EINVAL, "--image-command needs --image");
    if (options->ending && !options->image_command && !options->bundles.count)
        return error_set(err, EINVAL, "--ending needs --bundle or --image-command");
    if (check_bundles(&options->bundles, err) < 0)
        return error_wrap(err, "--bundle");

    AUTO_FREE struct own_program *programs = own_programs_new(options);
    for (size_t i = 0; i < own_program_count(options); i++) {
        struct container_spec spec = {.edits = edits};

        own_program_select(&programs[i], &spec);
        if (config_check_edits(&spec, err) < 0)
            return error_code(err);
    }
    return 0;
}

int own_program_check_exit(const struct container *container, struct error *err)
{
    if (container->exit_status <= 0)
        return 0;

    AUTO_FREE char *how = status_describe(container->exit_status);
    AUTO_FREE char *words = container_last_words(container);
    return error_set(err, EIO, "the %s's program %s%s%s",
                     container->spec.bundle ? "bundle" : "image", how, *words ? ": " : "", words);
}

int own_program_find_ending(struct own_program *program, struct target *target, struct error *err)
{
    AUTO_CONTAINER struct container *container = NULL;
    struct container_spec spec = {0};

    if (program->ending != ENDING_UNKNOWN)
        return 0;
    own_program_select(program, &spec);
    if (container_new(target, &spec, &container, err) < 0 || container_launch(container, err) < 0)
        return error_code(err);

    struct operation wait = {OP_WAIT, container, .timeout_ns = SURELY_STAYS_NS};
    int r = operation_run(&wait, NULL, err);
    if ((r < 0 && r != -ETIMEDOUT) || own_program_check_exit(container, err) < 0)
        return error_code(err);
    bool exited_late = r == 0 && operation_elapsed_ns(&wait) > SURELY_EXITS_NS;
    if (exited_late)
        message("the program exited after %s, so it will be killed, though a faster run would be "
                "left to exit; add --ending exit or --ending kill to keep runs comparable",
                format_quantity((double)operation_elapsed_ns(&wait), "ns").text);
    program->ending = r == 0 && !exited_late ? ENDING_EXIT : ENDING_KILL;
    return container_destroy(container, err);
}

const char *own_program_rules_out(const struct own_program *program, enum op op)
{
    if (program->ending == ENDING_EXIT &&
        (op == OP_KILL || op_table[op].scenario == SCENARIO_RUNNING))
        return "your program exits by itself";
    if (program->ending == ENDING_KILL && op == OP_RUN && !own_program_is_payload(program))
        return "your program runs until it is killed";
    return NULL;
}
