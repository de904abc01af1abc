/*
 * Combines the results of many hosts into one, so that a cluster's report is as short as a single
 * machine's.
 */
#include "report/section.h"
#include "report/view.h"

struct result *pool_hosts(const struct result *result)
{
    AUTO_JSON json_object *hosts = json_object_new_object();

    for (size_t i = 0; i < result->series_count; i++)
        rank_of(hosts, result->series[i]->key.host);
    size_t host_count = (size_t)json_object_object_length(hosts);
    if (host_count <= VIEW_MAX_HOSTS)
        return NULL;

    /*
     * Each host's median becomes one sample, with the host's index as its round number. Samples
     * must be added in ascending order of round, so link the series into one list per host. The
     * links are indexes plus 1, and 0 ends a list.
     */
    AUTO_FREE size_t *first = xcalloc(host_count, sizeof(size_t));
    AUTO_FREE size_t *next = xcalloc(result->series_count + 1, sizeof(size_t));
    for (size_t i = result->series_count; i > 0; i--) {
        size_t host = rank_of(hosts, result->series[i - 1]->key.host);
        next[i] = first[host];
        first[host] = i;
    }

    AUTO_FREE char *name = xasprintf("%zu hosts", host_count);
    struct result *pooled = result_new();
    /* The order of the targets decides which one is the baseline. */
    json_set(pooled->document, "targets", json_object_get(result_list(result, "targets")));
    for (size_t host = 0; host < host_count; host++) {
        for (size_t i = first[host]; i; i = next[i]) {
            const struct series *own = result->series[i - 1];
            struct series_key key = {own->key.metric, own->key.target, name, own->key.params};
            if (section_owns(own))
                continue;
            struct series *all = result_series(pooled, &key, own->unit, own->better);
            if (own->engine && !all->engine)
                all->engine = xstrdup(own->engine);
            all->failures += own->failures;
            if (own->count)
                series_add(all, (uint32_t)host, own->summary.median);
        }
    }
    result_analyse(pooled);
    return pooled;
}
