# shellcheck shell=sh
# A container of the built-in runtime gets the same cgroup, mounts and device rules as one of crun.
rtprobe lifecycle --runtime builtin --runs 1 --warmup 0 --gap 0 >/dev/null

# shellcheck disable=SC2016 # expanded in the container
report='cat /proc/self/cgroup; cat /sys/fs/cgroup/pids.max; grep -E "^(Cap|Seccomp)" /proc/self/status
    cut -d" " -f5 /proc/self/mountinfo
    mknod /dev/again c 1 5 && head -c1 /dev/again >/dev/again && echo allowed
    mknod /dev/log c 1 11 && mknod /dev/disk b 1 5 && echo made
    for node in log disk; do (: </dev/$node) 2>&1; done; true'
rtprobe shell --runtime builtin -- sh -c "$report" >ours
rtprobe shell --runtime crun -- sh -c "$report" >theirs
diff ours theirs
grep -q allowed ours
test "$(grep -c 'not permitted' ours)" = 2

# rtmini on its own: limits below a parent with no controller enabled, and a rule against reading.
rtmini=$(dirname "$(command -v rtprobe)")/../libexec/rtprobe/rtmini
cgroup=/sys/fs/cgroup/rtmini-test/c
mkdir -p rootfs/bin
cp /bin/busybox rootfs/bin/sh
cat >config.json <<'END'
{"ociVersion": "1.0.2", "root": {"path": "rootfs"},
 "process": {"args": ["sh", "-c", "sleep 600 & sleep 600"], "cwd": "/"},
 "mounts": [{"destination": "/proc", "type": "proc"}],
 "linux": {"namespaces": [{"type": "mount"}], "cgroupsPath": "/rtmini-test/c", "resources": {
   "memory": {"limit": 67108864}, "pids": {"limit": 20}, "devices": [
     {"allow": true}, {"allow": false, "type": "c", "major": 1, "minor": 11, "access": "r"}]}}}
END
mknod rootfs/log c 1 11
"$rtmini" create c
"$rtmini" start c
test "$(cat $cgroup/memory.max $cgroup/pids.max | xargs)" = "67108864 20"
echo '{"cpu": {"quota": 50000, "period": 200000}}' >limits.json
"$rtmini" update --resources limits.json c
test "$(cat $cgroup/cpu.max)" = "50000 200000"
echo '{"args": ["sh", "-c", "true >/log && ! true </log && ! true <>/log"], "cwd": "/"}' >probe.json
"$rtmini" exec --process probe.json c
"$rtmini" pause c
grep -q 'frozen 1' $cgroup/cgroup.events
"$rtmini" delete --force c
rmdir /sys/fs/cgroup/rtmini-test
