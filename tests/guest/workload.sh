# shellcheck shell=sh
# Each run's profile comes from cgroup v2 counters. The quota is low enough to throttle the loop.
rtprobe workload noploop --runtime crun --runs 1 --warmup 0 --containers 2 --nops 1e9 \
    --cpu-limit 0.1 --memory-limit 64M --json >workload.json
assert_json workload.json \
    '[.workload_runs[] | [.worker, .status]] == [[1, "ok"], [2, "ok"]]' \
    'series("workload.noploop.fairness").median | between(0.5; 1)' \
    'all(.workload_runs[].profile; .cpu_ns > 0 and .throttles > 0 and .throttled_ns > 0)' \
    'all(.workload_runs[].profile; .memory_peak_bytes | between(64 * 1024; 64 * 1024 * 1024))' \
    'all(.workload_runs[].profile; .oom_kills == 0)'
