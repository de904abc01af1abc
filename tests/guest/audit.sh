# shellcheck shell=sh
# On cgroup v2: limits are read, a container's own cgroup mount is fine, and the host's /proc is not.
directory=$(mktemp -d)
mkdir -p "$directory/rootfs/bin"
cp /bin/busybox "$directory/rootfs/bin"
cat >"$directory/config.json" <<'END'
{"ociVersion": "1.0.2", "root": {"path": "rootfs"},
 "process": {"args": ["/bin/busybox", "sleep", "600"], "cwd": "/", "user": {"uid": 0, "gid": 0},
             "capabilities": {"bounding": ["CAP_MKNOD"]}},
 "mounts": [{"destination": "/proc", "type": "proc", "source": "proc"},
            {"destination": "/dev", "type": "tmpfs", "source": "tmpfs"},
            {"destination": "/sys/fs/cgroup", "type": "cgroup", "source": "cgroup", "options": ["ro"]},
            {"destination": "/data", "type": "bind", "source": "/proc", "options": ["bind", "ro"]}],
 "linux": {"cgroupsPath": "/audit-guest",
           "resources": {"pids": {"limit": 50}, "devices": [{"allow": false, "access": "rwm"}]},
           "namespaces": [{"type": "pid"}, {"type": "mount"}, {"type": "network"}]}}
END
echo 'allow: {rule: mount.sensitive, container: guest, subject: /proc, reason: test}' >"$directory/policy"
for runtime in runc crun; do
    "$runtime" run --detach --bundle "$directory" guest </dev/null >"$directory/log" 2>&1
    rtprobe audit guest | grep "violation  mount.sensitive: the host's /proc"
    rtprobe audit --policy "$directory/policy" guest >"$directory/found"
    grep limit.memory "$directory/found"
    if grep limit.pids "$directory/found"; then exit 1; fi
    "$runtime" delete --force guest
done

# With no device rules, runc still loads a filter; crun loads none, which leaves every disk open.
sed -i -e 's/, "devices": [^]]*]//' "$directory/config.json"
for runtime in runc crun; do
    "$runtime" run --detach --bundle "$directory" guest </dev/null >"$directory/log" 2>&1
    code=0
    rtprobe audit --policy "$directory/policy" guest >"$directory/$runtime" || code=$?
    cat "$directory/$runtime"
    "$runtime" delete --force guest
    if [ "$runtime" = runc ]; then [ "$code" = 0 ]; else [ "$code" = 1 ]; fi
done
grep "violation  device.block" "$directory/crun"
rm -r "$directory"
