/* Saves a result, with its CSV files and charts, in the directory that --output names. */
#include <sys/stat.h>
#include <unistd.h>

#include "report/csv.h"
#include "report/gate.h"
#include "report/plots.h"
#include "report/section.h"
#include "report/writers.h"
#include "util/message.h"

/* About the size of the smallest result. */
#define TRIAL_BYTES 2048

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
    static const char trial_bytes[TRIAL_BYTES];
    struct stat status;

    for (size_t i = 0; i < ARRAY_SIZE(files); i++) {
        AUTO_FREE char *path = xasprintf("%s/%s", dir, files[i].name);
        if (lstat(path, &status) == 0)
            return error_set(err, EEXIST,
                             "%s exists, and an earlier result is never overwritten; choose "
                             "another directory",
                             path);
    }
    if (output_dir_begin(&trial, dir, err) < 0)
        return error_code(err);
    return output_dir_add(&trial, files[0].name, trial_bytes, sizeof(trial_bytes), err);
}

static int stage_data(const struct result *result, struct output_dir *dir, struct error *err)
{
    for (size_t i = 0; i < ARRAY_SIZE(files); i++) {
        FILE *out;
        if (files[i].applies && !files[i].applies(result))
            continue;
        if (output_dir_create(dir, files[i].name, &out, err) < 0)
            return error_code(err);
        files[i].write(result, out);
        if (output_dir_close(dir, out, err) < 0)
            return error_code(err);
    }
    for (const struct section *const *section = sections; *section; section++)
        if ((*section)->save && section_applies(*section, result) &&
            (*section)->save(result, dir, err) < 0)
            return error_code(err);
    return 0;
}

static int save_charts(const struct result *result, const char *dir, struct error *err)
{
    AUTO_OUTPUT_DIR struct output_dir saved = {0};
    AUTO_VIEW struct view view = view_of(result);
    AUTO_CHARTS struct charts charts = {0};
    AUTO_JSON json_object *colours = json_object_new_object();

    plots_choose(&view, &charts);
    if (output_dir_begin(&saved, dir, err) < 0 ||
        plots_draw(result, &charts, colours, &saved, "plots", err) < 0)
        return error_code(err);
    return output_dir_commit(&saved, false, err);
}

int result_save(const struct result *result, const char *dir, bool *has_json, struct error *err)
{
    AUTO_OUTPUT_DIR struct output_dir saved = {0};

    *has_json = false;
    if (output_dir_begin(&saved, dir, err) < 0)
        return error_code(err);
    int r = stage_data(result, &saved, err);
    if (!saved.names.count)
        return r;

    /* The rest can be made again from the JSON, so it goes into place whatever became of them. */
    AUTO_FREE char *staged = xasprintf("%s/%s", saved.staging, files[0].name);
    if (output_dir_commit(&saved, false, err) < 0)
        r = error_code(err);
    AUTO_FREE char *final_dir = xstrdup(saved.path);
    AUTO_FREE char *path = xasprintf("%s/%s", final_dir, files[0].name);
    *has_json = access(staged, F_OK) < 0 && access(path, F_OK) == 0;
    output_dir_clear(&saved);

    if (*has_json)
        message("saved %s", path);
    return r < 0 ? r : save_charts(result, final_dir, err);
}
