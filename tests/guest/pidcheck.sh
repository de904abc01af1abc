# shellcheck shell=sh
# needs: setpriv
# A container is clean until a host process is moved into its cgroup.
directory=$(mktemp -d)
mkdir -p "$directory/rootfs/bin"
cp /bin/busybox "$directory/rootfs/bin"
cat >"$directory/config.json" <<'END'
{"ociVersion": "1.0.2", "root": {"path": "rootfs"},
 "process": {"args": ["/bin/busybox", "sleep", "600"], "cwd": "/", "user": {"uid": 0, "gid": 0}},
 "mounts": [{"destination": "/proc", "type": "proc", "source": "proc"},
            {"destination": "/dev", "type": "tmpfs", "source": "tmpfs"}],
 "linux": {"cgroupsPath": "/pidcheck-guest",
           "namespaces": [{"type": "pid"}, {"type": "mount"}, {"type": "network"}]}}
END
findings='[.containers[].findings[] | [.rule, .pids]]'
for runtime in runc crun; do
    "$runtime" run --detach --bundle "$directory" guest </dev/null >log 2>&1
    init=$("$runtime" state guest | jq .pid)
    rtprobe pidcheck guest --json >found.json
    assert_json found.json "[.containers[] | [.id, .pid, .verdict]] == [[\"guest\", $init, \"clean\"]]"
    rtprobe ns --type pid --json >ns.json
    assert_json ns.json \
        "[.namespaces[] | select(.containers[].id == \"guest\") | [.pid, .nprocs]] == [[$init, 1]]"
    sleep 600 &
    echo $! >/sys/fs/cgroup/pidcheck-guest/cgroup.procs
    assert_exit 1 rtprobe pidcheck guest --json >found.json
    assert_json found.json "$findings | any(. == [\"pid.outside\", [$!]])"
    kill $!
    wait $! || true
    "$runtime" delete --force guest
done

# A rootless container in a cgroup delegated as systemd would. Its init is then moved out of it.
user=/sys/fs/cgroup/pidcheck-user
mkdir $user $user/session
map='[{"containerID": 0, "hostID": 1000, "size": 1}]'
sed -i -e "s|/pidcheck-guest\",|/pidcheck-user/guest\", \"uidMappings\": $map, \"gidMappings\": $map,|" \
    -e 's|{"type": "pid"}|&, {"type": "user"}|' "$directory/config.json"
chown -R 1000:1000 $user "$directory"
export XDG_RUNTIME_DIR="$directory"
as_user() (
    echo 0 >$user/session/cgroup.procs
    exec /usr/bin/setpriv --reuid 1000 --regid 1000 --clear-groups "$@"
)
as_user crun run --detach --pid-file "$directory/pid" --bundle "$directory" guest </dev/null
as_user rtprobe pidcheck guest --json >found.json
assert_json found.json '[.containers[].verdict] == ["clean"]'
cat "$directory/pid" >$user/session/cgroup.procs
assert_exit 1 as_user rtprobe pidcheck guest --json >found.json
assert_json found.json "$findings | any(. == [\"pid.intruder\", [$(cat "$directory/pid")]])"
cat "$directory/pid" >$user/guest/cgroup.procs
as_user crun delete --force guest
rmdir $user/session $user
rm -r "$directory"
