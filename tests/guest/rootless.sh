# shellcheck shell=sh
# needs: setpriv
# An unprivileged user in a cgroup delegated as systemd would gets every metric.
delegated=/sys/fs/cgroup/delegated
echo '+cpu +cpuset +memory +pids' >/sys/fs/cgroup/cgroup.subtree_control
mkdir $delegated $delegated/session
chown -R 1000:1000 $delegated .
echo 'user:x:1000:1000::/tmp:/bin/sh' >>/etc/passwd
(
    echo 0 >$delegated/session/cgroup.procs
    export HOME="$PWD" RTPROBE_WORK_DIR="$PWD"
    exec /usr/bin/setpriv --reuid 1000 --regid 1000 --clear-groups \
        rtprobe lifecycle --runtime builtin --runtime runc --runtime crun \
        --runs 1 --warmup 0 --cpus 0 --timeout 120 --json
) >result.json
assert_json result.json \
    'any(.. | objects; .rootless == true)' \
    '.skipped == [] and .errors == []' \
    '[series("lifecycle.total.cpu") | select(.median > 0).target] | sort
        == ["builtin", "crun", "runc"]'
test -z "$(find . -name 'rtprobe-*')"
rmdir $delegated/session $delegated
