"""`rtprobe conform` on real runtimes, and both users of the table of settings on a faulty one."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from xml.etree import ElementTree

import pytest

from engines import Docker
from harness import BUILD, SOURCE, Json, Probe, require, require_root, wrap_runtime
from staging import Stage

RUNTIMES = ["runc-recent", "crun-recent", "runc", "crun", "youki", "builtin"]
DROPPING = f'exec {sys.executable} -IS {SOURCE}/tests/integration/dropping.py "$real" "$@"'
# Dropping one of these disturbs every other setting of the container.
DROPPED_ALONE = ["linux.namespaces.mount", "linux.cgroupsPath", "process.capabilities.bounding"]
DROP_BATCHES = 5


@pytest.fixture(scope="module", name="matrix")
def matrix_fixture() -> Iterator[Json]:
    """Every setting on every runtime, with a script for each check, and the table of settings."""
    require_root()
    require("busybox", *RUNTIMES[:-1])
    with tempfile.TemporaryDirectory(prefix="rtp", dir="/var/tmp") as directory:
        probe = Probe(Path(directory))
        answer = probe.json("conform", "--verbose", *(f"--runtime={name}" for name in RUNTIMES),
                            code=1)
        answer |= probe.json("conform", "--list")
        probe.close()
    yield answer


def select(answer: Json, **keys: object) -> list[Json]:
    return [check for check in answer["checks"]
            if all(check.get(key) == value for key, value in keys.items())]


def differs(check: Json) -> bool:
    return check["verdict"] in ("weaker", "different")


def verdicts(answer: Json, **keys: object) -> set[str]:
    return {check["verdict"] for check in select(answer, **keys)}


def tried(matrix: Json) -> list[Json]:
    """The rows of the table that this host lets conform try on a bare runtime."""
    return [row for row in matrix["settings"] if select(matrix, setting=row["setting"])]


def faithful_runtime(matrix: Json, setting: str) -> str:
    """A runtime under which the setting passes, so that only the wrapper can make it fail."""
    return next(name for wanted in ({"honoured"}, {"refused"}) for name in RUNTIMES
                if verdicts(matrix, setting=setting, target=name) == wanted)


def run_scripts(checks: list[Json], directory: Path, prefix: Sequence[str] = (),
                env: dict[str, str] | None = None) -> list[tuple[str, str]]:
    """The last word of each check's script, and a description of the run."""
    def run(index: int, check: Json) -> tuple[str, str]:
        script = directory / f"{index}.sh"
        script.write_text(check["reproduce"])
        done = subprocess.run([*prefix, "sh", script], input="", capture_output=True, text=True,
                              timeout=300, env=env, check=False)
        return ("".join(done.stdout.split()[-1:]),
                f"{check['target']} {check['setting']} {check.get('exec')}: {done}")

    with ThreadPoolExecutor(4) as pool:
        return list(pool.map(run, range(len(checks)), checks))


def test_every_setting_is_checked_or_skipped_with_a_reason(matrix: Json) -> None:
    assert (matrix["format"], matrix["errors"]) == ("rtprobe-conform", [])
    assert not select(matrix, verdict="unknown")
    for name in RUNTIMES:
        skipped = {entry.get("setting") for entry in matrix["skipped"]
                   if entry["target"] == name and entry["reason"]}
        checked = {check["setting"] for check in select(matrix, target=name)}
        assert skipped - {None} ^ checked == {row["setting"] for row in matrix["settings"]}
    assert len(tried(matrix)) > 60


def test_builtin_honours_or_refuses_everything(matrix: Json) -> None:
    assert verdicts(matrix, target="builtin") == {"honoured", "refused"}
    assert verdicts(matrix, target="builtin", setting="linux.seccomp") == {"honoured"}
    (refusal,) = select(matrix, target="builtin", setting="linux.sysctl")
    assert "linux.sysctl is not implemented" in refusal["reason"]


def test_both_ways_to_exec_and_update_are_told_apart(matrix: Json) -> None:
    assert [(check["process"], check.get("exec"), check["asked"], check["got"], check["verdict"])
            for check in select(matrix, target="crun", setting="process.noNewPrivileges")] == [
        ("init", None, True, True, "honoured"), ("exec", "command", True, False, "weaker"),
        ("exec", "process-file", True, True, "honoured")]
    assert [(check.get("after"), check["got"]) for check in select(
        matrix, target="runc", setting="linux.resources.pids.limit")] == [
        (None, 900), ("update", 800)]


@pytest.mark.once
def test_each_difference_is_confirmed_by_its_script(matrix: Json, tmp_path: Path) -> None:
    results = run_scripts(list(filter(differs, matrix["checks"])), tmp_path)
    assert results and [run for word, run in results if word != "reproduced"] == []


@pytest.mark.once
def test_no_script_finds_a_difference_that_is_not_there(matrix: Json, tmp_path: Path) -> None:
    last = {check["setting"]: check for check in select(matrix, verdict="honoured")
            if check["target"] in RUNTIMES[:2]}
    results = run_scripts(list(last.values()), tmp_path)
    assert results and [run for word, run in results if word != "honoured"] == []


@pytest.mark.once
def test_conform_catches_each_dropped_setting(probe: Probe, matrix: Json, tmp_path: Path) -> None:
    batches: dict[tuple[str, object], list[str]] = {}
    for index, row in enumerate(tried(matrix)):
        setting = row["setting"]
        batch = setting if setting in DROPPED_ALONE else index % DROP_BATCHES
        batches.setdefault((faithful_runtime(matrix, setting), batch), []).append(setting)

    missed = []
    for (runtime, _), settings in batches.items():
        wrapper = wrap_runtime(tmp_path / "faulty", runtime, create=DROPPING,
                               **{"exec --process": DROPPING})
        answer = probe.json("conform", "--runtime", wrapper, "--setting",
                            ",".join(f"{name[:-1]}[{name[-1]}]" for name in settings), code=None,
                            env=probe.env | {"DROP": " ".join(settings)})
        if settings == ["linux.namespaces.mount"]:  # the driver checks this of every container
            assert "has no mount namespace of its own" in answer["errors"][0]["message"]
            continue
        missed += [(name, answer["errors"], select(answer, setting=name)) for name in settings
                   if not any(map(differs, select(answer, setting=name)))]
    assert missed == []


def start_example(stage: Stage, runtime: str, example: Json) -> str:
    """Starts the small config.json of a check. Returns the container's id."""
    def edit(config: Json) -> None:
        cgroup, arguments = config["linux"]["cgroupsPath"], config["process"]["args"]
        config |= json.loads(json.dumps(example).replace("/BUNDLE", str(stage.directory)))
        config["linux"]["cgroupsPath"], config["process"]["args"] = cgroup, arguments
        for mapping in config["linux"].get("uidMappings", []):
            mapping["hostID"] = 300000

    for name in "volume", "tree":
        (stage.directory / name).mkdir(exist_ok=True)
    container = stage.run(runtime, edit=edit)
    # With no mount namespace of its own, its mounts are in ours.
    if str(container.rootfs) in Path("/proc/self/mountinfo").read_text():
        subprocess.run(["umount", "--lazy", container.rootfs], check=True)
    return container.id


@pytest.mark.once
def test_audit_catches_each_setting_that_confines(probe: Probe, stage: Stage, matrix: Json,
                                                  tmp_path: Path,
                                                  monkeypatch: pytest.MonkeyPatch) -> None:
    wrap_runtime(tmp_path / "faulty", "runc-recent", create=DROPPING)
    monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")
    expected: dict[str, tuple[str, str] | None] = {}
    for row in tried(matrix):
        if not row["rule"]:
            continue
        check = select(matrix, setting=row["setting"], target="runc-recent")[0]
        monkeypatch.setenv("LOOSEN", row["setting"])
        expected[start_example(stage, "faulty", check["config"])] = row["rule"], row["setting"]
        if check["verdict"] == "honoured":
            expected[start_example(stage, "runc-recent", check["config"])] = None

    containers = probe.json("audit", *stage.roots, code=None)["containers"]
    assert {found["id"] for found in containers} == set(expected)
    for found in containers:
        granted = [item for item in found["findings"] if item["rule"].startswith("granted.")]
        names = {(item["rule"], item["subject"]) for item in granted}
        assert expected[found["id"]] in names if expected[found["id"]] else not granted
        assert all(item["severity"] == "warning" and item["asked"] != item["got"]
                   for item in granted)


def test_an_update_that_does_nothing_is_weaker(probe: Probe, tmp_path: Path) -> None:
    require("runc")
    wrapper = wrap_runtime(tmp_path / "idle", "runc", update="exit 0")
    answer = probe.json("conform", "--runtime", wrapper, "--setting", "*.pids.limit", code=1)
    assert [(check.get("after"), check["asked"], check["got"], check["verdict"])
            for check in answer["checks"]] == [(None, 900, 900, "honoured"),
                                               ("update", 800, 900, "weaker")]


def test_a_filter_that_allows_more_is_weaker(probe: Probe, tmp_path: Path) -> None:
    require("runc")
    wrapper = wrap_runtime(tmp_path / "lax", "runc", create='sed -i s/swapon/swapoff/ "$5"/*.json')
    answer = probe.json("conform", "--runtime", wrapper, "--setting", "linux.seccomp", code=1)
    assert {check["got"] for check in answer["checks"]} == {"a filter that also allows swapon"}


def test_a_runtime_that_starts_nothing_has_not_refused(probe: Probe, tmp_path: Path) -> None:
    wrapper = wrap_runtime(tmp_path / "broken", "builtin", create="echo no >&2; exit 1")
    answer = probe.json("conform", "--runtime", wrapper, "--junit", tmp_path / "out.xml", code=3)
    assert not answer["checks"] and answer["errors"][0]["message"].endswith("exited with 1: no")
    assert len(ElementTree.parse(tmp_path / "out.xml").findall(".//error")) == 1


def test_a_runtime_that_hangs_on_a_setting_is_unknown(probe: Probe, tmp_path: Path) -> None:
    wrapper = wrap_runtime(tmp_path / "stuck", "builtin",
                           create='grep -q \'"asked"\' "$5/config.json" && exec sleep 60')
    answer = probe.json("conform", "--runtime", wrapper, "--setting", "hostname", "--timeout", 3,
                        code=3)
    assert verdicts(answer) == {"unknown"}


def test_a_failing_way_to_exec_is_skipped_with_its_error(probe: Probe, tmp_path: Path) -> None:
    require("runc")
    wrapper = wrap_runtime(tmp_path / "picky", "runc",
                           **{"exec --process": ":", "exec": "echo no way >&2; exit 1"})
    answer = probe.json("conform", "--runtime", wrapper, "--setting", "process.cwd")
    assert [check.get("exec") for check in answer["checks"]] == [None, "process-file"]
    assert answer["skipped"][0]["reason"].endswith("exited with 1: no way")


def test_a_runtime_that_crashes_has_not_refused(probe: Probe, tmp_path: Path) -> None:
    wrapper = wrap_runtime(tmp_path / "crash", "builtin",
                           create='grep -q \'"asked"\' "$5/config.json" && kill -SEGV $$')
    answer = probe.json("conform", "--runtime", wrapper, "--setting", "hostname", code=3)
    assert verdicts(answer) == {"unknown"}


def test_what_is_merely_inherited_is_not_honoured(probe: Probe, tmp_path: Path) -> None:
    """Hardened hosts give root a umask of 077, and mount /var/tmp with nosuid and nodev."""
    require("runc", "crun")
    wrapper = wrap_runtime(tmp_path / "faulty", "runc", create=DROPPING)
    options = [f"mounts.options.{name}" for name in ("nosuid", "nodev", "noatime")]
    hardened = ('mount -t tmpfs -o nosuid,nodev,noatime none "$RTPROBE_WORK_DIR"; '
                'umask 77; exec "$@"')
    done = subprocess.run(
        ["unshare", "--mount", "sh", "-ec", hardened, "sh", BUILD / "rtprobe", "conform", "--json",
         "--runtime", wrapper, "--runtime=crun", "--setting", ",".join([*options, "process.user"])],
        env=probe.env | {"DROP": " ".join(options)}, input="", capture_output=True, text=True,
        check=False)
    answer = json.loads(done.stdout)
    for name in options:
        (check,) = select(answer, setting=name, target="faulty")
        assert not any(name.split(".")[-1] in got for got in check["got"].values()), check
    assert verdicts(answer, setting="process.user.umask", target="crun", exec="command") != {
        "honoured"}
    assert verdicts(answer, setting="process.user.uid", target="faulty") == {"honoured"}


def test_a_script_that_has_no_result_exits_with_2(probe: Probe, tmp_path: Path) -> None:
    require("runc", "busybox")
    wrapper = wrap_runtime(tmp_path / "moody", "runc", start='eval "${AT_START-}"',
                           delete=f"touch {tmp_path}/deleted")
    answer = probe.json("conform", "--runtime", wrapper, "--setting", "hostname", "--verbose")
    (tmp_path / "script").write_text(answer["checks"][0]["reproduce"])
    for action, code in (":", 0), ("exit 1", 2), ("kill -TERM $PPID", 2):
        (tmp_path / "deleted").unlink()
        done = subprocess.run(["sh", tmp_path / "script"], env=os.environ | {"AT_START": action},
                              input=b"", capture_output=True, check=False)
        assert (done.returncode, (tmp_path / "deleted").exists()) == (code, True), done


@pytest.mark.once
@pytest.mark.parametrize(("engine", "dropped", "caught"), [
    ("containerd", "linux.namespaces.network", "linux.namespaces.network"),
    ("docker", "linux.seccomp", "linux.seccomp.engine")])
def test_a_faulty_runtime_under_an_engine(probe: Probe, tmp_path: Path, engine: str, dropped: str,
                                          caught: str) -> None:
    """A private daemon has a network namespace of its own, which the container then inherits."""
    require("runc", "containerd", "dockerd")
    wrapper = wrap_runtime(tmp_path / "faulty", "runc", create=f"export DROP={dropped}; {DROPPING}")
    answer = probe.json("conform", "--runtime", f"{engine}:{wrapper}", "--private-daemon",
                        "--setting", caught, code=1)
    assert verdicts(answer, setting=caught, process="init") == {"weaker"}


def test_gvisor_is_asked_from_inside(probe: Probe, tmp_path: Path) -> None:
    require("runsc", "busybox")
    answer = probe.json("conform", "--runtime", "runsc", "--setting",
                        "process.rlimits,hostname,*.ro,*.seccomp,*.pid", code=1)
    assert {(check["setting"], check["verdict"]) for check in answer["checks"]} == {
        ("process.rlimits", "honoured"), ("hostname", "honoured"),
        ("mounts.options.ro", "honoured"), ("linux.seccomp", "weaker")}
    assert [entry["reason"] for entry in answer["skipped"] if "setting" in entry] == [
        "this cannot be seen behind a guest kernel"]
    assert run_scripts(select(answer, verdict="weaker")[:1], tmp_path)[0][0] == "reproduced"


@pytest.mark.once
def test_through_an_engine(probe: Probe, tmp_path: Path) -> None:
    require("youki")
    with Docker({"youki": str(shutil.which("youki"))}) as docker:
        before = docker.contents()
        answer = probe.json("conform", "--runtime", "docker:youki", "--verbose", "--setting",
                            "linux.seccomp,process.user,*.pids.limit", code=1,
                            env=probe.env | docker.env)
        assert [(check["setting"], check["exec"], check["got"])
                for check in filter(differs, answer["checks"])] == [
            ("linux.seccomp.engine", "engine", "no filter")]
        assert "cannot express process.user.umask" in str(answer["skipped"])
        checks = [*select(answer, verdict="weaker"), *select(answer, after="update"),
                  *select(answer, setting="process.user.uid", process="init")]
        env = os.environ | docker.env | {"PATH": f"/usr/bin:{os.environ['PATH']}"}
        results = run_scripts(checks, tmp_path, docker.enter, env)
        assert [word for word, _ in results] == ["reproduced", "honoured", "honoured"], results
        assert docker.contents() == before


def test_outputs_and_known_differences(probe: Probe, tmp_path: Path) -> None:
    require("runc", "crun")
    known, out = tmp_path / "known.yml", tmp_path / "out"
    flags = ["conform", "--runtime=runc", "--runtime=<c>=crun", "--known", known,
             "--setting=hostname,process.cwd,process.oomScoreAdj"]
    known.write_text("known:\n- {setting: process.*, exec: command, reason: Not <specified>.}\n"
                     "- {setting: hostname, reason: Old.}\n")

    text = probe.run(*flags, "--output", out, code=1).stdout
    rows = [line.split(None, 2) for line in text.splitlines() if line.startswith(("process", "ho"))]
    assert rows == [["process.oomScoreAdj", "ok", "weaker (exec)"],
                    ["process.cwd", "ok", "different (cmd)*"]]
    assert text.startswith("1 difference from config.json, besides 1 known.")
    assert "on line 3 is gone" in text and "exec --process: weaker: asked 321, got 0" in text

    saved = json.loads((out / "conform.json").read_text())
    (failed,) = ElementTree.parse(out / "junit.xml").findall(".//failure/..")
    assert failed.attrib == {"classname": "<c>", "name": "process.oomScoreAdj (exec --process)"}
    page = (out / "index.html").read_text()
    assert "oom_score_adj" in page and "<specified>" not in page and "<c>" not in page
    assert (out / "reproduce/<c>/process.cwd.exec-command.sh").read_text() == select(
        saved, setting="process.cwd", verdict="different")[0]["reproduce"]

    known.write_bytes(b"\xef\xbb\xbfknown:\r\n- setting: [process.cwd, '*Adj']\r\n  reason: Ok\r\n")
    assert probe.run(*flags).stdout.startswith("No difference from config.json, besides 2 known.")


@pytest.mark.parametrize(("text", "message"), [
    ("allow: []", 'known.yml:1: unknown key "allow"'),
    ("known: {setting: hostnam, reason: x}", 'did you mean "hostname"'),
    ("known: {setting: hostname}", "needs a setting and a reason"),
    ("known: {setting: hostname, target: [], reason: x}", "target is empty"),
    ("known: {setting: hostname, verdict: honoured, reason: x}", 'unknown verdict "honoured"'),
])
def test_a_bad_file_of_known_differences(cli: Probe, tmp_path: Path, text: str,
                                         message: str) -> None:
    (tmp_path / "known.yml").write_text(text)
    assert message in cli.run("conform", "--known", tmp_path / "known.yml", code=2).stderr


def test_a_misspelt_setting(cli: Probe) -> None:
    assert 'did you mean "process.cwd"' in cli.run("conform", "--setting=proces.cwd", code=2).stderr


def test_the_docs_name_every_setting(cli: Probe) -> None:
    page = (SOURCE / "docs/conform.md").read_text()
    assert [row["setting"] for row in cli.json("conform", "--list")["settings"]
            if f"| `{row['setting']}` |" not in page] == []
