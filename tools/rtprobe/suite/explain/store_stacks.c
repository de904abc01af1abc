/* Stores what the stacks show: a phase's flame graph, and the files that lack symbols. */
#include <math.h>

#include "suite/explain/keys.h"
#include "suite/explain/store.h"
#include "symbols/debug_package.h"

/* A frame with less of the phase than this leaves its time to its caller. */
#define LEAST_STORED_SHARE 0.001
#define LEAST_MISSING_SHARE 0.01

enum frame_kind {
    FRAME_PLAIN,
    FRAME_KERNEL,
    FRAME_STEP, /* no function, but what the thread was doing: a system call, or a wait */
};

struct node {
    const char *name;
    enum frame_kind kind;
    double total_ns;
    struct node *children;
    size_t child_count;
};

static struct node *descend(struct node *parent, const char *name, enum frame_kind kind, double ns)
{
    struct node *child = parent->children;

    while (child < parent->children + parent->child_count &&
           (child->name != name || child->kind != kind))
        child++;
    if (child == parent->children + parent->child_count) {
        child = ARRAY_APPEND(parent->children, parent->child_count);
        *child = (struct node){name, kind};
    }
    child->total_ns += ns;
    return child;
}

/* Returns NULL for a cost that is no wait. */
static const char *wait_name(const struct cost_key *key)
{
    if (key->kind == COST_KERNEL_WAIT)
        return "waiting in the kernel";
    return cost_kind_runs(key->kind) ? NULL : categories[key->category].summary;
}

static void add_share(struct node *root, const struct share *share)
{
    const struct cost_key *key = &share->cost->key;
    const struct stack *stack = share->stack;
    struct node *node = descend(root, key->process, FRAME_PLAIN, share->ns);

    for (size_t i = 0; i < stack->user_count; i++)
        node = descend(node, stack->frames[i], FRAME_PLAIN, share->ns);
    if (*key->what && key->kind != COST_UNEXPLAINED)
        node = descend(node, key->what, FRAME_STEP, share->ns);
    for (size_t i = stack->user_count; i < stack->count; i++)
        node = descend(node, stack->frames[i], FRAME_KERNEL, share->ns);
    if (wait_name(key))
        descend(node, wait_name(key), FRAME_STEP, share->ns);
}

struct writer {
    json_object *frames, *nodes;
    json_object *indexes; /* a frame's name -> its index in `frames` */
    double least_ns;
};

static int64_t frame_index(struct writer *writer, const struct node *node)
{
    AUTO_FREE char *name = node->kind == FRAME_STEP ? xasprintf("[%s]", node->name)
                           : node->kind == FRAME_KERNEL
                               ? xasprintf("%s" KERNEL_FRAME_SUFFIX, node->name)
                               : xstrdup(node->name);

    if (!json_get(writer->indexes, name, json_type_int)) {
        json_set_int(writer->indexes, name, (int64_t)json_length(writer->frames));
        json_push(writer->frames, json_text(name));
    }
    return json_get_int(writer->indexes, name);
}

/* Writes the children that are large enough, and frees them all. */
static void write_children(struct writer *writer, struct node *parent, int64_t depth)
{
    for (struct node *node = parent->children; node < parent->children + parent->child_count;
         node++) {
        if (node->total_ns >= writer->least_ns || depth == 0) {
            json_object *row = json_push(writer->nodes, json_object_new_array_ext(3));

            json_push(row, json_object_new_int64(depth));
            json_push(row, json_object_new_int64(frame_index(writer, node)));
            json_push(row, json_object_new_int64(llround(node->total_ns)));
        }
        write_children(writer, node, depth + 1);
    }
    free(parent->children);
}

json_object *flame_to_json(const struct shares *shares)
{
    json_object *flame = json_object_new_object();
    AUTO_JSON json_object *indexes = json_object_new_object();
    struct writer writer = {json_ensure_array(flame, EXPLAIN_FRAMES),
                            json_ensure_array(flame, EXPLAIN_NODES), indexes,
                            LEAST_STORED_SHARE * shares_total_ns(shares)};
    struct node root = {0};

    for (size_t i = 0; i < shares->count; i++)
        add_share(&root, &shares->items[i]);
    write_children(&writer, &root, 0);
    return flame;
}

static void set_share(json_object *object, const char *key, double part, double whole)
{
    if (whole > 0)
        json_set_number(object, key, round(1000 * part / whole) / 1000);
}

static json_object *missing_to_json(struct tally *binaries, double sampled_ns)
{
    json_object *list = json_object_new_array();

    tally_sort(binaries);
    for (size_t i = 0; i < binaries->count; i++) {
        const struct binary *binary = binaries->entries[i].key;

        if (binaries->entries[i].sum < LEAST_MISSING_SHARE * sampled_ns)
            continue;

        json_object *entry = json_push(list, json_object_new_object());
        AUTO_FREE char *package = debug_package_for(binary->path);
        json_set_text(entry, EXPLAIN_FILE, binary->path);
        json_set_text(entry, "build_id", binary->build_id);
        json_set_text(entry, EXPLAIN_PACKAGE, package);
        set_share(entry, EXPLAIN_SHARE, binaries->entries[i].sum, sampled_ns);
    }
    return list;
}

json_object *symbols_to_json(const struct shares *shares)
{
    double sampled_ns = 0, named_ns = 0, innermost_named_ns = 0;
    double computing_ns = 0, computing_named_ns = 0;
    AUTO_TALLY struct tally binaries = {0};
    int64_t samples = 0;

    for (const struct share *share = shares->items; share < shares->items + shares->count;
         share++) {
        const struct stack *stack = share->stack;

        if (!cost_kind_runs(share->cost->key.kind) || !stack->is_sample)
            continue;

        bool is_in_kernel = stack->count > stack->user_count;
        bool is_billed_by_name = stack->billed && stack->billed->has_symbol;
        const struct function *innermost = is_in_kernel ? NULL : stack->innermost;

        samples++;
        sampled_ns += share->ns;
        named_ns += is_in_kernel || is_billed_by_name ? share->ns : 0;
        innermost_named_ns += is_in_kernel || (innermost && innermost->has_symbol) ? share->ns : 0;
        if (innermost && !innermost->has_symbol)
            tally_add(&binaries, innermost->binary, share->ns);
        if (stack->billed && !is_billed_by_name &&
            (!innermost || innermost->has_symbol || innermost->binary != stack->billed->binary))
            tally_add(&binaries, stack->billed->binary, share->ns);
        if (share->cost->key.kind == COST_COMPUTE) {
            computing_ns += share->ns;
            computing_named_ns += is_billed_by_name ? share->ns : 0;
        }
    }
    if (!samples)
        return NULL;

    json_object *symbols = json_object_new_object();
    json_set_int(symbols, "samples", samples);
    set_share(symbols, "named", named_ns, sampled_ns);
    set_share(symbols, "compute_named", computing_named_ns, computing_ns);
    set_share(symbols, "innermost_named", innermost_named_ns, sampled_ns);
    json_set(symbols, EXPLAIN_MISSING, missing_to_json(&binaries, sampled_ns));
    return symbols;
}
