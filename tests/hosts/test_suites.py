"""Runs each measuring command on each target, as root and as a logged-in user.

The assertions hold at any speed: they compare values with each other, or with a limit that was set.
"""

import shutil
from typing import NamedTuple

import pytest

from conftest import Guest
from guest import Login
from harness import Json, series

ONCE = "--runs 1 --warmup 0 --timeout 600 --json"
KIB, MIB = 1 << 10, 1 << 20
TARGETS = {
    "root": ["builtin", "runc", "crun", "youki",
             "docker:runc", "podman:crun", "containerd:runc", "cri:runc"],
    "user": ["builtin", "runc", "crun", "podman:crun"],
}
# A login session's own cgroup belongs to root. This is how a user gets one of their own.
OWN_CGROUP = "systemd-run --user --scope --quiet --collect"


class Case(NamedTuple):
    login: Login
    target: str

    @property
    def engine(self) -> str:
        return self.target.rpartition(":")[0]

    @property
    def rootless(self) -> bool:
        return self.login.name == "user"

    def measure(self, command: str, own_cgroup: bool = False) -> Json:
        launcher = OWN_CGROUP if own_cgroup and self.rootless else ""
        result = self.login.json(f"{launcher} rtprobe {command} --runtime {self.target} {ONCE}")
        assert result["errors"] == []
        assert [entry["metric"] for entry in result["series"] if entry["failures"]] == []
        return result

    def median(self, result: Json, metric: str) -> float:
        return float(series(result, metric, self.target)["median"])


def cases(*in_ci: str, logins: tuple[str, ...] = ("root", "user")) -> pytest.MarkDecorator:
    """Runs a test for each login and target. CI runs those named, as LOGIN-TARGET."""
    return pytest.mark.parametrize("case", indirect=True, argvalues=[
        pytest.param((login, target), id=f"{login}-{target}",
                     marks=[pytest.mark.ci] if f"{login}-{target}" in in_ci else [])
        for login in logins for target in TARGETS[login]])


@pytest.fixture
def case(guest: Guest, logins: dict[str, Login], request: pytest.FixtureRequest) -> Case:
    made = Case(logins[request.param[0]], request.param[1])
    if made.target in ("builtin", "youki") and guest.name == "linux-5.10":
        pytest.skip("needs Linux 5.12")
    if made.target == "youki" and not shutil.which("youki"):
        pytest.skip("youki is not installed")
    if made.engine == "cri":
        made.login.provide_sandbox_image()
    return made


def skipped(result: Json) -> dict[str, str]:
    return {entry["metric"]: entry["reason"] for entry in result["skipped"]}


@cases("root-runc", "root-docker:runc", "root-containerd:runc", "root-cri:runc", "user-crun",
       "user-podman:crun")
def test_lifecycle(guest: Guest, case: Case) -> None:
    result = case.measure("lifecycle --gap 0", own_cgroup=True)
    assert result["hosts"][0]["cgroup"] == "v2"
    assert result["hosts"][0]["kernel"] == case.login.sh("uname -r")
    phases = ["create", "start", "kill", "delete", "exec", "force_delete", "run"]
    phases += ["sandbox_create", "sandbox_delete"] if case.engine == "cri" else ["pause", "resume"]
    times = [case.median(result, f"lifecycle.{phase}") for phase in phases]
    total = case.median(result, "lifecycle.total")
    assert min(times) > 0 and total >= sum(times[:4])
    if case.engine in ("docker", "podman"):
        assert result["targets"][0]["cgroup_driver"] == "systemd"
    if not case.engine:
        assert 0 < case.median(result, "lifecycle.total.cpu") <= 2.2 * total  # two CPUs
        if guest.name == "linux-5.10":
            assert "Linux 5.19" in skipped(result)["lifecycle.total.memory"]
        else:
            assert 64 * KIB < case.median(result, "lifecycle.total.memory") < 256 * MIB


@cases("root-crun")
def test_workload(guest: Guest, case: Case) -> None:
    result = case.measure("workload noploop --nops 1e9 --no-control --containers 2 "
                          "--cpu-limit 0.1 --memory-limit 64M", own_cgroup=True)
    runs = result["workload_runs"]
    assert [(run["worker"], run["status"]) for run in runs] == [(1, "ok"), (2, "ok")]
    for profile in (run["profile"] for run in runs):
        assert profile["cpu_ns"] > 0 and profile["oom_kills"] == 0
        if guest.name != "linux-5.10":
            assert 0 < profile["memory_peak_bytes"] <= 64 * MIB


@cases("root-crun")
def test_scale(guest: Guest, case: Case) -> None:
    result = case.measure("scale --containers 2 --parallel 2", own_cgroup=True)
    latency = series(result, "scale.start.latency")
    assert len(latency["samples"]) == len(series(result, "scale.destroy.latency")["samples"]) == 2
    assert 0 < case.median(result, "scale.start.rate") <= 2.001e9 / latency["max"]
    if guest.name == "linux-5.10":
        assert "Linux 5.18" in skipped(result)["scale.memory"]
    else:
        assert 32 * KIB < case.median(result, "scale.memory") < 64 * MIB


@cases("root-docker:runc", "user-crun")
def test_limits(case: Case) -> None:
    result = case.measure("limits --tests cpu,memory,pids --window 2s --cpu-quota 20ms "
                          "--cpu-period 100ms --memory-limit 32M --pids-limit 24", own_cgroup=True)
    verdicts = {entry["limit"]: entry["verdict"] for entry in result["limits"]}
    assert verdicts["cpu"] == verdicts["memory"] == "enforced"
    assert 0 < case.median(result, "limits.cpu.share") < 0.3
    assert 16 * MIB <= case.median(result, "limits.memory.reached") <= 32 * MIB
    if case.engine != "cri":  # CRI has no limit on processes
        assert verdicts["pids"] == "enforced"
        assert 20 <= case.median(result, "limits.pids.reached") <= 24


@cases("root-crun", logins=("root",))
def test_network(case: Case) -> None:
    if case.engine == "cri":
        pytest.skip("CRI pods cannot join rtprobe's networks")
    result = case.measure("network --pair bridge")
    assert case.median(result, "network.bandwidth") > 0
    assert case.median(result, "network.latency") > 0


@cases("root-crun", logins=("root",))
def test_explain(case: Case) -> None:
    result = case.measure("explain --gap 0 --phases create,start")
    phases = result["explain"][0]["phases"]
    assert [phase["phase"] for phase in phases] == ["create", "start"]
    for waterfall in (phase["waterfall"] for phase in phases):
        assert sum(waterfall["category_ns"].values()) == waterfall["wall_ns"]
    assert sum(phase["waterfall"]["category_ns"]["cgroup"] for phase in phases) > 0


@cases("root-podman:crun", "user-builtin")
def test_shell(case: Case) -> None:
    ours = case.login.sh("readlink /proc/self/ns/pid")
    theirs = case.login.sh(f"rtprobe shell --runtime {case.target} --timeout 600 -- "
                           "sh -c 'readlink /proc/self/ns/pid; exit 7'", code=7)
    assert theirs.startswith("pid:[") and theirs != ours


@cases("root-docker:runc", "user-crun")
def test_clean(case: Case) -> None:
    """Kills rtprobe while a container runs. The fixture then looks for anything left."""
    login = case.login
    login.sh(f"""rtprobe shell --runtime {case.target} --timeout 600 -- \\
        sh -c 'echo running; exec sleep 1d' >output 2>&1 &
        until grep -q running output; do kill -0 $! || {{ cat output; exit 1; }}; sleep 1; done
        kill -KILL $!
        wait $! || true""")
    assert login.json("rtprobe clean --json")["removed"] == 1
    assert login.json("rtprobe clean --json")["removed"] == 0


@pytest.mark.parametrize("command", ["network", "explain"])
def test_a_user_is_told_what_needs_root(user: Login, command: str) -> None:
    assert "root" in user.run(f"rtprobe {command} --runtime crun", code=3).stderr


@pytest.mark.parametrize("target", ["docker:crun", "podman:runc", "containerd:crun", "cri:crun"])
def test_private_daemon(root: Login, target: str) -> None:
    """It runs beside the packaged daemons, with the runtime that they do not use by default."""
    case = Case(root, target)
    result = case.measure("lifecycle --private-daemon --filter lifecycle.total")
    assert result["targets"][0]["private_daemon"] and case.median(result, "lifecycle.total") > 0
