#include "cluster/node_set.h"

#include <string.h>

#include "result/merge.h"
#include "util/message.h"
#include "util/text.h"

int node_set_select(struct node_set *set, const char *selector, const struct strings *names,
                    struct error *err)
{
    AUTO_FREE char *flag = xasprintf("--selector=%s", selector ?: "");
    AUTO_JSON json_object *items = NULL;
    AUTO_STRINGS struct strings found = {0};

    if (kubectl_list(set->kubectl, "nodes", flag, &items, err) < 0)
        return error_code(err);
    json_array_foreach (items, item) {
        if (strcmp(kube_text(item, "status.nodeInfo.operatingSystem"), "windows") != 0)
            strings_add(&found, kube_text(item, "metadata.name"));
    }
    if (found.count == 0)
        return error_set(err, EINVAL, "%s has no Linux node%s%s", set->kubectl->context,
                         selector ? " that matches " : "", selector ?: "");
    strings_sort_naturally(&found);
    for (size_t i = 0; i < names->count; i++)
        if (!strings_contain(&found, names->items[i]))
            return text_unknown("node", names->items[i], &found, err);
    for (size_t i = 0; i < found.count; i++)
        if (!names->count || strings_contain(names, found.items[i]))
            ARRAY_APPEND(set->nodes, set->count)->name = xstrdup(found.items[i]);
    return 0;
}

static void describe(const struct node_set *set, struct result *result)
{
    json_object *cluster = json_ensure_object(result->document, "cluster");
    /*
     * With several hosts, the report names each error's host and groups equal messages. With one
     * host the report does not name it, so the message must name the node.
     */
    bool named = json_length(json_get(result->document, "hosts", json_type_array)) > 1;

    json_set_text(cluster, "context", set->kubectl->context);
    json_set_text(cluster, "namespace", set->kubectl->namespace);
    json_set_text(cluster, "image", set->template->image);
    for (size_t i = 0; i < set->count; i++) {
        const struct node *node = &set->nodes[i];
        json_object *entry =
            json_push(json_ensure_array(cluster, "nodes"), json_object_new_object());

        json_set_text(entry, "name", node->name);
        json_set_text(entry, "state", node->state == NODE_MEASURED ? "measured" : "failed");
        json_set_text(entry, "reason", node->reason);
        if (node->reason) {
            AUTO_FREE char *text = xasprintf("node %s: %s", node->name, node->reason);
            result_error(result, &(struct series_key){.host = node->name},
                         named ? node->reason : text);
        }
    }
}

struct result *node_set_merge(struct node_set *set)
{
    AUTO_MERGER struct merger merger = {0};
    struct error err;

    for (struct node *node = set->nodes; node < set->nodes + set->count; node++) {
        if (node->result && merger_add(&merger, node->result, node->name, &err) < 0) {
            message("%s", err.message);
            free(node->reason);
            node->reason = xstrdup(err.message);
            node->state = NODE_FAILED;
        }
        result_free(node->result);
        node->result = NULL;
    }

    struct result *result = merger_finish(&merger);
    describe(set, result);
    return result;
}

void node_set_clear(struct node_set *set)
{
    for (struct node *node = set->nodes; node < set->nodes + set->count; node++) {
        free(node->name);
        free(node->reason);
        free(node->job);
        free(node->pod);
        result_free(node->result);
    }
    free(set->nodes);
}
