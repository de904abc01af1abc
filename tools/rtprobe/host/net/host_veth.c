#include "host/net/host_veth.h"

#include <glob.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#include "common/file.h"
#include "host/net/link.h"
#include "host/net/nat.h"
#include "host/net/route.h"
#include "util/text.h"

#define NAME_PREFIX "rtp"

/*
 * Opens the network namespace that a journal entry names, since `rtprobe clean` may run in another
 * one. Leaves `netns` closed if that namespace is gone. A new namespace may have reused the inode
 * number; that is harmless, because our link and table names are random.
 */
static int find_netns(json_object *entry, struct netns *netns, struct error *err)
{
    ino_t inode = json_get_int(entry, "netns");
    glob_t paths;
    int r = 0;

    glob(NETNS_OURS, 0, NULL, &paths);
    glob("/run/netns/*", GLOB_APPEND, NULL, &paths);
    glob("/proc/[0-9]*/ns/net", GLOB_APPEND, NULL, &paths);
    for (size_t i = 0; i < paths.gl_pathc && !netns->netlink; i++) {
        struct stat status;

        if (stat(paths.gl_pathv[i], &status) == 0 && status.st_ino == inode)
            r = netns_open(netns, paths.gl_pathv[i], err);
    }
    globfree(&paths);
    return r;
}

static int undo(json_object *entry,
                int (*delete)(const struct netns *netns, const char *name, struct error *err),
                struct error *err)
{
    const char *name = json_get_text(entry, "name");
    AUTO_NETNS struct netns netns = {0};

    if (!name || !text_starts_with(name, NAME_PREFIX) || strlen(name) > 32 ||
        name[strspn(name, "abcdefghijklmnopqrstuvwxyz0123456789-")])
        return error_set(err, EINVAL, "the journal names a link or table that is not ours");
    if (find_netns(entry, &netns, err) < 0)
        return error_code(err);
    return netns.netlink ? delete (&netns, name, err) : 0;
}

static int undo_link(json_object *entry, struct error *err)
{
    return undo(entry, link_delete, err);
}

static int undo_table(json_object *entry, struct error *err)
{
    return undo(entry, nat_delete, err);
}

const struct journal_kind link_journal_kind = {"link", undo_link};
const struct journal_kind nft_table_journal_kind = {"nft_table", undo_table};

static int add_to_journal(struct workspace *workspace, const struct journal_kind *kind,
                          const struct netns *machine, const char *name, struct error *err)
{
    struct stat status;

    if (fstat(machine->fd, &status) < 0)
        return error_errno(err, "cannot identify our network namespace");

    json_object *entry = json_object_new_object();
    json_set_text(entry, "name", name);
    json_set_int(entry, "netns", (int64_t)status.st_ino);
    return journal_add(&workspace->journal, kind, entry, err);
}

static int choose_addresses(struct host_veth *host_veth, const struct netns *machine,
                            const char *digits, struct error *err)
{
    struct subnets used = {0};
    struct subnet subnet;
    int r = subnets_in_use(machine, &used, err);

    /* The search starts at a random subnet, so that two simultaneous shells do not collide. */
    if (r == 0)
        r = subnet_choose(used.items, used.count, strtoull(digits, NULL, 16), &subnet, err);
    free(used.items);
    if (r == 0) {
        host_veth->host_address = subnet.address + 1;
        host_veth->address = subnet.address + 2;
    }
    return r;
}

int host_veth_open(struct host_veth *host_veth, struct workspace *workspace, bool masquerade,
                   struct error *err)
{
    const char *digits = strrchr(workspace->name, '-') + 1;
    AUTO_NETNS struct netns machine = {0};
    const struct link outer = {&machine, host_veth->link}, inner = {&host_veth->netns, "eth0"};

    snprintf(host_veth->link, sizeof(host_veth->link), NAME_PREFIX "%s", digits);
    if ((masquerade && nat_check_tool(err) < 0) || netns_open(&machine, NETNS_OURS, err) < 0 ||
        choose_addresses(host_veth, &machine, digits, err) < 0 ||
        netns_create(&host_veth->netns, err) < 0 ||
        add_to_journal(workspace, &link_journal_kind, &machine, host_veth->link, err) < 0 ||
        link_add_veth(&outer, &inner, err) < 0 ||
        address_add(&machine, outer.name, host_veth->host_address, 30, err) < 0 ||
        address_add(inner.netns, inner.name, host_veth->address, 30, err) < 0 ||
        route_add_default(inner.netns, host_veth->host_address, err) < 0)
        return error_code(err);
    if (!masquerade)
        return 0;
    if (add_to_journal(workspace, &nft_table_journal_kind, &machine, workspace->name, err) < 0)
        return error_code(err);
    return nat_add(&machine, &(struct nat){workspace->name, host_veth->link, host_veth->address},
                   err);
}

bool host_veth_is_forwarded(const struct host_veth *host_veth)
{
    AUTO_FREE char *path = xasprintf("/proc/sys/net/ipv4/conf/%s/forwarding", host_veth->link);
    AUTO_FREE char *text = NULL;
    struct error err;

    return file_read(path, 16, &text, NULL, &err) == 0 && text[0] != '0';
}
