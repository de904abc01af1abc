#include "suite/workload/runs_write.h"

#include <inttypes.h>
#include <math.h>

#include "report/csv.h"
#include "report/view.h"
#include "stats/stats.h"
#include "suite/workload/keys.h"
#include "util/quantity.h"

/* A column without a title is in the CSV files only. */
static const struct {
    const char *key, *title, *unit;
} profile_columns[] = {
    {"cpu_ns", "CPU", "ns"},
    {"system_cpu_ns", "system", "ns"},
    {"throttled_ns", "throttled", "ns"},
    {"throttles"},
    {"memory_peak_bytes", "peak memory", "B"},
    {"faults", "faults", ""},
    {"major_faults", "major", ""},
    {"read_bytes", "read", "B"},
    {"written_bytes", "written", "B"},
    {"oom_kills"},
};

static double profile_at(json_object *entry, size_t column)
{
    return json_get_number(json_get(entry, WORKLOAD_PROFILE, json_type_object),
                           profile_columns[column].key);
}

static char *entry_params(json_object *entry)
{
    return params_text(json_get(entry, RECORD_PARAMS, json_type_object));
}

static void add_median_cell(struct grid *grid, json_object *entries, size_t column)
{
    AUTO_FREE double *values = xcalloc(json_length(entries), sizeof(double));
    const char *unit = profile_columns[column].unit;
    size_t count = 0;

    json_array_foreach (entries, entry) {
        values[count] = profile_at(entry, column);
        count += !isnan(values[count]);
    }
    double median = count ? stats_median(values, count) : NAN;
    if (!count)
        grid_cell(grid, "%s", "");
    else if (median == 0 || !*unit)
        grid_cell(grid, "%.0f", median);
    else
        grid_cell(grid, "%s", format_quantity(median, unit).text);
}

/* {"stream containers=10": {"runc": [entries]}}. The caller frees it. */
static json_object *group_profiles(const struct result *result)
{
    json_object *entries = json_get(result->document, WORKLOAD_RECORDS, json_type_array);
    json_object *groups = json_object_new_object();
    size_t hosts = result_host_count(result);
    bool by_host = hosts > 1 && hosts <= VIEW_MAX_HOSTS;

    json_array_foreach (entries, entry) {
        if (!json_get(entry, WORKLOAD_PROFILE, json_type_object))
            continue;
        AUTO_FREE char *params = entry_params(entry);
        AUTO_FREE char *title =
            xasprintf("%s %s%s%s", json_text_or_empty(entry, WORKLOAD_NAME), params,
                      by_host ? " on " : "", by_host ? json_text_or_empty(entry, RECORD_HOST) : "");
        json_push(json_ensure_array(json_ensure_object(groups, title),
                                    json_text_or_empty(entry, RECORD_TARGET)),
                  json_object_get(entry));
    }
    return groups;
}

static void add_profile_rows(struct grid *grid, const struct strings *labels, json_object *group)
{
    for (size_t i = 0; i < labels->count; i++) {
        json_object *entries = json_get(group, labels->items[i], json_type_array);

        if (!entries)
            continue;
        grid_row(grid);
        grid_cell(grid, "%s", labels->items[i]);
        for (size_t column = 0; column < ARRAY_SIZE(profile_columns); column++)
            if (profile_columns[column].title)
                add_median_cell(grid, entries, column);
    }
}

void workload_runs_write_profiles(const struct result *result, struct document *document)
{
    AUTO_JSON json_object *groups = group_profiles(result);
    AUTO_STRINGS struct strings titles = {0}, labels = result_labels(result);
    AUTO_GRID struct grid grid = {0};
    json_object_iter group;

    if (json_object_object_length(groups) == 0)
        return;
    grid_column(&grid, "target", ALIGN_LEFT);
    for (size_t column = 0; column < ARRAY_SIZE(profile_columns); column++)
        if (profile_columns[column].title)
            grid_column(&grid, profile_columns[column].title, ALIGN_RIGHT);
    json_object_object_foreachC(groups, group)
    {
        strings_add(&titles, group.key);
    }
    strings_sort_naturally(&titles);
    for (size_t i = 0; i < titles.count; i++) {
        grid_heading_row(&grid, titles.items[i]);
        add_profile_rows(&grid, &labels, json_get(groups, titles.items[i], json_type_object));
    }
    document_heading(document, 3, "Resources used by one run, from its cgroup (medians)");
    document_grid(document, &grid);
}

static void write_row(FILE *out, json_object *entry, const char *metric, double value)
{
    static const char *const positions[] = {RECORD_ROUND, WORKLOAD_WORKER, WORKLOAD_CONTAINER,
                                            WORKLOAD_RUN};
    AUTO_FREE char *params = entry_params(entry);

    csv_write_text(out, json_text_or_empty(entry, RECORD_HOST), ',');
    csv_write_text(out, json_text_or_empty(entry, RECORD_TARGET), ',');
    csv_write_text(out, json_text_or_empty(entry, WORKLOAD_NAME), ',');
    csv_write_text(out, params, ',');
    for (size_t i = 0; i < ARRAY_SIZE(positions); i++)
        csv_write_number(out, json_get_number(entry, positions[i]), ',');
    csv_write_text(out, json_text_or_empty(entry, WORKLOAD_CPUS), ',');
    csv_write_text(out, json_text_or_empty(entry, WORKLOAD_STATUS), ',');
    csv_write_text(out, metric, ',');
    csv_write_number(out, value, ',');
    for (size_t column = 0; column < ARRAY_SIZE(profile_columns); column++)
        csv_write_number(out, profile_at(entry, column), ',');
    csv_write_text(out, json_text_or_empty(entry, WORKLOAD_ERROR), '\n');
}

static void write_entry(FILE *out, json_object *entry)
{
    json_object *values = json_get(entry, WORKLOAD_VALUES, json_type_object);
    json_object_iter value;

    if (!values) {
        write_row(out, entry, "", NAN);
        return;
    }
    json_object_object_foreachC(values, value)
    {
        write_row(out, entry, value.key, json_get_number(values, value.key));
    }
}

static int save_file(json_object *entries, const char *name, struct output_dir *dir,
                     struct error *err)
{
    FILE *out;

    if (output_dir_create(dir, name, &out, err) < 0)
        return error_code(err);
    fputs("host,target,workload,params,round,worker,container,run,cpus,status,metric,value,", out);
    for (size_t column = 0; column < ARRAY_SIZE(profile_columns); column++)
        fprintf(out, "%s,", profile_columns[column].key);
    fputs("error\n", out);
    json_array_foreach (entries, entry)
        write_entry(out, entry);
    return output_dir_close(dir, out, err);
}

int workload_runs_save(const struct result *result, struct output_dir *dir, struct error *err)
{
    json_object *entries = json_get(result->document, WORKLOAD_RECORDS, json_type_array);
    AUTO_JSON json_object *files = json_object_new_object();
    json_object_iter file;

    json_array_foreach (entries, entry) {
        int64_t worker = json_get_int(entry, WORKLOAD_WORKER);
        AUTO_FREE char *name = xasprintf("workers/worker-%" PRId64 ".csv", worker);

        json_push(json_ensure_array(files, "workers/all.csv"), json_object_get(entry));
        json_push(json_ensure_array(files, name), json_object_get(entry));
    }
    json_object_object_foreachC(files, file)
    {
        if (save_file(file.val, file.key, dir, err) < 0)
            return error_code(err);
    }
    return 0;
}
