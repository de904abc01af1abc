"""Runs every command against one installed target. scripts/test-target starts it.

A test fails if a value is wrong or anything is left behind. What the target cannot do goes into the
test's notes.
"""

import json
import re
import shlex
from collections.abc import Iterator

import pytest

from cases import (KERNEL_IDENTITY, Case, check_clean, check_explain, check_lifecycle, check_limits,
                   check_network, check_scale, check_shell, check_workload)
from guest import Login
from harness import Json, series

# What some runtimes and engines cannot do. Any other metric may be skipped only on an old kernel.
OPTIONAL = r"lifecycle\.(exec|pause|resume|force_delete|run)$|limits\.(update|pids)\.|network\."
# A runtime that ignores one of these limits may have made no cgroup, and then these skips are true.
NO_CGROUP = {"cpu": "its cgroup's CPU time cannot be read", "memory": "has no cgroup"}
# Prints the PID and the private memory, in KiB, of each process that runs a virtual machine.
HYPERVISORS = """for pid in $(find /proc/[0-9]*/fd -lname anon_inode:kvm-vm 2>/dev/null |
        cut -d / -f 3); do
    awk -v pid=$pid '/^(RssAnon|RssShmem|HugetlbPages):/ { kib += $2 } END { print pid, +kib }' \\
        /proc/$pid/status || true
done"""


@pytest.fixture
def notes(request: pytest.FixtureRequest) -> list[str]:
    """The last column of the test's row in the table."""
    made: list[str] = []
    request.node.user_properties.append(("notes", made))
    return made


@pytest.fixture
def case(root: Login, notes: list[str], request: pytest.FixtureRequest) -> Iterator[Case]:
    private = "--private-daemon" if request.config.getoption("private_daemon") else ""
    made = Case(root, request.config.getoption("target"), private)
    yield made
    for reason in dict.fromkeys(made.skipped.values()):
        metrics = [metric for metric in made.skipped if made.skipped[metric] == reason]
        notes.append(f"{', '.join(metrics)} skipped: {reason}")
    ignores = request.config.getoption("ignores").split(",")
    excuses = "|".join([r"Linux \d", *(NO_CGROUP[name] for name in NO_CGROUP if name in ignores)])
    assert not {metric: reason for metric, reason in made.skipped.items()
                if not re.match(OPTIONAL, metric) and not re.search(excuses, reason)}


def test_doctor(case: Case, notes: list[str]) -> None:
    checks = case.login.json(f"rtprobe doctor {case.options} --timeout 600 --json")["checks"]
    details = {check["subject"]: check["detail"] for check in checks}
    [detail] = [each for each in details.values() if each.endswith("ran a test container")]
    notes.append(f"{detail.rpartition(';')[0]}; Linux {details['kernel']}, "
                 f"cgroup {details['cgroups'].partition(';')[0]}")


def test_lifecycle(case: Case) -> None:
    result = check_lifecycle(case)
    assert not case.engine or result["targets"][0]["confirmed_runtime"]


def test_workload(case: Case) -> None:
    check_workload(case)


def hypervisor_kib(text: str) -> dict[str, int]:
    """The last reading of each process in the output of HYPERVISORS."""
    return {pid: int(kib) for pid, kib in map(str.split, text.splitlines()) if int(kib)}


def test_scale(case: Case, notes: list[str]) -> None:
    """Also holds scale.memory against a reading of the hypervisors, if there are any."""
    login = case.login
    others = hypervisor_kib(login.sh(HYPERVISORS))
    with login.start(f"until [ -e ended ]; do {HYPERVISORS}; sleep 2; done") as watcher:
        try:
            result = check_scale(case)
        finally:
            login.sh("touch ended")
        seen = hypervisor_kib(watcher.communicate()[0])
    ours = [kib * 1024 for pid, kib in seen.items() if pid not in others]
    if ours and not case.skipped:
        assert case.median(result, "scale.memory") >= 0.8 * min(ours)
        notes.append("scale.memory includes the hypervisor")


def test_limits(case: Case, notes: list[str], request: pytest.FixtureRequest) -> None:
    entries = check_limits(case, "cpu,update,memory,pids")
    for limit, entry in entries.items():
        notes.append(f"{limit} {entry['verdict']}"
                     + ("" if entry["verdict"] == "enforced" else f": {entry['detail']}"))
    ignored = {limit for limit, entry in entries.items() if entry["verdict"] == "ignored"}
    assert ignored <= set(request.config.getoption("ignores").split(",")), \
        "if the target really ignores these limits, name them with --ignores"


def test_network(case: Case) -> None:
    check_network(case)


def test_explain(case: Case) -> None:
    check_explain(case)


def test_conform(case: Case, notes: list[str]) -> None:
    """Two settings that every engine can express show that the witness runs and reports."""
    done = case.login.run(f"rtprobe conform {case.options} --timeout 600 --json "
                          "--setting process.cwd --setting process.user.uid", code=None)
    assert done.stdout, done.stderr
    if "kernel panics" in done.stderr:
        pytest.skip(done.stderr.strip().split(": ", 2)[2])
    checks = json.loads(done.stdout)["checks"]
    assert "honoured" in [each["verdict"] for each in checks if each["process"] == "init"], checks
    differs = any(each["verdict"] in ("weaker", "different") for each in checks)
    assert done.returncode == (1 if differs else 0), done.stderr
    notes += [f"{each['setting']} of {each['process']} is {each['verdict']}"
              for each in checks if each["verdict"] != "honoured"]


def test_shell(case: Case, notes: list[str]) -> None:
    if not check_shell(case):
        notes.append("the runtime lost the exit code of a command that exits at once")


def test_clean(case: Case) -> None:
    check_clean(case)


def test_run_report_compare(case: Case) -> None:
    plan = {"runs": 1, "warmup": 0, "timeout": 600, "gap": 0, "filters": "lifecycle.ready",
            "private-daemon": bool(case.flags), "runtimes": [case.target], "suites": ["lifecycle"]}
    case.login.sh(f"""echo {shlex.quote(json.dumps(plan))} >plan.yaml
        rtprobe run plan.yaml --output result""")
    assert series(case.login.json("cat result/result.json"), "lifecycle.ready")["median"] > 0
    page = case.login.sh("rtprobe report result --output page; cat page/*.html")
    assert "lifecycle.ready" in page
    comparison = case.login.json("rtprobe compare result result --json", code=None)
    assert [each["ratio"] for each in comparison["comparisons"]] == [1]


def checked(login: Login, arguments: str) -> list[Json]:
    containers: list[Json] = login.json(f"rtprobe {arguments} --json", code=None)["containers"]
    return containers


def test_pidcheck_audit_ns(case: Case, notes: list[str]) -> None:
    """The container is found by its ID and by its PID, and no check takes it for an escape."""
    login = case.login
    if case.flags:
        pytest.skip("a private daemon's state is hidden from other commands")
    others = {each["id"] for each in checked(login, "pidcheck --allow-empty")}
    rtprobe = case.hold()
    try:
        # rtprobe gives a bare runtime a state root of its own.
        roots = "" if case.engine else "$(printf ' --root %s' /run/rtprobe-*/)"
        found = [each for each in checked(login, f"pidcheck {roots}") if each["id"] not in others]
        assert found
        sandboxed = login.sh(KERNEL_IDENTITY) not in login.sh("cat output").splitlines()
        for container in found:
            assert sandboxed == any("on the host were checked" in finding["message"]
                                    for finding in container["findings"]), container
            assert container["verdict"] == ("unknown" if sandboxed else "clean"), container
            [by_id] = checked(login, f"pidcheck {roots} {container['id']}")
            [by_pid] = checked(login, f"pidcheck {roots} /proc/{container['pid']}")
            assert by_id["verdict"] == by_pid["verdict"] == container["verdict"]
            assert by_pid["pid"] == container["pid"]

            [audited] = checked(login, f"audit {roots} {container['id']}")
            # The engine's defaults may break a rule of audit, which is then a true finding.
            assert audited["verdict"] in (("unknown",) if sandboxed else ("clean", "violation"))
            listed = login.json(f"rtprobe ns {roots} {container['id']} --type mnt --json")
            assert login.sh(f"readlink /proc/{container['pid']}/ns/mnt") in \
                [f"mnt:[{each['ns']}]" for each in listed["namespaces"]]
        warnings = sorted({finding["rule"] for finding in audited["findings"]
                           if finding["severity"] != "info"})
        notes.append(f"{container['verdict']}; audit reports {', '.join(warnings) or 'nothing'}")
    finally:
        case.end(rtprobe, "TERM")
