"""No change or bundle of the user's leads a runtime to a cgroup that the run does not own."""

import json
from pathlib import Path

import pytest

from harness import Json, Probe, wrap_runtime
from test_conditions import make_bundle

RUNSC_PARENT = "dev.gvisor.spec.cgroup-parent"
ESCAPES: list[Json] = [
    {"annotations": {"run.oci.systemd.subgroup": "../other"}},
    {"annotations": {"run.oci.delegate-cgroup": "../other"}},
    {"linux": {"resources": {"unified": {"../other/pids.max": "max"}}}},
    {"linux": {"resources": {"unified": {"cgroup.procs": "0"}}}},
    {"linux": {"CgroupsPath": "/rtprobe-test-other"}},
    {"Linux": {"cgroupsPath": "/rtprobe-test-other"}},
]


def bundle_with(directory: Path, change: Json) -> Path:
    path = make_bundle(directory / "bundle", "exit 0") / "config.json"
    config = json.loads(path.read_text(encoding="utf-8-sig"))
    for key, members in change.items():
        config[key] = config.get(key, {}) | members
    path.write_text(json.dumps(config))
    return path.parent


@pytest.mark.parametrize("change", [*ESCAPES, {"annotations": {RUNSC_PARENT: "/other"}},
                                    {"linux": {"cgroupsPath": None}}], ids=json.dumps)
def test_a_patch_is_refused(cli: Probe, tmp_path: Path, change: Json) -> None:
    (tmp_path / "patch").write_text(json.dumps(change))
    cli.run("lifecycle", "--runtime", "builtin", "--patch", tmp_path / "patch", code=2)


@pytest.mark.parametrize("change", ESCAPES, ids=json.dumps)
def test_a_bundle_is_refused(cli: Probe, tmp_path: Path, change: Json) -> None:
    done = cli.run("lifecycle", "--runtime", "builtin", "--bundle", bundle_with(tmp_path, change),
                   code=2)
    assert "config.json: " in done.stderr


def test_the_cgroups_that_a_bundle_names_are_replaced(probe: Probe, tmp_path: Path) -> None:
    bundle = bundle_with(tmp_path, {"annotations": {RUNSC_PARENT: "/other", "kept": "yes"}})
    spy = wrap_runtime(tmp_path / "spy", "builtin", create=f'cp "$5/config.json" {tmp_path}/seen')
    probe.run("lifecycle", "--runtime", spy, "--bundle", bundle, "--runs", 1, "--warmup", 0,
              "--filter", "lifecycle.create", code=None)
    seen = json.loads((tmp_path / "seen").read_text())
    assert seen["annotations"] == {"kept": "yes"}
    assert seen["linux"]["cgroupsPath"].startswith(f"{probe.cgroup}/")
