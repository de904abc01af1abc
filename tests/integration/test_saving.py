"""Files are whole or untouched, and samples survive, whatever becomes of the place they go to."""

import itertools
import json
import os
import re
import resource
import shutil
import signal
import stat
import subprocess
from collections.abc import Callable, Iterator
from pathlib import Path

import pytest

from harness import RTPROBE, Json, Probe, require, require_root, series, wait_for, wrap_runtime
from results import MadeResult

QUICK = ["--runs", 3, "--warmup", 0, "--gap", 0, "--filter", "lifecycle.total"]
SCAN = {"matches": [], "source": {"type": "image", "target": {"userInput": "app"}},
        "descriptor": {"name": "grype"}}
AUDIT = ["audit", "--grype-report", "scan.json"]


@pytest.fixture(autouse=True)
def inputs(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.chdir(tmp_path)
    made = MadeResult("one")
    made.add("lifecycle.total", "one", 1e6, rounds=6)
    made.save(Path("result.json"))
    Path("scan.json").write_text(json.dumps(SCAN))


@pytest.fixture
def disk(tmp_path: Path) -> Iterator[Path]:
    """A filesystem of 256 KiB."""
    require_root()
    path = tmp_path / "disk"
    path.mkdir()
    subprocess.run(["mount", "-t", "tmpfs", "-o", "size=256k", "small", path], check=True)
    yield path
    subprocess.run(["umount", "--lazy", path], check=True)


def files_in(directory: Path) -> dict[str, bytes]:
    return {str(path.relative_to(directory)): path.read_bytes()
            for path in directory.rglob("*") if path.is_file()}


def rescued(probe: Probe, stderr: str) -> Json:
    (path,) = probe.rescued.iterdir()
    assert f" saved in {path}" in stderr
    return json.loads(probe.run("report", path, "--json").stdout)


def run_failing(probe: Probe, call: str, number: int,
                args: list[object]) -> "subprocess.CompletedProcess[str] | None":
    """Runs rtprobe with that use of a system call failing. None if it made fewer such calls."""
    done = subprocess.run(
        ["strace", "--output=trace", f"--trace={call}",
         f"--inject={call}:error=ENOSPC:when={number}", RTPROBE, *map(str, args)],
        env=probe.env | {"ASAN_OPTIONS": "detect_leaks=0"}, capture_output=True, text=True,
        check=False, timeout=120)
    return done if "(INJECTED)" in Path("trace").read_text() else None


@pytest.mark.once
@pytest.mark.parametrize("call", ["write", "fsync", "linkat", "/^rename"])
@pytest.mark.parametrize("args, replaces", [
    (["merge", "result.json", "--output", "out"], False),
    (["report", "result.json", "--output", "out"], True),
    ([*AUDIT, "--sarif", "out/a.sarif", "--junit", "out/a.xml"], True),
], ids=["merge", "report", "audit"])
def test_each_write_fails_in_turn(cli: Probe, args: list[object], replaces: bool,
                                  call: str) -> None:
    require("strace", "gnuplot")
    # Drawing takes most of the time, so the first run's images are used again.
    Path("gnuplot").write_text(f'#!/bin/sh\ni={Path("images").absolute()}\n'
                               f'[ -e $i ] || {shutil.which("gnuplot")} "$@" >$i; cat $i\n')
    Path("gnuplot").chmod(0o755)
    cli.env["PATH"] = f"{os.getcwd()}:{os.environ['PATH']}"
    out = Path("out")
    out.mkdir()
    printed = cli.run(*args).stdout
    whole = files_in(out)
    earlier = {name: content + b"earlier" for name, content in whole.items() if replaces}
    failures = 0

    for number in itertools.count(1):
        shutil.rmtree(out)
        out.mkdir()
        for name, content in earlier.items():
            (out / name).parent.mkdir(parents=True, exist_ok=True)
            (out / name).write_bytes(content)
        done = run_failing(cli, call, number, args)
        if not done:
            break
        found = files_in(out)
        assert set(earlier) <= set(found) and not list(out.rglob(".*"))
        if "no chart is drawn" in done.stderr and "index.html" in whole:  # gnuplot's input failed
            page = found.pop("index.html")
            assert b"could not be drawn" in page and page.endswith(b"</html>\n")
        assert [name for name in found if found[name] not in (whole[name], earlier.get(name))] == []
        if done.returncode == 0:  # the write was a message, or to the journal
            assert (found, done.stdout) == (whole, printed), done.stderr
        else:
            assert done.returncode in (2, 3) and "No space left on device" in done.stderr
            failures += 1
    assert failures >= len(whole)


@pytest.mark.once
def test_each_save_of_a_plan_fails_in_turn(probe: Probe) -> None:
    require("strace")
    Path("plan.yaml").write_text("suites:\n  - lifecycle\n  - lifecycle\n")
    Path("strace").symlink_to(shutil.which("strace") or "")
    probe.env["PATH"] = os.getcwd()  # without gnuplot, for speed
    args = ["run", "plan.yaml", "--runtime", "host", "--runs", 2, "--warmup", 0,
            "--filter", "lifecycle.total", "--output", "out"]
    codes = []

    for number in itertools.count(1):
        done = run_failing(probe, "fsync", number, args)
        if not done:
            break
        codes.append(done.returncode)
        if done.returncode == 3:
            kept = Path("out/result.json")
            result = json.loads(kept.read_text()) if kept.exists() else rescued(probe, done.stderr)
            assert [len(entry["samples"]) for entry in result["series"]] == [2, 2]
        for path in probe.rescued.iterdir():
            path.unlink()
        shutil.rmtree("out")
    assert codes[0] == 2 and set(codes[1:]) == {3} and len(codes) > 5


def test_a_link_a_mode_and_an_owner_are_kept(probe: Probe) -> None:
    Path("real").write_text("earlier")
    os.chown("real", 65534, 65534)
    Path("real").chmod(0o640)
    Path("link").symlink_to("real")
    Path("dangling").symlink_to("new.xml")
    probe.run(*AUDIT, "--sarif", "link", "--junit", "dangling", umask=0o027)

    assert Path("link").is_symlink() and json.loads(Path("real").read_text())["runs"]
    status = Path("real").stat()
    assert (stat.S_IMODE(status.st_mode), status.st_uid) == (0o640, 65534)
    assert Path("dangling").is_symlink() and stat.S_IMODE(Path("new.xml").stat().st_mode) == 0o640


def test_streams_are_written_to_and_never_replaced(cli: Probe) -> None:
    sarif = cli.run(*AUDIT, "--sarif", "-").stdout
    text = cli.run(*AUDIT).stdout
    assert cli.run(*AUDIT, "--sarif", "/dev/stdout").stdout == text + sarif
    with open("log", "a+") as log:
        print("earlier", file=log, flush=True)
        cli.run(*AUDIT, "--sarif", "/dev/stdout", stdout=log)
        cli.run(*AUDIT, "--sarif", f"/dev/fd/{log.fileno()}", pass_fds=[log.fileno()])
    with open("log") as log:
        cli.run(*AUDIT, "--sarif", "/dev/stdin", stdin=log, code=2)
        assert log.read() == "earlier\n" + text + sarif + sarif

    os.mkfifo("fifo")
    with cli.start(*AUDIT, "--sarif", "fifo") as process:
        assert Path("fifo").read_text() == sarif
        assert process.wait(timeout=60) == 0
    assert "--timeout" in cli.run(*AUDIT, "--sarif", "fifo", "--timeout", 0.1, code=2).stderr
    assert Path("fifo").is_fifo()


def test_a_file_that_is_a_mount_point_is_written_in_place(probe: Probe, disk: Path) -> None:
    (disk / "source").touch()
    Path("mounted").touch()
    subprocess.run(["mount", "--bind", disk / "source", "mounted"], check=True)
    try:
        probe.run(*AUDIT, "--sarif", "mounted")
    finally:
        subprocess.run(["umount", "mounted"], check=True)
    assert json.loads((disk / "source").read_text())["runs"]


def fill(disk: Path) -> None:
    with pytest.raises(OSError, match="No space"):
        (disk / "filler").write_bytes(bytes(1 << 20))


def make_read_only(disk: Path) -> None:
    subprocess.run(["mount", "-o", "remount,ro", disk], check=True)


def replace_by_a_file(disk: Path) -> None:
    shutil.rmtree(disk / "out", ignore_errors=True)
    (disk / "out").touch()


MISHAPS = [(fill, "No space left"), (make_read_only, "Read-only"),
           (replace_by_a_file, "Not a directory")]


@pytest.mark.parametrize("mishap, cause", MISHAPS)
def test_what_is_known_at_the_start_is_refused(probe: Probe, disk: Path, cause: str,
                                               mishap: Callable[[Path], None]) -> None:
    mishap(disk)
    for args in (["lifecycle", "--runtime", "host", "--output", disk / "out"],
                 [*AUDIT, "--sarif", disk / ("out/a" if (disk / "out").is_file() else "a")]):
        done = probe.run(*args, code=2)
        assert cause in done.stderr and not done.stdout


def start_paused(probe: Probe, *args: object, **options: object) -> "subprocess.Popen[str]":
    """A run that waits in its first measured `kill` until the file "paused" is removed."""
    paused = Path("paused").absolute()
    runtime = wrap_runtime(
        Path("waits").absolute(), "builtin",
        kill=f'echo >>{paused}.count; [ "$(wc -l <{paused}.count)" != 2 ] || : >{paused}; '
             f"while [ -e {paused} ]; do sleep 0.02; done")
    process = probe.start("lifecycle", "--runtime", runtime, *QUICK, *args, **options)
    wait_for(paused.exists)
    return process


def resume(process: "subprocess.Popen[str]") -> str:
    Path("paused").unlink()
    return process.communicate(timeout=120)[1]


@pytest.mark.parametrize("mishap, cause", MISHAPS)
def test_a_result_that_cannot_be_saved_goes_elsewhere(probe: Probe, disk: Path, cause: str,
                                                      mishap: Callable[[Path], None]) -> None:
    with start_paused(probe, "--output", disk / "out") as process:
        mishap(disk)
        stderr = resume(process)
    assert process.returncode == 3 and stderr.count(cause) == 1
    assert len(series(rescued(probe, stderr), "lifecycle.total")["samples"]) == 3


def test_a_vanished_directory_is_made_again(probe: Probe) -> None:
    with start_paused(probe, "--output", "out") as process:
        Path("out").rmdir()
        resume(process)
    assert process.returncode == 0 and Path("out/result.json").exists()


def test_a_result_that_nobody_reads_goes_elsewhere(probe: Probe) -> None:
    reader, writer = os.pipe()
    os.close(reader)
    with open(writer, "w") as closed:
        done = probe.run("lifecycle", "--runtime", "host", *QUICK, stdout=closed, code=3)
    assert "cannot write to stdout: Broken pipe" in done.stderr
    assert len(series(rescued(probe, done.stderr), "lifecycle.total")["samples"]) == 3


def test_a_stalled_reader_does_not_hold_up_ctrl_c(probe: Probe) -> None:
    reader, writer = os.pipe2(os.O_NONBLOCK)
    with open(reader), open(writer, "w") as stalled:
        os.write(writer, bytes(1 << 20))
        os.set_blocking(writer, True)
        with start_paused(probe, stdout=stalled) as process:
            Path("paused").unlink()
            wait_for(lambda: not list(probe.work.iterdir()))
            process.send_signal(signal.SIGINT)
            stderr = process.communicate(timeout=60)[1]
    assert process.returncode == 3 and "stdout: interrupted" in stderr
    assert len(series(rescued(probe, stderr), "lifecycle.total")["samples"]) == 3


def test_under_a_file_size_limit_the_json_goes_to_stderr(probe: Probe) -> None:
    with start_paused(probe, "--output", "out") as process:
        resource.prlimit(process.pid, resource.RLIMIT_FSIZE, (1024, 1024))
        stderr = resume(process)
    assert process.returncode == 3 and "File too large" in stderr and not files_in(Path("out"))
    (line,) = re.findall(r"^\{.*", stderr, re.MULTILINE)
    assert series(json.loads(line), "lifecycle.total")["samples"]


def test_a_file_size_limit_leaves_no_cut_chart(cli: Probe) -> None:
    require("gnuplot")
    done = cli.run("merge", "result.json", "--output", "out", code=3,
                   preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (4096, 4096)))
    assert re.search(r"cannot write out/plots/.*svg: File too large", done.stderr)
    assert set(files_in(Path("out"))) == {"result.json", "summary.csv", "samples.csv"}


@pytest.mark.once
def test_clean_rescues_the_samples_of_a_killed_run(probe: Probe) -> None:
    with probe.start("lifecycle", "--runtime", "host", "--runs", 9999, "--warmup", 0,
                     "--gap", "200ms", "--filter", "lifecycle.total") as process:
        wait_for(lambda: list(probe.work.glob("*.work/samples.json")))
        process.kill()
    result = rescued(probe, probe.run("clean").stderr)
    assert result["interrupted"] and series(result, "lifecycle.total")["median"] > 0


@pytest.mark.once
def test_a_run_that_ends_leaves_no_backup(probe: Probe) -> None:
    with probe.start("lifecycle", "--runtime", "host", "--runs", 9999, "--warmup", 0,
                     "--gap", "200ms", "--filter", "lifecycle.total") as process:
        wait_for(lambda: list(probe.work.glob("*.work/samples.json")))
        process.terminate()
        assert "lifecycle.total" in process.communicate(timeout=60)[0]
    assert not list(probe.rescued.iterdir())


@pytest.mark.parametrize("script", ["kill -SEGV $$", "exit 0"])
@pytest.mark.parametrize("command, code, kept", [("merge", 3, "result.json"),
                                                 ("report", 2, "index.html")])
def test_a_gnuplot_that_fails_shows_in_the_exit_code(cli: Probe, script: str, command: str,
                                                     code: int, kept: str) -> None:
    Path("gnuplot").write_text(f"#!/bin/sh\n{script}\n")
    Path("gnuplot").chmod(0o755)
    cli.env["PATH"] = os.getcwd()
    done = cli.run(command, "result.json", "--output", "out", code=code)
    assert len(re.findall("gnuplot (was killed|did not finish)", done.stderr)) == 1
    assert Path("out", kept).exists() and list(Path("out/plots").glob("*.csv"))


def test_an_interrupted_plan_saves_its_half_finished_cell(probe: Probe) -> None:
    Path("plan.yaml").write_text("suites:\n  - lifecycle\n")
    calls = Path("calls").absolute()
    runtime = wrap_runtime(Path("counts").absolute(), "builtin", kill=f"echo >>{calls}")
    for name in "interrupted.json", "interrupted-2.json":
        calls.write_text("")
        with probe.start("run", "plan.yaml", "--runtime", runtime, "--runs", 9999, "--warmup", 0,
                         "--filter", "lifecycle.total", "--output", "out", "--resume",
                         "--json") as process:
            wait_for(lambda: calls.stat().st_size > 3)
            process.terminate()
            printed, said = process.communicate(timeout=60)
        assert process.returncode == 3 and f"saved in out/{name}" in said
        saved = probe.json("report", f"out/{name}")
        assert saved["interrupted"] and saved["series"] == json.loads(printed)["series"] != []
    assert not Path("out/result.json").exists()
