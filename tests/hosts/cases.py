"""What each measuring command must do on any target. test_suites.py and acceptance.py use it.

The assertions hold at any speed: they compare values with each other, or with a limit that was set.
"""

import json
import shlex
from dataclasses import dataclass, field

from guest import Login
from harness import Json, series

ONCE = "--runs 1 --warmup 0 --timeout 600 --json"
KIB, MIB, GIB = 1 << 10, 1 << 20, 1 << 30
# A login session's own cgroup belongs to root. This is how a user gets one of their own.
OWN_CGROUP = "systemd-run --user --scope --quiet --collect"
KERNEL_IDENTITY = "echo kernel $(uname -r) $(cat /proc/sys/kernel/random/boot_id 2>/dev/null)"


@dataclass
class Case:
    login: Login
    target: str
    flags: str = ""
    # The reason for each metric that a check wanted and rtprobe skipped.
    skipped: dict[str, str] = field(default_factory=dict)

    @property
    def engine(self) -> str:
        return self.target.split()[0].rpartition(":")[0]

    @property
    def has_pods(self) -> bool:
        return self.engine in ("cri", "crio")

    @property
    def rootless(self) -> bool:
        return self.login.name == "user"

    @property
    def options(self) -> str:
        return f"--runtime {shlex.quote(self.target)} {self.flags}"

    def measure(self, command: str, own_cgroup: bool = False) -> Json:
        """Nothing may fail, but for a limit that the target ignores."""
        launcher = OWN_CGROUP if own_cgroup and self.rootless else ""
        done = self.login.run(f"{launcher} rtprobe {command} {self.options} {ONCE}", code=None)
        assert done.stdout, done.stderr
        result: Json = json.loads(done.stdout)
        limits = result.get("limits", [])
        ignored = tuple(f"limits.{each['limit']}." for each in limits
                        if each["verdict"] == "ignored")
        assert result["errors"] == [], done.stderr
        assert [entry["metric"] for entry in result["series"]
                if entry["failures"] and not entry["metric"].startswith(ignored)] == []
        measured = ignored or any(entry["samples"] for entry in result["series"])
        assert done.returncode == (1 if ignored else 0 if measured else 3), (done.stderr, limits)
        return result

    def median(self, result: Json, metric: str) -> float:
        return float(series(result, metric, target_of(result)["label"])["median"])

    def expect(self, result: Json, metric: str, low: float = 1e-9, high: float = 1e18) -> None:
        """The metric is within the bounds, or was skipped with a reason."""
        reasons = [entry["reason"] for entry in result["skipped"]
                   if (entry["metric"], entry["target"]) == (metric, target_of(result)["label"])]
        if reasons:
            self.skipped[metric] = reasons[0]
        else:
            assert low <= self.median(result, metric) <= high, metric

    def hold(self) -> int:
        """Starts a container that runs until rtprobe is stopped. Returns the PID of rtprobe.

        The container's output of KERNEL_IDENTITY is in the file "output".
        """
        return int(self.login.sh(f"""rtprobe shell {self.options} --timeout 600 -- \\
            sh -c '{KERNEL_IDENTITY}; echo running; exec sleep 1d' >output 2>&1 &
            until grep -q running output; do
                kill -0 $! || {{ cat output; exit 1; }}
                sleep 0.2
            done
            echo $!"""))

    def end(self, pid: int, signal: str) -> None:
        self.login.sh(f"""kill -{signal} {pid}
            while grep -qs '^State:.[^Z]' /proc/{pid}/status; do sleep 0.2; done""")


def target_of(result: Json) -> Json:
    """Some suites add `host` as a baseline."""
    target: Json
    [target] = [each for each in result["targets"] if each["driver"] != "host"]
    return target


def has_own_kernel(result: Json) -> bool:
    return bool(target_of(result).get("own_kernel"))


def check_lifecycle(case: Case) -> Json:
    result = case.measure("lifecycle --gap 0", own_cgroup=True)
    assert result["hosts"][0]["kernel"] == case.login.sh("uname -r")
    total = case.median(result, "lifecycle.total")
    times = [case.median(result, f"lifecycle.{phase}")
             for phase in ("create", "start", "kill", "delete")]
    assert min(times) > 0 and total >= sum(times)
    more = ["sandbox_create", "sandbox_delete"] if case.has_pods else ["pause", "resume"]
    for phase in "exec", "force_delete", "run", *more:
        # A forced delete must not wait out a grace period, which is usually 10 s.
        case.expect(result, f"lifecycle.{phase}",
                    high=3 * sum(times[2:]) + 5e9 if phase == "force_delete" else 1e18)
    if not case.engine:
        case.expect(result, "lifecycle.total.cpu", high=1.1 * int(case.login.sh("nproc")) * total)
        case.expect(result, "lifecycle.total.memory", 64 * KIB,
                    16 * GIB if has_own_kernel(result) else 256 * MIB)
    return result


def check_workload(case: Case, limits: str = "") -> Json:
    result = case.measure(f"workload noploop --nops 1e9 --no-control --containers 2 {limits}",
                          own_cgroup=True)
    assert [(run["worker"], run["status"]) for run in result["workload_runs"]] == \
        [(1, "ok"), (2, "ok")]
    rates, times = (series(result, f"workload.noploop.{name}")["samples"]
                    for name in ("rate", "elapsed"))
    assert all(rate * time_ns / 1e9 >= 0.98e9 for rate, time_ns in zip(rates, times, strict=True))
    return result


def check_scale(case: Case) -> Json:
    result = case.measure("scale --containers 2 --parallel 2", own_cgroup=True)
    latency = series(result, "scale.start.latency")
    assert len(latency["samples"]) == len(series(result, "scale.destroy.latency")["samples"]) == 2
    assert 0 < case.median(result, "scale.start.rate") <= 2.001e9 / latency["max"]
    bounds = (8 * MIB, 16 * GIB) if has_own_kernel(result) else (32 * KIB, 64 * MIB)
    case.expect(result, "scale.memory", *bounds)
    return result


def check_limits(case: Case, tests: str = "cpu,memory,pids") -> dict[str, Json]:
    """Returns the entry of each limit that was tested, after checking its figure."""
    result = case.measure(f"limits --tests {tests} --window 2s --cpu-quota 20ms --cpu-period 100ms "
                          "--raise-from 10% --raise-to 30% --memory-limit 64M --pids-limit 48",
                          own_cgroup=True)
    entries = {entry["limit"]: entry for entry in result.get("limits", [])}
    # Under gVisor, its own memory and threads count towards the limits.
    least = 0.02 if has_own_kernel(result) else 0.5
    figures = {"cpu": ("cpu.share", 1e-9, 0.3), "update": ("update.after", 1e-9, 0.45),
               "memory": ("memory.reached", least * 64 * MIB, 64 * MIB),
               "pids": ("pids.reached", least * 48 if has_own_kernel(result) else 44, 48)}
    for test in tests.split(","):
        metric, low, high = figures[test]
        if entries.get(test, {}).get("verdict") != "ignored":
            case.expect(result, f"limits.{metric}", low, high)
    return entries


def check_network(case: Case) -> Json:
    result = case.measure("network --pair bridge")
    case.expect(result, "network.bandwidth")
    case.expect(result, "network.latency")
    return result


def check_explain(case: Case) -> Json:
    result = case.measure("explain --gap 0 --phases create,start")
    phases = result["explain"][0]["phases"]
    assert [phase["phase"] for phase in phases] == ["create", "start"]
    for waterfall in (phase["waterfall"] for phase in phases):
        assert sum(waterfall["category_ns"].values()) == waterfall["wall_ns"]
    return result


def check_shell(case: Case) -> bool:
    """The command's output and exit code come through, and it sees none of our processes.

    Returns False if rtprobe said that the runtime may have lost the exit code of a quick command.
    """
    command = f"rtprobe shell {case.options} --timeout 600 -- sh -c 'echo PID $$; %s exit 7'"
    done = case.login.run(command % "", code=None)
    was_lost = "may not be the program's" in done.stderr
    if was_lost:
        done = case.login.run(command % "sleep 15;", code=None)
    assert (done.stdout, done.returncode) == ("PID 1\n", 7), done.stderr
    return not was_lost


def check_clean(case: Case) -> None:
    """Kills rtprobe while a container runs. The fixture then looks for anything left."""
    case.end(case.hold(), "KILL")
    assert case.login.json("rtprobe clean --json")["removed"] == 1
    assert case.login.json("rtprobe clean --json")["removed"] == 0
