# shellcheck shell=sh
# The CSV file has the same median as the JSON, and the page can be made from the saved result.
rtprobe lifecycle --runtime crun --runs 1 --warmup 0 --output result
median=$(jq '.series[] | select(.metric == "lifecycle.total").median' result/result.json)
column=$(head -n 1 result/summary.csv | tr , '\n' | grep -nx median | cut -d: -f1)
test "$(grep '^lifecycle.total,crun,' result/summary.csv | cut -d, -f"$column")" = "$median"
rtprobe report result --output page
grep -q 'lifecycle.total' page/index.html
