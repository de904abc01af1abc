#include "host/net/nat.h"

#include "common/alloc.h"
#include "util/program.h"

int nat_check_tool(struct error *err)
{
    AUTO_FREE char *path = NULL;

    return program_require("nft", "nftables", &path, err);
}

static int apply(const struct netns *netns, const char *script, struct error *err)
{
    const struct program nft = {(const char *const[]){"nft", "-f", "-", NULL}, .input = script,
                                .namespace_fds = &netns->fd, .namespace_count = 1};

    return nat_check_tool(err) < 0 ? error_code(err) : program_run(&nft, NULL, err);
}

static char *port_forward_chain(const struct nat *nat)
{
    if (nat->port_count == 0)
        return xstrdup("");
    return xasprintf("chain prerouting {\n"
                     "type nat hook prerouting priority -100\n"
                     "iifname != \"%s\" ip daddr %s meta l4proto { tcp, udp } "
                     "th dport %u-%u dnat to %s\n"
                     "}\n",
                     nat->inner_link, address_format(nat->outer_address).text, nat->first_port,
                     nat->first_port + nat->port_count - 1,
                     address_format(nat->inner_address).text);
}

int nat_add(const struct netns *netns, const struct nat *nat, struct error *err)
{
    AUTO_FREE char *port_forward = port_forward_chain(nat);
    AUTO_FREE char *script = xasprintf("table ip %s {\n"
                                       "chain postrouting {\n"
                                       "type nat hook postrouting priority 100\n"
                                       "ip saddr %s oifname != \"%s\" masquerade\n"
                                       "}\n%s}\n",
                                       nat->table, address_format(nat->inner_address).text,
                                       nat->inner_link, port_forward);

    if (apply(netns, script, err) < 0)
        return error_wrap(err, "cannot add NAT rules, which need the kernel modules nf_tables, "
                               "nft_chain_nat, nft_nat and nft_masq");
    return 0;
}

int nat_delete(const struct netns *netns, const char *table, struct error *err)
{
    /* Deleting a missing table fails, so add it first. nft applies both lines atomically. */
    AUTO_FREE char *script = xasprintf("add table ip %s\ndelete table ip %s\n", table, table);

    return apply(netns, script, err) < 0 ? error_wrap(err, "cannot delete the table %s", table) : 0;
}
