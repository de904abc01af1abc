# shellcheck shell=sh
# Run a plan, then compare and merge what it saved.
cat >plan.yaml <<PLAN
runtimes: [builtin]
runs: 6
warmup: 0
filters: lifecycle.total
suites:
  - lifecycle: {gap: [0, 1ms]}
PLAN
rtprobe run plan.yaml --dry-run --json >outline.json
assert_json outline.json '[.cells[] | [.suite, .runs]] == [["lifecycle", 6], ["lifecycle", 6]]'
rtprobe run plan.yaml --output out
rtprobe compare out out --json >compare.json
assert_json compare.json '[.comparisons[].ratio] == [1, 1]' '.regressions == 0'
rtprobe merge out --json >merged.json
assert_json merged.json \
    '[series("lifecycle.total").samples | length] == [6, 6]' \
    'any(.series[]; .params.gap == "1ms")'
