# shellcheck shell=sh
rtprobe scale --runtime builtin --runs 1 --warmup 0 --containers 2 --parallel 2 --json >scale.json
assert_json scale.json \
    '.skipped == [] and .errors == []' \
    '[series("scale.start.latency", "scale.destroy.latency").samples | length] == [2, 2]' \
    'series("scale.start.rate").median <= 2.001e9 / series("scale.start.latency").max' \
    'series("scale.memory").median | between(32 * 1024; 8 * 1024 * 1024)'
