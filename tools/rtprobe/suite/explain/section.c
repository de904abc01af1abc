/* explain's section of the report: differences first, then each phase, and the largest costs. */
#include <math.h>
#include <string.h>

#include "report/section.h"
#include "suite/explain/keys.h"
#include "suite/explain/record.h"
#include "suite/explain/waterfall.h"
#include "util/quantity.h"

#define COSTS_SHOWN 3
#define COMMAND_COSTS_SHOWN 8
#define PROGRAMS_SHOWN 12
#define DIFFERENCES_SHOWN 10
#define LEAST_OTHER_WORK_SHARE 0.01
/* With more records than this, the terminal has no room for the details of each. */
#define FEW_RECORDS 2
/* What is left of 60 lines after the findings and a warning. */
#define BRIEF_LINES 42

static double explained_percent(json_object *phase)
{
    return floor(1000 * stored_number(phase, EXPLAIN_EXPLAINED)) / 10;
}

static void write_differences(const struct result *result, size_t most_costs,
                              struct document *document)
{
    json_array_foreach (records_of(result), record)
        if (record_difference(record))
            difference_write(result, record, most_costs, document);
}

static void write_costs(json_object *phase, size_t most, struct document *document)
{
    json_object *costs = json_get(phase, EXPLAIN_COSTS, json_type_array);
    AUTO_STRINGS struct strings texts = {0};

    for (size_t i = 0; i < json_length(costs) && i < most; i++)
        strings_add(&texts, json_text_or_empty(json_object_array_get_idx(costs, i), EXPLAIN_TEXT));
    document_list(document, &texts);
}

static void write_phase_heading(const struct result *result, json_object *record,
                                json_object *phase, struct document *document)
{
    AUTO_WATERFALL struct waterfall waterfall = waterfall_read(phase);
    AUTO_FREE char *name = record_name(result, record);

    document_heading(document, 3, "%s, %s: %s, %.1f%% explained (median of %.0f)", name,
                     waterfall.phase, format_quantity(waterfall.wall_ns, "ns").text,
                     explained_percent(phase), stored_number(phase, EXPLAIN_ROUNDS));
}

static void write_programs(json_object *phase, struct document *document)
{
    json_object *programs = json_get(phase, EXPLAIN_PROGRAMS, json_type_array);
    AUTO_GRID struct grid grid = {0};
    double total_ns = 0, rest_ns = 0;

    json_array_foreach (programs, program)
        total_ns += stored_number(program, EXPLAIN_PATH_NS);
    grid_column(&grid, "program", ALIGN_LEFT);
    grid_column(&grid, "on the critical path", ALIGN_RIGHT);
    grid_column(&grid, "share", ALIGN_RIGHT);
    json_array_foreach (programs, program) {
        bool is_last = program_index + 1 == json_length(programs);

        rest_ns += stored_number(program, EXPLAIN_PATH_NS);
        if (program_index >= PROGRAMS_SHOWN && !is_last)
            continue;
        grid_row(&grid);
        if (program_index > PROGRAMS_SHOWN)
            grid_cell(&grid, "%zu others", program_index + 1 - PROGRAMS_SHOWN);
        else
            grid_cell(&grid, "%s", json_text_or_empty(program, EXPLAIN_NAME));
        grid_cell(&grid, "%s", format_quantity(rest_ns, "ns").text);
        grid_cell(&grid, "%.0f%%", 100 * rest_ns / fmax(total_ns, 1));
        rest_ns = 0;
    }
    document_grid(document, &grid);
}

static bool is_command(json_object *record)
{
    return json_get(record, EXPLAIN_COMMAND, json_type_array) != NULL;
}

static void write_waterfalls(const struct result *result, struct document *document)
{
    json_array_foreach (records_of(result), record)
        json_array_foreach (record_phases(record), phase) {
            AUTO_WATERFALL struct waterfall waterfall = waterfall_read(phase);

            write_phase_heading(result, record, phase, document);
            if (is_command(record))
                write_programs(phase, document);
            if (document->format == &document_html) {
                waterfall_write_html(&waterfall, document->out);
                record_write_flame(result, record, phase, document->out);
            } else {
                waterfall_write_text(&waterfall, document);
            }
            write_costs(phase, is_command(record) ? COMMAND_COSTS_SHOWN : COSTS_SHOWN, document);
        }
}

static void write_all(const struct result *result, struct document *document)
{
    write_differences(result, SIZE_MAX, document);
    write_waterfalls(result, document);
    categories_write_differences(result, document);
}

/* For one record: a row for each phase, with its largest cost. */
static void write_phase_list(json_object *record, struct document *document)
{
    AUTO_GRID struct grid grid = {0};

    grid_column(&grid, "phase", ALIGN_LEFT);
    grid_column(&grid, "median", ALIGN_RIGHT);
    grid_column(&grid, "explained", ALIGN_RIGHT);
    grid_column(&grid, "largest cost", ALIGN_LEFT);
    json_array_foreach (record_phases(record), phase) {
        AUTO_WATERFALL struct waterfall waterfall = waterfall_read(phase);
        json_object *costs = json_get(phase, EXPLAIN_COSTS, json_type_array);

        grid_row(&grid);
        grid_cell(&grid, "%s", waterfall.phase);
        grid_cell(&grid, "%s", format_quantity(waterfall.wall_ns, "ns").text);
        grid_cell(&grid, "%.1f%%", explained_percent(phase));
        if (json_length(costs))
            grid_cell(&grid, "%s",
                      json_text_or_empty(json_object_array_get_idx(costs, 0), EXPLAIN_TEXT));
    }
    document_grid(document, &grid);
}

/* For several records: a row for each, and a column for each phase. */
static void write_medians(const struct result *result, struct document *document)
{
    AUTO_JSON json_object *columns = records_phases_by_name(result);
    AUTO_GRID struct grid grid = {0};

    grid_column(&grid, "median, traced", ALIGN_LEFT);
    json_member_foreach (columns, column)
        grid_column(&grid, column.key, ALIGN_RIGHT);
    json_array_foreach (records_of(result), record) {
        AUTO_FREE char *name = record_name(result, record);

        grid_row(&grid);
        grid_cell(&grid, "%s", name);
        json_member_foreach (columns, column) {
            json_object *phase = record_same_phase(record, column.val);
            AUTO_WATERFALL struct waterfall waterfall = waterfall_read(phase);

            grid_cell(&grid, "%s", phase ? format_quantity(waterfall.wall_ns, "ns").text : "");
        }
    }
    document_grid(document, &grid);
}

static bool has_one_phase(const struct result *result)
{
    json_array_foreach (records_of(result), record)
        if (json_length(record_phases(record)) > 1)
            return false;
    return true;
}

static void write_one_phase(const void *result, struct document *document)
{
    write_differences(result, DIFFERENCES_SHOWN / 2, document);
    write_waterfalls(result, document);
}

static void write_brief(const struct result *result, struct document *document)
{
    size_t count = json_length(records_of(result));
    json_object *first = count ? json_object_array_get_idx(records_of(result), 0) : NULL;

    if (count == 1 && is_command(first)) {
        json_array_foreach (record_phases(first), phase) {
            write_phase_heading(result, first, phase, document);
            write_programs(phase, document);
            write_costs(phase, COMMAND_COSTS_SHOWN, document);
        }
    } else if (has_one_phase(result) &&
               (count <= FEW_RECORDS ||
                terminal_line_count(write_one_phase, result) <= BRIEF_LINES)) {
        write_one_phase(result, document);
    } else if (count == 1) {
        write_phase_list(first, document);
    } else {
        if (count <= FEW_RECORDS)
            write_differences(result, DIFFERENCES_SHOWN, document);
        write_medians(result, document);
    }
}

static void find_other_work(const char *name, json_object *record, struct strings *sentences)
{
    double other_ns = 0, own_ns = 0;

    json_array_foreach (record_phases(record), phase) {
        other_ns += stored_number(phase, EXPLAIN_OTHER_WORK_NS);
        json_array_foreach (json_get(phase, EXPLAIN_PROGRAMS, json_type_array), program)
            own_ns += stored_number(program, EXPLAIN_PATH_NS);
    }
    if (other_ns > LEAST_OTHER_WORK_SHARE * own_ns)
        strings_addf(sentences, "%s lost %s (%.0f%%) to unrelated processes; that is not its cost.",
                     name, format_quantity(other_ns, "ns").text,
                     100 * other_ns / (other_ns + own_ns));
}

static void find_losses(const char *name, json_object *record, struct strings *sentences)
{
    if (stored_number(record, EXPLAIN_LOST_EVENTS) > 0)
        strings_addf(sentences,
                     "%s: %.0f trace events were lost; the traces that lost them are left out.",
                     name, stored_number(record, EXPLAIN_LOST_EVENTS));
    if (stored_number(record, EXPLAIN_LOST_STACKS) > 0)
        strings_addf(sentences,
                     "%s: %.0f stacks were lost, so the times of functions are less sure; raise "
                     "--buffer, or lower --frequency.",
                     name, stored_number(record, EXPLAIN_LOST_STACKS));
}

static void find_missing_symbols(const struct result *result, struct strings *sentences)
{
    AUTO_STRINGS struct strings parts = {0};

    json_array_foreach (records_of(result), record) {
        json_object *symbols = json_get(record, EXPLAIN_SYMBOLS, json_type_object);

        json_array_foreach (json_get(symbols, EXPLAIN_MISSING, json_type_array), missing) {
            const char *package = json_get_text(missing, EXPLAIN_PACKAGE);
            AUTO_FREE char *part =
                xasprintf("%s (%s%s)", basename(json_text_or_empty(missing, EXPLAIN_FILE)),
                          package ? "install " : "build it with symbols", package ? package : "");

            if (!strings_contain(&parts, part))
                strings_add(&parts, part);
        }
    }

    AUTO_FREE char *list = strings_join(&parts, ", ");
    if (parts.count)
        strings_addf(sentences, "Functions without symbols show as FILE+OFFSET in: %s.", list);
}

/* A record's largest difference says more than its largest costs, so it takes their place. */
static void find_in_record(const struct result *result, json_object *record, bool has_differences,
                           struct strings *sentences)
{
    json_object *largest = json_get(record, EXPLAIN_LARGEST, json_type_array);
    bool is_among_few = json_length(records_of(result)) <= FEW_RECORDS;
    size_t shown = !is_among_few ? 1 : has_differences || is_command(record) ? 0 : COSTS_SHOWN;
    AUTO_FREE char *name = record_name(result, record);

    find_losses(name, record, sentences);
    if (record_difference(record)) {
        AUTO_FREE char *summary = difference_summary(result, record);

        strings_add(sentences, summary);
    }
    for (size_t i = 0; i < shown && i < json_length(largest); i++)
        strings_addf(sentences, "%s, cost %zu: %s.", name, i + 1,
                     json_text_or_empty(json_object_array_get_idx(largest, i), EXPLAIN_TEXT));
    if (!is_among_few || !has_differences)
        find_other_work(name, record, sentences);
    if (json_get_int(record, EXPLAIN_EXIT_STATUS))
        strings_addf(sentences, "The command failed, with exit status %lld.",
                     (long long)json_get_int(record, EXPLAIN_EXIT_STATUS));
}

static void find(const struct view *view, struct strings *sentences)
{
    bool has_differences = false;

    json_array_foreach (records_of(view->result), record)
        has_differences |= record_difference(record) != NULL;
    json_array_foreach (records_of(view->result), record)
        find_in_record(view->result, record, has_differences, sentences);
    find_missing_symbols(view->result, sentences);
}

static int save(const struct result *result, struct output_dir *dir, struct error *err)
{
    static const struct {
        const char *name;
        void (*write)(const struct result *result, FILE *out);
    } files[] = {
        {"explain.trace.json", waterfalls_write_trace},
        {"explain.folded", records_write_folded},
        {"explain.flame.svg", records_write_flames},
    };

    for (size_t i = 0; i < ARRAY_SIZE(files); i++) {
        FILE *out;

        if (output_dir_create(dir, files[i].name, &out, err) < 0)
            return error_code(err);
        files[i].write(result, out);
        if (output_dir_close(dir, out, err) < 0)
            return error_code(err);
    }
    return 0;
}

static bool owns_all(__attribute__((unused)) const struct series *series)
{
    return true;
}

const struct section explain_section = {
    .suite = "explain",
    .owns = owns_all,
    .find = find,
    .write = write_all,
    .write_brief = write_brief,
    .draw = categories_draw,
    .save = save,
};
