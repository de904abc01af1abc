"""What doctor and the measuring commands meet only with current engines, systemd and cgroup v2."""

import pytest

from conftest import Guest
from guest import Login
from harness import Json, series

ONCE = "--runs 1 --warmup 0 --timeout 600 --json"
# Prints the command line of each of our conmon processes.
OUR_MONITORS = "ps -ww -C conmon -o args= | grep -e '-n rtprobe-' || true"


def checks_of(report: Json) -> dict[str, Json]:
    return {check["subject"]: check for check in report["checks"]}


@pytest.mark.ci
def test_doctor_passes_offline_and_pulls_nothing(root: Login) -> None:
    pulls = "journalctl --unit containerd | grep -c 'PullImage\\|failed to pull' || true"
    before = root.sh(pulls)
    has_image = "pause" in root.sh("ctr --namespace k8s.io images ls --quiet")
    check = checks_of(root.json("rtprobe doctor --runtime cri:runc --timeout 600 --json"))

    assert check["cri:runc"]["status"] == ("ok" if has_image else "limited")
    assert has_image or "sandbox image" in check["cri:runc"]["detail"]
    assert root.sh(pulls) == before


def test_doctor_tries_cri_once_it_has_the_sandbox_image(root: Login) -> None:
    root.provide_sandbox_image()
    check = checks_of(root.json("rtprobe doctor --runtime cri:runc --timeout 600 --json"))
    assert check["cri:runc"]["status"] == "ok"


@pytest.mark.ci
def test_doctor_names_what_is_not_delegated(user: Login) -> None:
    doctor = "rtprobe doctor --runtime host --json"
    assert "systemd-run --user --scope" in checks_of(user.json(doctor))["cgroups"]["detail"]
    said = user.run("rtprobe version").stderr
    assert "docker is left out: permission denied" in said and "podman is left out" not in said

    check = checks_of(user.json(f"systemd-run --user --scope --quiet {doctor}"))["delegation"]
    assert check["status"] == "limited"
    assert "cpuset (" in check["detail"] and "memory (" not in check["detail"]
    assert "Delegate=cpu cpuset io memory pids" in check["detail"]


@pytest.mark.parametrize("prefix", ["", "systemd-run --user --scope --quiet"])
def test_rootless_containers_are_pinned(guest: Guest, user: Login, prefix: str) -> None:
    result = user.json(f"{prefix} rtprobe lifecycle --runtime runc --runtime crun --cpus 1 {ONCE} "
                       "--filter lifecycle.ready,lifecycle.exec,lifecycle.run")
    assert result["errors"] == [] and all(entry["samples"] for entry in result["series"])
    if guest.name == "testing":  # Debian 13's crun keeps the affinity that it inherits
        assert result["targets"][1]["affinity_reset"]

    inside = user.sh(f"{prefix} rtprobe shell --runtime crun --cpus 1 --timeout 600 -- "
                     "grep Cpus_allowed_list /proc/self/status")
    assert inside.split() == ["Cpus_allowed_list:", "1"]


@pytest.mark.parametrize("runtime", ["crun", "runc"])
def test_a_rootless_engine_that_cannot_pin_gets_the_remedy(user: Login, runtime: str) -> None:
    said = user.run(f"rtprobe lifecycle --runtime podman:{runtime} --cpus 1 {ONCE} "
                    "--filter lifecycle.ready", code=3).stderr
    assert "Delegate=cpu cpuset" in said


def test_iperf3_runs(root: Login) -> None:
    result = root.json(f"rtprobe network --runtime crun --filter 'network.bandwidth*' {ONCE}")
    assert result["errors"] == [] and any(entry["samples"] for entry in result["series"])


def test_podmans_exec_leaves_no_monitor_or_scope(anyone: Login) -> None:
    """The fixture looks for the scope."""
    result = anyone.json(f"rtprobe lifecycle --runtime podman:crun --filter lifecycle.exec {ONCE}")
    assert series(result, "lifecycle.exec")["samples"]
    assert "--exit-delay" not in anyone.sh(OUR_MONITORS)


def test_ctrl_c_with_podman_leaves_nothing(anyone: Login) -> None:
    result = anyone.json("""export RTPROBE_WORK_DIR=$PWD/work; mkdir work
        rtprobe lifecycle --runtime podman:crun --runs 9999 --timeout 600 --json &
        until grep -qs '"owner"' work/*.journal; do kill -0 $!; sleep 1; done
        owner=$(sed -n 's/.*"owner": *"\\([^"]*\\)".*/\\1/p' work/*.journal)
        until podman image exists "localhost/$owner"; do kill -0 $!; sleep 1; done
        kill -INT $!
        wait $! || [ $? = 3 ]
        [ -z "$(podman images --quiet --filter "label=io.rtprobe.owner=$owner")" ]
        rmdir work""")
    assert result["interrupted"] and result["errors"] == []


def test_the_advice_for_a_missing_handler_fits_this_containerd(root: Login) -> None:
    said = root.run(f"rtprobe lifecycle --runtime cri:crun {ONCE}", code=3).stderr
    renamed = not root.sh("containerd --version").split()[2].lstrip("v").startswith("1.")
    plugin = "io.containerd.cri.v1.runtime" if renamed else "io.containerd.grpc.v1.cri"
    assert f'[plugins."{plugin}".containerd.runtimes.crun]' in said
    assert ("if that file has version = 2" in said) == renamed
    assert ("must also have runc" in said) != renamed
