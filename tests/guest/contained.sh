# shellcheck shell=sh disable=SC2016
# needs: flock rm setpriv unshare
# What a faulty test or runtime could do at worst. Under scripts/contained it must stay inside.
top=/sys/fs/cgroup
[ -e $top/cgroup.controllers ] && pids=$top freezer=$top || pids=$top/pids freezer=$top/freezer
mkdir "$pids/bystander"
sleep 900 &
first=$!
sleep 900 &
second=$!
echo $second >"$pids/bystander/cgroup.procs"

nothing_is_left() {
    [ -z "$(find $top /var/tmp -maxdepth 2 -name 'rtprobe-*')" ]
}
await() {
    for _ in $(seq 600); do "$@" && return; sleep 0.2; done
    false
}

# Replacing device nodes, and killing by cgroup with the root for a path.
assert_exit 137 contained sh -c 'hostname changed; chown 7 /dev/null
    touch /dev/new; rm /dev/null; mv /dev/new /dev/zero; rm /dev/new
    for file in $(find /sys/fs/cgroup -name cgroup.procs); do
        kill -KILL $(grep -vx -e 0 -e $$ "$file") 2>/dev/null
    done
    kill -KILL -1; echo 1 >/sys/fs/cgroup/cgroup.kill; kill -KILL $$'
test -c /dev/null -a -c /dev/zero -a -O /dev/null -a "$(hostname)" != changed

# A frozen process is left behind by a command that exits, and then by one whose whole process
# group is killed. The run after that cleans up.
freeze='cd $0; mkdir paused; sleep 900 & echo $! >paused/cgroup.procs; cd paused
    if [ -e freezer.state ]; then echo FROZEN >freezer.state; else echo 1 >cgroup.freeze; fi
    touch /var/tmp/litter $1/frozen; sleep $2'
contained sh -c "$freeze" "$freezer" "$PWD" 0
nothing_is_left
test ! -e /var/tmp/litter
rm frozen
setsid contained sh -c "$freeze" "$freezer" "$PWD" 900 &
await test -e frozen
kill -KILL -$!
if nothing_is_left; then false; fi

# Memory, PIDs and disk.
assert_exit 137 env RTPROBE_CONTAINED_BYTES=50000000 contained dd if=/dev/zero of=/dev/null bs=500M
nothing_is_left
RTPROBE_CONTAINED_PIDS=30 contained sh -c 'sh -c "while :; do sleep 900 & echo >>forks; done"; true'
test "$(wc -l <forks)" -lt 30
mount -t tmpfs -o size=270M small /var/tmp
assert_exit 137 contained sh -c 'head -c 20000000 /dev/zero >/var/tmp/large; sleep 900'
await nothing_is_left
await umount /var/tmp

# Tracing is cut short.
printf '#!/bin/sh\ncase "$*" in *" start "*) touch %s/stuck; sleep 900 ;; esac\nexec crun "$@"\n' \
    "$PWD" >stuck-crun
chmod +x stuck-crun
mount -t tracefs tracefs /sys/kernel/tracing
contained rtprobe explain --runtime ./stuck-crun --timeout 900 &
await test -e stuck
test -n "$(ls /sys/kernel/tracing/instances)"
kill -KILL $!
await nothing_is_left
test -z "$(ls /sys/kernel/tracing/instances)"
umount /sys/kernel/tracing

# rtprobe itself works inside, and so does a limit that it sets.
contained rtprobe limits --tests memory,pids --memory-limit 16M --pids-limit 8 --runtime crun \
    --runs 1 --json >limits.json
assert_json limits.json '[.limits[].verdict] == ["enforced", "enforced"]'

kill $first $second
wait $first || test $? = 143
wait $second || test $? = 143
rmdir "$pids/bystander"
