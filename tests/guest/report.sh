# shellcheck shell=sh
directory=$(mktemp -d)
rtprobe lifecycle --runtime crun --runs 1 --warmup 0 --output "$directory/result"
grep -q '^lifecycle.total,crun,' "$directory/result/summary.csv"
rtprobe report "$directory/result" --output "$directory/page"
grep -q 'lifecycle.total' "$directory/page/index.html"
rm -r "$directory"
