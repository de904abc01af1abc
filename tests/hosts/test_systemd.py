"""systemd's cgroup driver, and CPU time and memory on a host whose daemons are systemd's units."""

import json
import shlex
from pathlib import Path

import pytest

import metered
from guest import Login
from harness import Json, series

ONCE = "--runs 1 --warmup 0 --timeout 600 --json"
MIB = 1 << 20
FLAGS = {"runc": "--systemd-cgroup", "crun": "--cgroup-manager=systemd", "youki": "-s"}
# The run's twelve digits, from its journal. They are in the name of each of its units.
FIND_RUN = """until run=$(ls work | sed -n 's/^rtprobe-\\(.*\\)\\.work$/\\1/p'); [ "$run" ]; do
    kill -0 $!; sleep 0.1; done"""


def on(*cases: str, ci: tuple[str, ...] = ()) -> pytest.MarkDecorator:
    """Runs a test for each LOGIN-RUNTIME. CI runs those in `ci`."""
    return pytest.mark.parametrize("anyone, runtime", indirect=["anyone"], argvalues=[
        pytest.param(*case.split("-"), id=case, marks=[pytest.mark.ci] if case in ci else [])
        for case in cases])


AS_ROOT = [f"root-{runtime}" for runtime in FLAGS]
AS_ANYONE = AS_ROOT + [f"user-{runtime}" for runtime in FLAGS]


def on_linux_5_10(login: Login) -> bool:
    """That kernel cannot run youki, and its cgroups report neither peak nor kernel memory."""
    return login.sh("uname -r").startswith("5.10.")


def target(login: Login, runtime: str) -> str:
    if runtime == "youki" and on_linux_5_10(login):
        pytest.skip("needs Linux 5.12")
    if runtime == "youki" and not login.sh("youki features | grep '\"systemd\": true'", code=None):
        pytest.skip("needs a youki that was built with the feature `systemd`")
    return f"--runtime '{runtime} {FLAGS[runtime]}'"


def measure(login: Login, command: str) -> Json:
    result = login.json(f"rtprobe {command} {ONCE}")
    assert result["errors"] == []
    return result


def value(result: Json, metric: str, label: str | None = None) -> float:
    return float(series(result, metric, label)["median"])


def systemctl(login: Login) -> str:
    return "systemctl" if login.name == "root" else "systemctl --user"


@on(*AS_ANYONE, ci=("user-crun",))
def test_lifecycle(anyone: Login, runtime: str) -> None:
    phases = ["create", "start", "kill", "delete", "total", "pause", "resume", "force_delete",
              "run"]
    if (anyone.name, runtime) != ("user", "youki"):  # youki 0.7 fails at a rootless exec
        phases.append("exec")
    filters = ",".join(f"lifecycle.{phase}*" for phase in phases)
    result = measure(anyone, f"lifecycle {target(anyone, runtime)} --gap 0 --filter '{filters}'")

    assert result["targets"][0]["cgroup_driver"] == "systemd"
    assert all(value(result, f"lifecycle.{phase}.cpu") > 0 for phase in phases)
    assert 0 < value(result, "lifecycle.create.systemd_cpu") < value(
        result, "lifecycle.total.systemd_cpu")
    if not on_linux_5_10(anyone):
        assert result["skipped"] == []
        assert MIB // 2 < value(result, "lifecycle.total.memory") < 256 * MIB


def test_a_users_targets_all_get_cgroups(user: Login) -> None:
    result = measure(user, "lifecycle --runtime crun --runtime 'systemd=crun --systemd-cgroup' "
                           "--filter lifecycle.pause.cpu")
    assert all(value(result, "lifecycle.pause.cpu", label) > 0 for label in ("crun", "systemd"))


@pytest.fixture
def one_cpu(root: Login) -> None:
    """QEMU runs the CPUs in turns, and a process is billed for the other CPU's turn as well."""
    root.defer("echo 1 >/sys/devices/system/cpu/cpu1/online")
    root.sh("echo 0 >/sys/devices/system/cpu/cpu1/online")


def write_metered(login: Login, runtime: str) -> None:
    wrapper = f'#!/bin/sh\nexec python3 -IS {login.directory}/metered.py {login.directory}/log ' \
              f'{runtime} "$@"'
    login.sh(f"""printf %s {shlex.quote(Path(metered.__file__).read_text())} >metered.py
        echo {shlex.quote(wrapper)} >metered; chmod +x metered""")


def read_metered(login: Login) -> dict[str, Json]:
    """The last call of each verb."""
    return {call["verb"]: call for call in map(json.loads, login.sh("cat log").splitlines())}


@pytest.mark.usefixtures("one_cpu")
@pytest.mark.parametrize("flag", ["", "--systemd-cgroup"], ids=["cgroupfs", "systemd"])
@on("root-runc", "root-crun", "user-crun", ci=("root-crun",))
def test_cpu_and_memory_agree_with_process_accounts(anyone: Login, runtime: str, flag: str) -> None:
    write_metered(anyone, runtime)
    launcher = "systemd-run --user --scope --quiet" if anyone.name == "user" and not flag else ""
    result = anyone.json(f"{launcher} rtprobe lifecycle --runtime './metered {flag}' {ONCE} "
                         "--filter 'lifecycle.total*,*.create.cpu,*.start.cpu,*.run.cpu'")
    calls = read_metered(anyone)

    cpu_ns = {verb: call["runtime_ns"] + call["container_ns"] for verb, call in calls.items()}
    readings = {f"{verb}.cpu": cpu_ns[verb] for verb in ("create", "start", "run")}
    readings["total.cpu"] = sum(cpu_ns[verb] for verb in ("create", "start", "kill", "delete"))
    if not on_linux_5_10(anyone):
        start = calls["start"]
        readings["total.memory"] = start["runtime_bytes"] + start["container_bytes"]
    ratios = {name: value(result, f"lifecycle.{name}") / readings[name] for name in readings}
    print(ratios)
    assert ratios == pytest.approx(dict.fromkeys(ratios, 1), rel=0.05)


@on(*AS_ANYONE)
def test_limits(anyone: Login, runtime: str) -> None:
    result = measure(anyone, f"limits {target(anyone, runtime)} --window 2s --cpu-quota 20ms "
                             "--cpu-period 100ms --raise-from 10 --raise-to 30 --memory-limit 32M "
                             "--pids-limit 24")

    assert {entry["limit"]: entry["verdict"] for entry in result["limits"]} == dict.fromkeys(
        ["cpu", "update", "memory", "pids"], "enforced")
    assert 0 < value(result, "limits.cpu.share") < 0.3
    assert 16 * MIB <= value(result, "limits.memory.reached") <= 32 * MIB
    assert 20 <= value(result, "limits.pids.reached") <= 24


@pytest.mark.parametrize("text", ["runc --systemd-cgroup", "docker:runc"])
def test_an_oom_kill_is_seen_after_systemd_has_removed_the_scope(root: Login, text: str) -> None:
    """Has the kernel kill the whole container, and holds rtprobe until the scope is gone."""
    result = root.json(f"""mkdir work
        RTPROBE_WORK_DIR=work rtprobe limits --runtime '{text}' --tests memory --memory-limit 1G \\
            {ONCE} &
        {FIND_RUN}
        until scope=$(echo /sys/fs/cgroup/rtprobe_$run.slice/*/*.scope)
              read -r bytes 2>/dev/null <$scope/memory.current && [ $bytes -gt {64 * MIB} ]; do
            kill -0 $!; sleep 0.05
        done
        kill -STOP $!
        echo 1 >$scope/memory.oom.group || true
        for _ in $(seq 600); do [ -d $scope ] || break; sleep 1; done
        kill -CONT $!
        wait $!""")
    assert [entry["verdict"] for entry in result["limits"]] == ["enforced"]


@on("root-runc", "user-crun", "root-youki")
def test_workload_scale_and_shell(anyone: Login, runtime: str) -> None:
    flag = target(anyone, runtime)
    result = measure(anyone, f"workload noploop {flag} --nops 1e8 --no-control --containers 2 "
                             "--cpu-limit 0.1 --memory-limit 64M")
    assert [run["status"] for run in result["workload_runs"]] == ["ok", "ok"]
    for profile in (run["profile"] for run in result["workload_runs"]):
        assert profile["cpu_ns"] > 0 and 0 < profile.get("memory_peak_bytes", 1) <= 64 * MIB

    result = measure(anyone, f"scale {flag} --containers 2 --parallel 2")
    assert on_linux_5_10(anyone) or MIB // 32 < value(result, "scale.memory") < 64 * MIB
    anyone.sh(f"rtprobe shell {flag} --timeout 600 -- sh -c 'exit 7'", code=7)


@on(*AS_ROOT)
def test_network_explain_and_pinning(anyone: Login, runtime: str) -> None:
    flag = target(anyone, runtime)
    result = measure(anyone, f"network {flag} --pair bridge --filter 'network.bandwidth*'")
    assert min(entry["median"] for entry in result["series"]
               if entry["metric"] == "network.bandwidth.cpu") > 0

    result = measure(anyone, f"explain {flag} --gap 0 --phases create")
    waterfall = result["explain"][0]["phases"][0]["waterfall"]
    assert sum(waterfall["category_ns"].values()) == waterfall["wall_ns"]
    # The payload reports its CPUs, and the run fails if they are others.
    measure(anyone, f"lifecycle {flag} --cpus 1 --filter lifecycle.total")


@on(*AS_ANYONE, ci=("root-crun",))
def test_no_unit_is_left_after_sigkill_and_clean(anyone: Login, runtime: str) -> None:
    run = anyone.sh(f"""mkdir work
        RTPROBE_WORK_DIR=work rtprobe shell {target(anyone, runtime)} --timeout 600 -- \\
            sh -c 'echo running; exec sleep 1d' >output 2>&1 &
        {FIND_RUN}
        until grep -q running output; do kill -0 $! || {{ cat output; exit 1; }}; sleep 0.5; done
        kill -KILL $!
        wait $! || echo $run""")
    listing = f"""{systemctl(anyone)} list-units --all --plain --no-legend '*{run}*'
        find /sys/fs/cgroup /sys/fs/bpf /run/systemd/transient /run/user/*/systemd/transient \\
            -name '*{run}*' 2>/dev/null || true"""

    assert f"oci-rtprobe-{run}-00000001.scope loaded active" in " ".join(anyone.sh(listing).split())
    assert anyone.json("RTPROBE_WORK_DIR=work rtprobe clean --json")["removed"] == 1
    assert anyone.sh(listing) == ""


def test_a_runtime_that_ignores_the_flag_fails(root: Login) -> None:
    root.sh("""cat >deaf <<'END'
#!/bin/sh
for word; do shift; [ "$word" = --systemd-cgroup ] || set -- "$@" "$word"; done
exec runc "$@"
END
        chmod +x deaf""")
    done = root.run(f"rtprobe lifecycle --runtime './deaf --systemd-cgroup' {ONCE}", code=3)
    assert "did not use systemd's cgroup driver" in done.stderr


@pytest.mark.parametrize("anyone, text", indirect=["anyone"], argvalues=[
    pytest.param("root", "docker:runc", marks=pytest.mark.ci), ("root", "cri:runc"),
    ("root", "podman:crun"), ("user", "podman:crun")])
def test_cpu_time_through_a_packaged_engine(anyone: Login, text: str) -> None:
    if text.startswith("cri:"):
        anyone.provide_sandbox_image()
    result = measure(anyone, f"lifecycle --runtime {text} --filter '*.total*,*.start*'")

    assert [entry for entry in result["skipped"] if entry["metric"].endswith(".cpu")] == []
    whole_ns = value(result, "lifecycle.total.cpu")
    assert 0 < value(result, "lifecycle.total.cpu.daemon") < whole_ns
    assert whole_ns < 2.2 * value(result, "lifecycle.total")  # the guest has two CPUs
    assert 0 < value(result, "lifecycle.start.memory.shim") < value(
        result, "lifecycle.start.memory.daemon")


@pytest.mark.usefixtures("one_cpu")
@pytest.mark.parametrize("engine, flag", [("containerd", ""), ("podman", ""),
                                          ("docker", "--private-daemon")])
def test_an_engine_agrees_with_process_accounts(root: Login, engine: str, flag: str) -> None:
    write_metered(root, "crun")
    result = measure(root, f"lifecycle --runtime {engine}:{root.directory}/metered {flag} "
                           "--filter '*.start.*'")
    start = read_metered(root)["start"]

    # Only containerd's start is one call of the runtime. The others also create the container.
    ratio = (value(result, "lifecycle.start.cpu") - value(result, "lifecycle.start.cpu.daemon")) / (
        start["runtime_ns"] + start["container_ns"])
    print(ratio)
    assert 0.95 < ratio and (engine != "containerd" or ratio < 1.05)
