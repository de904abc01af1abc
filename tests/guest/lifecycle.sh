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
