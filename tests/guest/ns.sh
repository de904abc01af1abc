# shellcheck shell=sh
# The initial network namespace is listed, with the initial user namespace as its owner.
net=$(readlink /proc/self/ns/net | tr -cd 0-9)
user=$(readlink /proc/self/ns/user | tr -cd 0-9)
rtprobe ns --tree | grep "$net"
rtprobe ns --json --type net >ns.json
assert_json ns.json \
    '.complete and all(.namespaces[]; .type == "net")' \
    ".namespaces[] | select(.ns == $net) | [.owner, .pid, .containers] == [$user, 1, []]"
