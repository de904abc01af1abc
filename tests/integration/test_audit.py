"""Each audit rule on real containers. Host files that a test exposes are never changed."""

import json
import os
import resource
import shutil
import socket
import stat
import subprocess
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import pytest

from auditing import Edit, audit, bind, broken, of_rule, start
from engines import Containerd, Docker, Podman
from harness import RTPROBE, SOURCE, Json, Probe, require, wait_for
from staging import Stage, find_process, marked_sleep

GRAVE = ["SYS_ADMIN", "SYS_MODULE", "SYS_RAWIO", "DAC_READ_SEARCH"]
RISKY = """SYS_PTRACE SYS_BOOT SYS_TIME NET_ADMIN BPF PERFMON SYSLOG MAC_ADMIN MAC_OVERRIDE
    AUDIT_CONTROL""".split()
LOOP = {"type": "b", "major": 7, "minor": 250}


def process(**changes: object) -> Edit:
    return lambda config: config["process"].update(changes)


def linux(**changes: object) -> Edit:
    return lambda config: config["linux"].update(changes)


def mount(kind: str, destination: str, *options: str) -> Edit:
    return lambda config: config["mounts"].append(
        {"source": kind, "type": kind, "destination": destination, "options": options})


def without(kind: str) -> Edit:
    return lambda config: config["linux"]["namespaces"].remove({"type": kind})


def unlimited(resource: str) -> Edit:
    return lambda config: config["linux"]["resources"].pop(resource)


def mask_firmware(config: Json) -> None:
    config["linux"]["maskedPaths"].append("/sys/firmware")


def user_namespace(config: Json) -> None:
    mapping = [{"containerID": 0, "hostID": 100000, "size": 65536}]
    config["linux"] |= {"uidMappings": mapping, "gidMappings": mapping}
    config["linux"]["namespaces"].append({"type": "user"})
    config["process"]["user"] = {"uid": 0, "gid": 0}


@pytest.mark.parametrize("runtime", ["runc", "crun", "youki"])
def test_hardened_container_breaks_no_rule(probe: Probe, stage: Stage, runtime: str) -> None:
    require(runtime)
    found = audit(probe, start(stage, runtime=runtime))
    assert (found["verdict"], broken(found)) == ("clean", set())
    assert "/bin/nsenter" in of_rule(found, "process.present")[0]["message"]
    assert "nsenter" in of_rule(found, "process.host")[0]["message"]


LOOSENED: dict[str, list[Edit]] = {
    "user.root": [process(user={"uid": 0, "gid": 0})],
    "user.new-privileges": [process(noNewPrivileges=False)],
    "seccomp.weak": [
        lambda config: config["linux"]["seccomp"]["syscalls"][0]["names"].remove("bpf")],
    "mount.shared": [linux(rootfsPropagation="shared"), mount("tmpfs", "/data", "shared")],
    "mount.proc-sys": [lambda config: config["linux"]["readonlyPaths"].remove("/proc/sys")],
    "mount.sysfs": [mount("sysfs", "/sys"), mask_firmware],
    "mount.unmasked": [linux(maskedPaths=[])],
    "namespace.network": [without("network"), mount("sysfs", "/sys", "ro"), mask_firmware],
    "namespace.ipc": [without("ipc")],
    "namespace.uts": [without("uts")],
    "limit.memory": [unlimited("memory")],
    "limit.cpu": [unlimited("cpu")],
    "limit.pids": [unlimited("pids")],
}


@pytest.mark.parametrize("rule", LOOSENED)
def test_one_loosening_gives_one_warning(probe: Probe, stage: Stage, rule: str) -> None:
    container = start(stage, *LOOSENED[rule])
    found = audit(probe, container)
    assert broken(found) == {rule}
    assert of_rule(found, rule)[0]["why"] and of_rule(found, rule)[0]["fix"]
    assert audit(probe, container, "--fail-on", "warning", code=1)["verdict"] == "violation"


def test_no_seccomp_profile(probe: Probe, stage: Stage) -> None:
    inherited = "Seccomp:\t2" in Path("/proc/self/status").read_text()
    found = audit(probe, start(stage, lambda config: config["linux"].pop("seccomp")))
    assert broken(found) == {"seccomp.weak" if inherited else "seccomp.off"}


def test_writable_cgroups(probe: Probe, stage: Stage) -> None:
    found = audit(probe, start(stage, mount("cgroup", "/sys/fs/cgroup", "rw")), code=None)
    assert "mount.cgroup" in broken(found)
    assert not broken(audit(probe, start(stage, mount("cgroup", "/sys/fs/cgroup", "ro"))))


def test_capabilities_in_any_set(probe: Probe, stage: Stage) -> None:
    bounding = process(capabilities={"bounding": [f"CAP_{name}" for name in GRAVE + RISKY]})
    found = audit(probe, start(stage, bounding), code=1)
    assert broken(found) == {f"capability.{name.lower()}" for name in GRAVE + RISKY}
    assert {finding["rule"] for finding in found["findings"] if finding["severity"] == "violation"
            } == {f"capability.{name.lower()}" for name in GRAVE}


def test_capabilities_in_a_user_namespace(probe: Probe, stage: Stage) -> None:
    found = audit(probe, start(stage, user_namespace, capabilities=GRAVE))
    assert not broken(found)
    assert of_rule(found, "capability.sys_admin")[0]["severity"] == "info"


def test_every_process_is_audited(probe: Probe, stage: Stage) -> None:
    container, sleep = start(stage), marked_sleep()
    container.call("exec", "--detach", "--cap", "CAP_SYS_ADMIN", container.id, *sleep)
    pid = find_process(*sleep)
    assert of_rule(audit(probe, container, code=1), "capability.sys_admin")[0]["pids"] == [pid]


def test_execs_raise_no_alarm(probe: Probe, stage: Stage) -> None:
    container = start(stage)
    stage.spawn("sh", "-c", 'while "$@"; do :; done', "sh", *container.runtime, "exec",
                container.id, "true")
    for _ in range(10):
        assert not broken(audit(probe, container))


@pytest.mark.parametrize("path",
                         ["/", "/etc", "/etc/passwd", "/proc", "/sys", "/dev", "/root", "/boot"])
def test_sensitive_mount_through_a_link(probe: Probe, stage: Stage, path: str) -> None:
    (stage.directory / "harmless").symlink_to(path)
    found = audit(probe, start(stage, bind(stage.directory / "harmless", "/mnt/my data")), code=1)
    first = of_rule(found, "mount.sensitive")[0]
    assert (first["subject"], first["destination"]) == (path, "/mnt/my data") and first["read_only"]


def test_overlay_of_a_sensitive_dir(probe: Probe, stage: Stage) -> None:
    (stage.directory / "empty").mkdir()
    overlay = mount("overlay", "/data", "ro", f"lowerdir={stage.directory}/empty:/etc")
    (finding,) = of_rule(audit(probe, start(stage, overlay), code=1), "mount.sensitive")
    assert finding["subject"] == "/etc"


def test_chroot_hides_no_mount(probe: Probe, stage: Stage) -> None:
    sleep = marked_sleep()
    container = start(stage, bind("rootfs", "/jail"), bind("/etc"),
                      process(user={"uid": 0, "gid": 0}),
                      args=["chroot", "/jail", *sleep], capabilities=["SYS_CHROOT"])
    assert "/data" not in Path(f"/proc/{find_process(*sleep)}/mountinfo").read_text()
    found = audit(probe, container, code=1)
    assert broken(found) == {"mount.sensitive", "user.root"}
    assert of_rule(found, "mount.sensitive")[0]["destination"] == "/data"


def test_host_network_allows_only_sysfs(probe: Probe, stage: Stage) -> None:
    below = Path("/sys/module")
    subprocess.run(["mount", "-t", "tmpfs", "private", below], check=True)
    stage.mounts.append(below)
    found = audit(probe, start(stage, without("network"), bind(below, str(below))), code=1)
    assert [each["subject"] for each in of_rule(found, "mount.sensitive")] == [str(below)]


def test_usual_mounts_pass(probe: Probe, stage: Stage) -> None:
    (stage.directory / "etc").mkdir()
    assert not broken(audit(probe, start(stage, bind(stage.directory / "etc", "/etc", "rw"),
                                         bind("/etc/hosts", "/hosts"), bind("/dev/null", "/null"))))


def test_policy_path_below_a_writable_mount(probe: Probe, stage: Stage) -> None:
    secrets = stage.directory / "srv" / "secrets"
    secrets.mkdir(parents=True)
    policy = stage.directory / "policy.yml"
    policy.write_text(f"paths: {secrets}\nprograms: [sleep]\n")
    container = start(stage, bind(secrets.parent, "/data", "rw"))
    assert not broken(audit(probe, container))
    found = audit(probe, container, "--policy", policy, code=1)
    assert broken(found) == {"mount.sensitive", "process.listed"}
    assert of_rule(found, "mount.sensitive")[0]["read_only"] is False


def test_kubelet_dirs(probe: Probe, stage: Stage) -> None:
    subprocess.run(["mount", "-t", "tmpfs", "private", "/var/lib"], check=True)
    stage.mounts.append(Path("/var/lib"))
    volume = Path("/var/lib/kubelet/pods/one/volumes/kubernetes.io~secret/token")
    volume.mkdir(parents=True)
    for source, pod, code in (volume, "one", 0), (volume, "two", 1), ("/var/lib", "one", 1):
        notes = {"io.kubernetes.cri.sandbox-uid": pod}
        audit(probe, start(stage, bind(source), lambda config: config.update(annotations=notes)),
              code=code)


def test_socket_of_a_stopped_engine(probe: Probe, stage: Stage) -> None:
    with socket.socket(socket.AF_UNIX) as stale:
        stale.bind(str(stage.directory / "docker.sock"))
    found = audit(probe, start(stage, bind(stage.directory / "docker.sock", "/tmp/x")), code=1)
    assert of_rule(found, "mount.sensitive")[0]["cis"] == "5.32"


def test_block_devices(probe: Probe, stage: Stage) -> None:
    node = stage.directory / "node"
    os.mknod(node, stat.S_IFBLK, os.makedev(7, 250))
    for subject, edits in {
        "/dev/a/b": [linux(devices=[LOOP | {"path": "/dev/a/b"}])],
        "/tmp/disk": [linux(devices=[LOOP | {"path": "/tmp/disk"}])],
        "/data": [bind(node)],
        "mknod": [process(capabilities={"bounding": ["CAP_MKNOD"]}),
                  lambda config: config["linux"]["resources"]["devices"].append(
                      LOOP | {"allow": True, "access": "r"})],
    }.items():
        found = audit(probe, start(stage, *edits), code=1)
        assert [finding["subject"] for finding in of_rule(found, "device.block")] == [subject]


def test_descriptors(probe: Probe, stage: Stage) -> None:
    container = start(stage)
    container.exec_sleep("sh", "-c", 'exec "$@" 5</tmp 6</proc', "sh")
    assert not broken(audit(probe, container))
    sleep = marked_sleep()
    stage.spawn("sh", "-c", 'exec "$@" 3<"$0"', stage.directory, *container.runtime, "exec",
                "--detach", "--preserve-fds=1", container.id, *sleep)
    pid = find_process(*sleep)
    (finding,) = of_rule(audit(probe, container, code=1), "descriptor.outside")
    assert (finding["pids"], finding["subject"]) == ([pid], str(stage.directory))


def test_programs(probe: Probe, stage: Stage) -> None:
    container = start(stage)
    container.exec_sleep("sh", "-c", '"$@"; true', "sh")
    found = audit(probe, container)
    assert not broken(found) and of_rule(found, "process.script")
    for name in "socat", "sshd", "docker":
        shutil.copy(container.rootfs / "bin/actor", container.rootfs / "bin" / name)
        (container.rootfs / "bin" / f"not-{name}").symlink_to(name)
        container.exec(f"not-{name}", "name", "\x1b[2J<&\uffff")
    container.exec("busybox", "nc", "-l", "-p", "4321")
    stage.spawn(*container.runtime, "exec", container.id, "sh", "-i")
    expected = {f"process.{name}" for name in ("socat", "sshd", "breakout", "netcat", "shell")}

    def text() -> str:
        return probe.run("audit", *stage.roots).stdout

    wait_for(lambda: broken(audit(probe, container)) == expected and text().count("[2J") == 3)
    assert "\x1b" not in text()
    ElementTree.fromstring(probe.run("audit", *stage.roots, "--junit", "-").stdout)


def test_image_files_resolve_inside_the_root(probe: Probe, stage: Stage) -> None:
    container = start(stage)
    os.mkfifo(container.rootfs / "bin/socat")
    (container.rootfs / "bin/bash").symlink_to(shutil.which("bash") or "")
    (container.rootfs / "sbin").symlink_to("../../../../../../usr/sbin")
    message = of_rule(audit(probe, container), "process.present")[0]["message"]
    assert not any(word in message for word in ("socat", "bash", "sbin"))


def test_what_cannot_be_seen_is_unknown(probe: Probe, stage: Stage) -> None:
    require("runsc")
    (run,) = json.loads(probe.run("audit", *stage.roots, "--sarif", "-", code=3).stdout)["runs"]
    (call,) = run["invocations"]
    assert not call["executionSuccessful"]
    assert "no running container" in call["toolExecutionNotifications"][0]["message"]["text"]
    probe.run("audit", *stage.roots, "--allow-empty")
    policy = stage.directory / "policy.yml"
    policy.write_text("allow: {rule: '*', container: '*', reason: all}")
    assert audit(probe, stage.run("runsc"), "--policy", policy, code=3)["verdict"] == "unknown"
    container = start(stage)
    for number in range(20001):
        Path(f"/proc/{container.pid}/root/dev/{number}").touch()
    assert broken(audit(probe, container, code=3)) == {"unknown.audit"}
    copy = shutil.copy(RTPROBE, stage.directory)
    done = subprocess.run([copy, "audit", str(container.pid)], user=65534, capture_output=True)
    assert done.returncode == 3 and b"unknown.permission" in done.stdout


def test_policy_and_reports(probe: Probe, stage: Stage) -> None:
    web = start(stage, bind("/etc"), bind("/boot", "/b"), name="web")
    start(stage, without("pid"), name="top")
    policy, sarif, junit = (stage.directory / name for name in ("policy", "sarif", "junit"))
    policy.write_bytes("\ufeffallow:\r\n"
                       "- {rule: mount.*, container: web, subject: /etc, reason: a<b}\r\n"
                       "- {rule: pid.host-*, container: top, reason: It is top.}\r\n".encode())
    found = audit(probe, web, "--policy", policy, "--sarif", sarif, "--junit", junit, "--source",
                  "my app/Dockerfile", code=1)
    assert [each.get("allowed") for each in of_rule(found, "mount.sensitive")] == ["a<b", None]

    (run,) = json.loads(sarif.read_text())["runs"]
    assert len(run["results"]) == len(found["findings"])
    for result in run["results"]:
        assert result["ruleId"] in {rule["id"] for rule in run["tool"]["driver"]["rules"]}
        assert result["locations"][0]["physicalLocation"]["artifactLocation"] == {
            "uri": "my%20app/Dockerfile"}
    assert [(result["level"], "suppressions" in result) for result in run["results"]
            if result["ruleId"] == "mount.sensitive"] == [("note", True), ("error", False)]
    (suite,) = ElementTree.parse(junit).getroot()
    assert len({case.get("name") for case in suite}) == len(suite) == int(suite.attrib["tests"])
    assert len(suite.findall("*/failure")) == len(suite.findall("*/skipped")) == 1
    manual = (SOURCE / "docs/audit.md").read_text() + (SOURCE / "docs/pidcheck.md").read_text()
    for rule in run["tool"]["driver"]["rules"]:
        assert f"`{rule['id'].removeprefix('capability.')}`" in manual

    probe.run("pidcheck", *stage.roots, "top", code=1)
    for mode in [], ["--watch", "--duration", "1ms"]:
        done = probe.run("pidcheck", *stage.roots, "top", "--policy", policy, *mode)
        assert "It is top." in done.stdout
    policy.write_text("allow:\n- {rule: mount.sensitve, container: web, reason: x}")
    assert ":2: " in probe.run("audit", *stage.roots, "--policy", policy, code=2).stderr


def privileged_options(engine: object) -> list[str]:
    """Docker's --privileged asks for CAP_SYS_RESOURCE also where the host lacks it, and fails."""
    bounding = int(Path("/proc/self/status").read_text().split("CapBnd:")[1].split()[0], 16)
    if engine is not Docker or bounding & 1 << 24:
        return ["--privileged"]
    return ["--cap-add=ALL", "--cap-drop=SYS_RESOURCE", "--security-opt=systempaths=unconfined",
            "--device-cgroup-rule=b 7:250 r"]


@pytest.mark.parametrize("engine", [Docker, Podman, Containerd])
def test_engines(probe: Probe, engine: Any) -> None:
    with engine() as daemon:
        daemon.run("plain")
        daemon.run("privileged", *privileged_options(engine))
        daemon.run("client", "--mount", f"type=bind,src={daemon.socket},dst=/tmp/x"
                   + (",options=bind" if engine is Containerd else ""))
        names = [*daemon.run_pod("pod", ["app"])] if engine is Containerd else []
        found = probe.json("audit", "plain", *names)["containers"]
        assert {each["verdict"] for each in found} == {"clean"}
        assert not any(rule.startswith(("mount.", "capability.")) for rule in broken(found[0]))
        privileged, client = probe.json("audit", "privileged", "client", code=1)["containers"]
        assert {"privileged", "device.block", "mount.proc-sys"} <= broken(privileged)
        (finding,) = of_rule(client, "mount.sensitive")
        assert finding["subject"] == str(daemon.socket)


def test_many_at_once_each_get_their_own_findings(probe: Probe, stage: Stage) -> None:
    """With several CPUs, the containers are audited on several threads."""
    containers = [start(stage, bind("/etc", f"/data{number}")) if number % 2 else start(stage)
                  for number in range(8)]
    spread = probe.json("audit", *stage.roots, code=1)
    by_id = {found["id"]: found for found in spread["containers"]}
    for number, container in enumerate(containers):
        mounts = of_rule(by_id[container.id], "mount.sensitive")
        assert [(found["destination"], found["pids"]) for found in mounts] == (
            [(f"/data{number}", [container.pid])] if number % 2 else [])
    one_cpu = {min(os.sched_getaffinity(0))}
    assert spread == probe.json("audit", *stage.roots, code=1,
                                preexec_fn=lambda: os.sched_setaffinity(0, one_cpu))


def test_many_at_once_do_not_run_out_of_descriptors(probe: Probe, stage: Stage) -> None:
    """Each root directory takes a descriptor. The limit is enough for one container, not two."""
    script = ("for n in $0; do mkdir /tmp/$n; actor chroot /tmp/$n > /tmp/$n/log & done; "
              "exec sleep 1000000")
    for _ in range(4):
        jails = start(stage, process(user={"uid": 0, "gid": 0}), capabilities=["SYS_CHROOT"],
                      args=["sh", "-c", script, " ".join(map(str, range(40)))]).rootfs / "tmp"
        wait_for(lambda: sum(log.stat().st_size > 0 for log in jails.glob("*/log")) == 40)
    for _ in range(10):
        probe.run("audit", *stage.roots,
                  preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (64, 64)))
