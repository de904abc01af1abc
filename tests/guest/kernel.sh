# shellcheck shell=sh
# Nothing is skipped, and cgroup v2 adds CLONE_INTO_CGROUP to the ways of joining a cgroup.
rtprobe kernel --runs 1 --warmup 0 --gap 10ms --json >kernel.json
assert_json kernel.json \
    '.skipped == [] and .errors == []' \
    'all(.series[]; .failures == 0 and (.samples | length) == 1)' \
    'all(series("kernel.cgroup.join"); .median > 0)' \
    '[series("kernel.cgroup.join").params.how] | unique == ["clone_into", "other", "self"]'
