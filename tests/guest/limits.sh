# shellcheck shell=sh
rtprobe limits --runtime crun --runs 1 --window 100ms --cpu-quota 5ms --memory-limit 16M \
    --pids-limit 8 >limits.txt
test "$(grep -c ' crun  *enforced ' limits.txt)" = 4
