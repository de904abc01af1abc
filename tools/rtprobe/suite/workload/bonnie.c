/* Runs Bonnie++ and reads its line of CSV, which is in format 1.98. */
#include "suite/workload/workload.h"

#include <inttypes.h>
#include <string.h>

#include "util/text.h"

#define FORMAT "1.98,"
#define TOO_FAST "+++++"
#define INODE_BYTES 512

static const struct column {
    const char *name;
    unsigned index;
    double factor;
} columns[] = {
    {"write", 11, 1024},    {"rewrite", 13, 1024},    {"read", 17, 1024}, {"seek", 19, 1},
    {"create", 26, 1},      {"stat", 28, 1},          {"delete", 30, 1},  {"random_create", 32, 1},
    {"random_stat", 34, 1}, {"random_delete", 36, 1},
};

static int read_column(const struct column *column, const char *line, double *value,
                       struct error *err)
{
    const char *field = line;
    char *end;

    for (unsigned i = 0; i < column->index && field; i++)
        if ((field = strchr(field, ',')))
            field++;
    if (field && text_starts_with(field, TOO_FAST))
        return error_set(err, ERANGE,
                         "bonnie++ gives no figure for a test under 0.5 s: raise --bonnie-size "
                         "or --bonnie-files");
    double number = field ? strtod(field, &end) : 0;
    if (!(number > 0 && number < 1e15) || *end != ',')
        return error_set(err, EINVAL, "field %u of \"%.200s\" is not a rate", column->index + 1,
                         line);
    *value = number * column->factor;
    return 0;
}

static int read_report(const struct job *job, const char *name, const struct strings *output,
                       double *value, struct error *err)
{
    (void)job;
    for (size_t i = 0; i < ARRAY_SIZE(columns); i++) {
        if (strcmp(columns[i].name, name) != 0)
            continue;
        for (size_t line = 0; line < output->count; line++)
            if (text_starts_with(output->items[line], FORMAT))
                return read_column(&columns[i], output->items[line], value, err);
        return error_set(err, EINVAL, "bonnie++ printed no line that starts with " FORMAT);
    }
    return error_set(err, ENODATA, "bonnie++ does not report it");
}

static struct demand demand(const struct job *job)
{
    double bytes = (double)job->options->bonnie_size, files = (double)job->options->bonnie_files;

    return (struct demand){.memory_bytes = 64 * files,
                           .disk_bytes = bytes + files * INODE_BYTES,
                           .run_ns = 3e9 + 5 * bytes + 2e5 * files};
}

/*
 * -r 0 turns off Bonnie++'s check that the file is twice the machine's memory. -f skips the
 * per-byte tests.
 */
static void add_arguments(const struct job *job, struct strings *arguments)
{
    strings_add_all(arguments,
                    (const char *const[]){"run=bonnie++", "run=-q", "run=-f", "run=-d.", "run=-r0",
                                          "run=-mrtprobe", "run=-u0:0", NULL});
    strings_addf(arguments, "run=-s%" PRIu64, job->options->bonnie_size >> 20);
    strings_addf(arguments, "run=-n%" PRIu64, (job->options->bonnie_files + 1023) / 1024);
}

const struct workload bonnie_workload = {
    .name = "bonnie",
    .program = "wrap",
    .tool = "bonnie++",
    .package = "bonnie++",
    .uses_files = true,
    .demand = demand,
    .arguments = add_arguments,
    .read = read_report,
};
