# shellcheck shell=sh
rtprobe lifecycle --runtime builtin --runtime runc --runtime crun --runtime host \
    --runs 1 --warmup 0 --gap 0 --cpus 0 --timeout 120 --json >result.json
assert_json result.json '.hosts[].cgroup == "v2"' '.errors == []'
for target in builtin runc crun; do
    # {"lifecycle.total": its median, ...}
    jq "[.series[] | select(.target == \"$target\") | {(.metric): .median}] | add" \
        result.json >medians.json
    assert_json medians.json \
        'all(.["lifecycle." + ("exec", "pause", "resume", "force_delete", "run")]; . > 0)' \
        '.["lifecycle.total"] >= ([.["lifecycle." + ("create", "start", "kill", "delete")]] | add)' \
        '.["lifecycle.total.cpu"] / .["lifecycle.total"] | between(0.01; 2)' \
        '.["lifecycle.total.memory"] | between(64 * 1024; 256 * 1024 * 1024)'
done

# A runtime that chooses its own cgroup, as it does under systemd.
cat >moving <<'SCRIPT'
#!/bin/sh
for id; do [ "$previous" = --bundle ] && config=$id/config.json; previous=$id; done
[ -z "$config" ] || sed -i "s|\"cgroupsPath\":\"[^\"]*|\"cgroupsPath\":\"/runc-$id.scope|" "$config"
exec runc "$@"
SCRIPT
chmod +x moving
rtprobe lifecycle --runtime ./moving --runs 1 --warmup 0 --gap 0 --timeout 120 \
    --filter 'lifecycle.total*' --json >moved.json
assert_json moved.json '.errors == []' \
    'any(.series[]; .metric == "lifecycle.total.cpu" and .median > 0)' \
    'any(.skipped[]; .metric == "lifecycle.total.memory" and (.reason | test("two cgroups")))'
[ -z "$(find /sys/fs/cgroup -name 'runc-*.scope')" ]

# rtprobe's own cgroup is frozen in the middle of a call.
mkdir /sys/fs/cgroup/frozen
cat >freezing <<'SCRIPT'
#!/bin/sh
case "$*" in *" create "*) if mkdir /tmp/frozen-once 2>/dev/null; then
    echo $PPID >/sys/fs/cgroup/frozen/cgroup.procs
    sleep 0.5
    echo 1 >/sys/fs/cgroup/frozen/cgroup.freeze
    sleep 2
    echo 0 >/sys/fs/cgroup/frozen/cgroup.freeze
fi ;; esac
exec crun "$@"
SCRIPT
chmod +x freezing
rtprobe lifecycle --runtime ./freezing --runs 1 --warmup 0 --filter lifecycle.total --json >frozen.json
rmdir /sys/fs/cgroup/frozen
assert_json frozen.json 'any(.warnings[]; .code == "suspended")'
