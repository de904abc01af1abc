# shellcheck shell=sh
rtprobe doctor --runtime builtin --timeout 120 --json >doctor.json
assert_json doctor.json \
    '.checks[] | select(.subject == "cgroups") | .status == "ok" and (.detail | startswith("v2"))' \
    '.checks[] | select(.subject == "accounting") | .status == "ok"' \
    '.checks[] | select(.subject == "builtin") | .status == "ok"'

crun_version=$(crun --version | sed -n 's/^crun version //p')
rtprobe version --json >version.json
assert_json version.json ".targets[] | select(.label == \"crun\") | .version == \"$crun_version\""

rtprobe list --json >list.json
assert_json list.json \
    '.suites[].metrics[] | select(.name == "lifecycle.total") | [.unit, .better] == ["ns", "lower"]'
