# shellcheck shell=sh
# audit reads cgroup v2 limits, accepts the container's own cgroup mount, and flags the host's /proc.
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
 "linux": {"cgroupsPath": "/audit-guest", "readonlyPaths": ["/proc/sys"],
           "resources": {"pids": {"limit": 50}, "devices": [{"allow": false, "access": "rwm"}]},
           "namespaces": [{"type": "pid"}, {"type": "mount"}, {"type": "network"}]}}
END
echo 'allow: {rule: mount.sensitive, container: guest, subject: /proc, reason: test}' >"$directory/policy"
violations='[.containers[].findings[] | select(.severity == "violation") | [.rule, .subject]]'
for runtime in runc crun; do
    "$runtime" run --detach --bundle "$directory" guest </dev/null >"$directory/log" 2>&1
    assert_exit 1 rtprobe audit guest --json >found.json
    assert_json found.json \
        "$violations"' == [["mount.sensitive", "/proc"]]' \
        '[.containers[].findings[].rule | select(startswith("limit."))] | sort
            == ["limit.cpu", "limit.memory"]'
    rtprobe audit --policy "$directory/policy" guest
    "$runtime" delete --force guest
done

# With no device rules, runc still loads a filter; crun loads none, which leaves every disk open.
sed -i -e 's/, "devices": [^]]*]//' "$directory/config.json"
for runtime in runc crun; do
    "$runtime" run --detach --bundle "$directory" guest </dev/null >"$directory/log" 2>&1
    if [ "$runtime" = runc ]; then wanted=0; else wanted=1; fi
    assert_exit $wanted rtprobe audit --policy "$directory/policy" guest --json >"$runtime.json"
    "$runtime" delete --force guest
done
assert_json runc.json "$violations"' | map(first) == ["mount.sensitive"]'
assert_json crun.json "$violations"' | map(first) | sort == ["device.block", "mount.sensitive"]'
rm -r "$directory"
