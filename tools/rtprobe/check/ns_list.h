/* The data behind `rtprobe ns`: every namespace, with the containers that it belongs to. */
#pragma once

#include <stdio.h>

#include "check/discovery.h"

struct ns_list_entry {
    const struct nsi_namespace *ns;
    bool shown;
    struct found_container **containers; /* empty for a namespace of the host */
    size_t container_count;
    /* Of `containers`, the one with the oldest init, which is the one that others joined. */
    struct found_container *container;
};

struct ns_list {
    struct discovery discovery;
    struct nsi_snapshot *snapshot;
    struct ns_list_entry *entries; /* in the snapshot's order */
    size_t count;
    size_t denied; /* processes that could not be read */
};

struct ns_list_request {
    const struct strings *names; /* show only these containers' namespaces */
    const struct strings *roots;
    unsigned kinds;
    /* Ignore namespaces that only a descriptor, socket or bind mount keeps alive. */
    bool members_only;
    bool for_children;
};

/* The caller clears the list whether or not this succeeds. */
int ns_list_build(struct ns_list *ns_list, const struct ns_list_request *request,
                  struct error *err);
void ns_list_clear(struct ns_list *ns_list);
#define AUTO_NS_LIST __attribute__((cleanup(ns_list_clear)))

/* The container's init process, or NULL if the snapshot does not have it. */
const struct nsi_task *ns_list_init_of(const struct ns_list *ns_list,
                                       const struct found_container *container);
struct ns_list_entry *ns_list_find(const struct ns_list *ns_list, uint64_t inode);

/* With `tree`, each namespace is drawn below its parent, or else below its owner. */
void ns_list_write_table(const struct ns_list *ns_list, bool tree, FILE *out);
void ns_list_write_json(const struct ns_list *ns_list, FILE *out);
