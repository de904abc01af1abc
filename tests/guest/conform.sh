# shellcheck shell=sh
# conform reads each limit from cgroup v2, at the start and after an update.
rtprobe conform --runtime runc --runtime builtin --timeout 120 --json --setting \
    'linux.cgroupsPath,*.devices,*.memory.*,*.cpu.[qps]*,*.pids.*,*.unified,*.ro.cgroup' \
    >conform.json
assert_json conform.json \
    '[.checks[] | select(.target == "runc") | .verdict] | unique == ["honoured"]' \
    '[.checks[] | select(.setting == "linux.resources.memory.swap" and .target == "builtin") | .got]
        == [402653184, 301989888]' \
    '[.checks[] | select(.setting == "linux.resources.unified") | .verdict] | last == "refused"' \
    '[.skipped[].reason] | any(. == "cgroup v2 has no such setting")'
