/* Chooses the flame graphs of explain's section, and what each is compared with. */
#include "suite/explain/flame.h"
#include "suite/explain/keys.h"
#include "suite/explain/record.h"

/* The flame graph of one phase of a record, and that of its counterpart. */
struct flame_pair {
    struct flame own, other;
    char *name, *other_name;
};

/* Of two records, each is compared with the other. Otherwise it is the baseline, or NULL. */
static json_object *counterpart_of(const struct result *result, json_object *record)
{
    json_object *records = records_of(result);

    if (json_length(records) != 2)
        return record_baseline(result, record) == record ? NULL : record_baseline(result, record);
    return json_object_array_get_idx(records, json_object_array_get_idx(records, 0) == record);
}

static void read_pair(const struct result *result, json_object *record, json_object *phase,
                      struct flame_pair *pair)
{
    json_object *counterpart = counterpart_of(result, record);

    pair->name = record_name(result, record);
    pair->other_name = counterpart ? record_name(result, counterpart) : NULL;
    flame_add_phase(&pair->own, phase);
    flame_add_phase(&pair->other, record_same_phase(counterpart, phase));
}

/* The two graphs of a pair get the same scale. */
static struct flame_picture picture_of(const struct flame_pair *pair)
{
    return (struct flame_picture){pair->name, &pair->own, pair->other.count ? &pair->other : NULL,
                                  pair->other_name, pair->other.total_ns};
}

static void pair_clear(struct flame_pair *pair)
{
    flame_clear(&pair->own);
    flame_clear(&pair->other);
    free(pair->name);
    free(pair->other_name);
}

void record_write_flame(const struct result *result, json_object *record, json_object *phase,
                        FILE *out)
{
    __attribute__((cleanup(pair_clear))) struct flame_pair pair = {0};

    read_pair(result, record, phase, &pair);
    if (!pair.own.count)
        return;

    /* A flame graph is tall, so only that of the first phase is open. */
    struct flame_picture picture = picture_of(&pair);
    fprintf(out, "<details%s><summary>Flame graph</summary><div class=\"scroll\" tabindex=\"0\">",
            phase == json_object_array_get_idx(record_phases(record), 0) ? " open" : "");
    flames_write_svg(&picture, 1, out);
    fputs("</div></details>\n", out);
}

void records_write_flames(const struct result *result, FILE *out)
{
    AUTO_JSON json_object *phases = records_phases_by_name(result);
    AUTO_FREE struct flame_pair *pairs = NULL;
    size_t count = 0;

    json_member_foreach (phases, named)
        json_array_foreach (records_of(result), record) {
            json_object *phase = record_same_phase(record, named.val);

            if (phase)
                read_pair(result, record, phase, ARRAY_APPEND(pairs, count));
        }

    AUTO_FREE struct flame_picture *pictures = xcalloc(count + 1, sizeof(*pictures));
    for (size_t i = 0; i < count; i++)
        pictures[i] = picture_of(&pairs[i]);
    flames_write_svg(pictures, count, out);
    for (size_t i = 0; i < count; i++)
        pair_clear(&pairs[i]);
}

void records_write_folded(const struct result *result, FILE *out)
{
    json_array_foreach (records_of(result), record) {
        AUTO_FREE char *name = record_name(result, record);
        AUTO_FLAME struct flame flame = {0};

        json_array_foreach (record_phases(record), phase)
            flame_add_phase(&flame, phase);
        flame_write_folded(&flame, name, out);
    }
}
