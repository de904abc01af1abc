#include "suite/explain/flame.h"

#include <math.h>
#include <string.h>

#include "suite/explain/keys.h"
#include "symbols/symbol_name.h"
#include "util/text.h"

#define LONGEST_NS 1e15

static int64_t number_at(json_object *row, size_t index)
{
    json_object *value = index < json_length(row) ? json_object_array_get_idx(row, index) : NULL;

    return json_object_is_type(value, json_type_int) ? json_object_get_int64(value) : -1;
}

static uint64_t extend_path(uint64_t path, const char *name)
{
    return path * 31 + text_hash(symbol_is_offset(name) ? "" : name);
}

/* Takes the child's time out of its parent's own time. */
static void add_child(struct flame *flame, size_t parent_index, uint64_t phase_path,
                      const char *name, double total_ns)
{
    struct flame_node *parent = &flame->nodes[parent_index];
    struct flame_node child = {name, parent->depth + 1,
                               parent->begin_ns + parent->total_ns - parent->self_ns};

    child.total_ns = child.self_ns = fmin(total_ns, parent->self_ns);
    if (parent->depth > 0)
        child.path = extend_path(parent->depth == 1 ? phase_path : parent->path, name);
    parent->self_ns -= child.total_ns;
    *ARRAY_APPEND(flame->nodes, flame->count) = child;
}

void flame_add_phase(struct flame *flame, json_object *phase)
{
    json_object *stored = json_get(phase, EXPLAIN_FLAME, json_type_object);
    json_object *frames = json_get(stored, EXPLAIN_FRAMES, json_type_array);
    json_object *rows = json_get(stored, EXPLAIN_NODES, json_type_array);
    struct flame_node root = {json_text_or_empty(phase, EXPLAIN_PHASE), 0, flame->total_ns};
    size_t ancestors[FLAME_MAX_DEPTH] = {flame->count}, ancestor_count = 1;

    json_array_foreach (rows, row)
        if (number_at(row, 0) == 0 && number_at(row, 2) > 0)
            root.total_ns = fmin(root.total_ns + (double)number_at(row, 2), LONGEST_NS);
    if (root.total_ns == 0)
        return;
    root.self_ns = root.total_ns;
    root.path = extend_path(0, root.name);
    *ARRAY_APPEND(flame->nodes, flame->count) = root;
    flame->total_ns += root.total_ns;

    json_array_foreach (rows, row) {
        size_t depth = (size_t)number_at(row, 0), index = (size_t)number_at(row, 1);
        json_object *name =
            index < json_length(frames) ? json_object_array_get_idx(frames, index) : NULL;

        if (depth >= ancestor_count || depth + 1 == FLAME_MAX_DEPTH)
            continue;
        ancestor_count = depth + 1;
        if (!json_object_is_type(name, json_type_string) || number_at(row, 2) < 0)
            continue;
        ancestors[ancestor_count++] = flame->count;
        add_child(flame, ancestors[depth], root.path, json_object_get_string(name),
                  (double)number_at(row, 2));
    }
}

void flame_clear(struct flame *flame)
{
    free(flame->nodes);
    *flame = (struct flame){0};
}

/* The format has no way to quote its separators. */
static void write_folded_frame(const char *name, FILE *out)
{
    AUTO_FREE char *safe = text_printable(name);

    for (const char *at = safe; *at; at++)
        fputc(*at == ';' ? ':' : *at, out);
}

void flame_write_folded(const struct flame *flame, const char *root, FILE *out)
{
    const char *names[FLAME_MAX_DEPTH] = {0};

    for (const struct flame_node *node = flame->nodes; node < flame->nodes + flame->count; node++) {
        names[node->depth] = node->name;
        /* Rounding can leave a few nanoseconds to a frame that has no time of its own. */
        if (node->self_ns < 100)
            continue;
        write_folded_frame(root, out);
        for (size_t i = 0; i <= node->depth; i++) {
            fputc(';', out);
            write_folded_frame(names[i], out);
        }
        fprintf(out, " %.0f\n", node->self_ns);
    }
}
