/* Saves a result, with its CSV files and charts, in the directory that --output names. */
#include <sys/stat.h>

#include "report/csv.h"
#include "report/gate.h"
#include "report/plots.h"
#include "report/section.h"
#include "report/writers.h"
#include "util/message.h"

void result_print_json(const struct result *result, FILE *out)
{
    AUTO_JSON json_object *json = result_to_json(result);

    fprintf(out, "%s\n", json_compact(json));
}

static const struct {
    const char *name;
    void (*write)(const struct result *result, FILE *out);
    bool (*applies)(const struct result *result); /* NULL if every result has the file */
} files[] = {
    {"result.json", result_print_json},
    {"summary.csv", csv_write_summary},
    {"samples.csv", csv_write_samples},
    {GATE_SUMMARY_FILE, gate_write_summary, result_has_gate},
};

int result_check_dir(const char *dir, struct error *err)
{
    AUTO_OUTPUT_DIR struct output_dir trial = {0};
    struct stat status;

    for (size_t i = 0; i < ARRAY_SIZE(files); i++) {
        AUTO_FREE char *path = xasprintf("%s/%s", dir, files[i].name);
        if (lstat(path, &status) == 0)
            return error_set(err, EEXIST,
                             "%s exists, and an earlier result is never overwritten; choose "
                             "another directory",
                             path);
    }
    return output_dir_begin(&trial, dir, err);
}

int result_save(const struct result *result, const char *dir, struct error *err)
{
    AUTO_OUTPUT_DIR struct output_dir saved = {0};
    AUTO_VIEW struct view view = view_of(result);
    AUTO_CHARTS struct charts charts = {0};
    AUTO_JSON json_object *colours = json_object_new_object();

    if (output_dir_begin(&saved, dir, err) < 0)
        return error_code(err);
    for (size_t i = 0; i < ARRAY_SIZE(files); i++) {
        FILE *out;
        if (files[i].applies && !files[i].applies(result))
            continue;
        if (output_dir_create(&saved, files[i].name, &out, err) < 0)
            return error_code(err);
        files[i].write(result, out);
        if (output_dir_close(&saved, out, err) < 0)
            return error_code(err);
    }
    for (const struct section *const *section = sections; *section; section++)
        if ((*section)->save && section_applies(*section, result) &&
            (*section)->save(result, &saved, err) < 0)
            return error_code(err);
    plots_choose(&view, &charts);
    if (plots_draw(result, &charts, colours, &saved, "plots", err) < 0 ||
        output_dir_commit(&saved, false, err) < 0)
        return error_code(err);
    message("saved %s/%s", saved.path, files[0].name);
    return 0;
}
