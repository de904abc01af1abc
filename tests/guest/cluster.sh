# shellcheck shell=sh
# The guest has no Kubernetes, and the command must say what it lacks.
directory=$(mktemp -d)
echo 'suites: [lifecycle]' >"$directory/plan.yaml"
code=0
rtprobe cluster "$directory/plan.yaml" --image localhost/rtprobe:dev --dry-run 2>"$directory/said" || code=$?
[ "$code" = 3 ]
grep -q 'kubectl is not on PATH' "$directory/said"
rm -r "$directory"
