# shellcheck shell=sh
# The guest has no Kubernetes, and the command must say what is missing.
echo 'suites: [lifecycle]' >plan.yaml
assert_exit 3 rtprobe cluster plan.yaml --image localhost/rtprobe:dev --dry-run 2>errors.txt
grep 'kubectl is not on PATH' errors.txt
