# shellcheck shell=sh
# run, and then compare and merge on what it saved.
directory=$(mktemp -d)
cat >"$directory/plan.yaml" <<PLAN
runtimes: [builtin]
runs: 6
warmup: 0
filters: lifecycle.total
suites:
  - lifecycle: {gap: [0, 1ms]}
PLAN
rtprobe run "$directory/plan.yaml" --dry-run | grep '2 cells'
rtprobe run "$directory/plan.yaml" --output "$directory/out"
rtprobe compare "$directory/out" "$directory/out" | grep '1.00x'
rtprobe merge "$directory/out" --json | grep -q '"gap":"1ms"'
rm -r "$directory"
