# shellcheck shell=sh
# Each limit is enforced, and the container gets close to what the limit allows. The lower bounds
# on CPU shares are loose because the emulator competes with whatever else its host runs.
rtprobe limits --runtime crun --runs 1 --window 500ms --cpu-quota 2ms --memory-limit 16M \
    --pids-limit 8 --json >limits.json
assert_json limits.json \
    '[.limits[] | {(.limit): .verdict}] | add
        == {cpu: "enforced", update: "enforced", memory: "enforced", pids: "enforced"}' \
    'series("limits.cpu.share").median | between(0.02; 0.4)' \
    'series("limits.update.before").median | between(0.05; 0.8)' \
    'series("limits.memory.reached").median | between(8 * 1024 * 1024; 16 * 1024 * 1024)' \
    'series("limits.pids.reached").median | between(6; 8)'

# Under smaller limits from above, the same tests prove nothing.
mkdir /sys/fs/cgroup/job
echo 32M >/sys/fs/cgroup/job/memory.max
echo 40 >/sys/fs/cgroup/job/pids.max
echo 50000 100000 >/sys/fs/cgroup/job/cpu.max
assert_exit 3 env RTPROBE_CGROUP_PARENT=/job rtprobe limits --runtime crun --runs 1 \
    --cpu-quota 8ms --json >above.json
rmdir /sys/fs/cgroup/job
assert_json above.json '.series == []' \
    '[.limits[] | select(.verdict == "unknown" and (.detail | test("on cgroup /job ")))] | length == 4'
