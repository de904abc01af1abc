"""What all commands have in common: help, flags, errors, exit codes and the use of stdout."""

import json
import os
import re
import shutil
from pathlib import Path

import pytest

from harness import SOURCE, Probe, require_root

MEASURING = ["lifecycle", "kernel", "explain", "workload", "scale", "limits", "network", "run",
             "cluster"]
# Valid arguments for each command, so that only the mistake that a test adds is reported.
COMMANDS: dict[str, list[str]] = {
    **{name: ["--runtime", "host"] for name in MEASURING},
    "kernel": [],
    "run": ["plan.yaml"],
    "cluster": ["plan.yaml", "--image", "localhost/none"],
    **{name: ["--root", "empty"] for name in ("pidcheck", "audit", "ns")},
    "report": ["result.json"],
    "compare": ["result.json", "result.json"],
    "merge": ["result.json"],
    "conform": ["--list"],
    "shell": [],
    "list": [],
    "doctor": ["--runtime", "host"],
    "clean": [],
    "version": [],
}
ENGINE_VARIABLES = ["DOCKER_HOST", "CONTAINER_HOST", "CONTAINERD_ADDRESS",
                    "CONTAINER_RUNTIME_ENDPOINT"]
KUBECTL = """#!/bin/sh
case "$*" in
*config*) echo '{"contexts": [{"name": "c"}], "clusters": [{"cluster": {"server": "none"}}]}' ;;
*) echo '{"items": [{"metadata": {"name": "n"}}]}' ;;
esac
"""


@pytest.fixture(autouse=True)
def directory(cli: Probe, tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    """A working directory with valid input, and no access to this machine's engines or cluster."""
    monkeypatch.chdir(tmp_path)
    shutil.copy(SOURCE / "tests/stored/plan-v1.yaml", "plan.yaml")
    shutil.copy(SOURCE / "tests/stored/result-v1.json", "result.json")
    Path("empty").mkdir()
    Path("kubectl").write_text(KUBECTL)
    Path("kubectl").chmod(0o755)
    cli.env |= {name: f"unix://{cli.state}/none" for name in ENGINE_VARIABLES}
    cli.env["PATH"] = f"{tmp_path}:{cli.env['PATH']}"


def flags_of(cli: Probe, name: str) -> dict[str, str]:
    """Maps each flag to its placeholder, or to "" if it takes no value."""
    usage = cli.run(name, "--help").stdout.split("Examples:")[0]
    return dict(re.findall(r"^  (--[\w-]+)(?: ([A-Z][A-Z:=,.]*)(?=\s))?", usage, re.MULTILINE))


def refusal(cli: Probe, *args: str) -> str:
    """Bad usage or input is exit 2, one line on stderr, and nothing on stdout."""
    done = cli.run(*args, code=2)
    assert not done.stdout and re.fullmatch(r"rtprobe: .+\n", done.stderr), done
    return done.stderr


@pytest.mark.parametrize("args", [["--help"], ["-h"], ["help"], ["help", "help"]], ids=" ".join)
def test_the_overview_lists_every_command(cli: Probe, args: list[str]) -> None:
    listing = cli.run(*args).stdout.split("Commands:\n")[1].split("\n\n")[0]
    assert {line.split()[0] for line in listing.splitlines()} == set(COMMANDS)


def test_every_command_is_run_in_the_guest() -> None:
    scripts = "".join(path.read_text() for path in SOURCE.glob("tests/guest/*.sh"))
    assert set(re.findall(r"^[^#\n]*?\brtprobe (\w+)", scripts, re.MULTILINE)) >= set(COMMANDS)


def test_an_unknown_or_misplaced_command(cli: Probe) -> None:
    assert 'the command comes before "--json"' in refusal(cli, "--json", "list")
    assert "choose from: lifecycle, " in refusal(cli, "nope")


@pytest.mark.parametrize("name", COMMANDS)
def test_help(cli: Probe, name: str) -> None:
    done = cli.run(name, "--help")
    assert done.stdout.startswith(f"Usage: rtprobe {name} [FLAG]...") and not done.stderr
    assert done.stdout == cli.run("help", name).stdout == cli.run(name, "--bad", "-h").stdout
    for line in done.stdout.split("Examples:")[0].splitlines():
        assert len(line) <= 100 and line == line.rstrip()
        if line.startswith("  --"):  # every description starts in the same column
            assert re.fullmatch(r"  --\S+( \S+)?|.{27} \S.*", line), line
    assert ("--json" in flags_of(cli, name)) == (name != "shell")


@pytest.mark.parametrize("name", MEASURING)
def test_measuring_commands_share_their_flags(cli: Probe, name: str) -> None:
    assert flags_of(cli, name).items() >= {
        "--runtime": "TARGET", "--runs": "N", "--warmup": "N", "--cpus": "LIST", "--seed": "N",
        "--timeout": "SECONDS", "--filter": "PATTERN", "--json": "", "--output": "DIR"}.items()
    for flag, value in ("--runs", "0"), ("--cpus", "1-0"), ("--timeout", "0"), ("--seed", "-1"):
        assert flag in refusal(cli, name, *COMMANDS[name], flag, value)


def test_cluster_passes_the_measuring_flags_to_the_nodes(cli: Probe) -> None:
    manifests = cli.run("cluster", *COMMANDS["cluster"], "--dry-run", "--cpus", "900-901",
                        "--timeout", "1.5").stdout
    assert '"--cpus=900-901"' in manifests and '"--timeout=1500ms"' in manifests


@pytest.mark.parametrize("name", COMMANDS)
def test_a_bad_flag_is_named_and_points_to_the_help(cli: Probe, name: str) -> None:
    flags = flags_of(cli, name)
    faults = [(["--nonesuch"], 'unknown flag "--nonesuch"'), (["--help=1"], "takes no value")]
    for flag, placeholder in flags.items():
        faults.append(([f"{flag}="], f"{flag}: "))
        if placeholder:
            faults.append(([flag], f"{flag} needs a value ({placeholder})"))
            faults.append(([flag, next(iter(flags))], f"{flag} needs a value"))
        if placeholder in ("", "SECONDS", "TIME", "SIZE", "PERCENT"):
            faults.append(([f"{flag}=much"], f"{flag}: "))
    for args, expected in faults:
        said = refusal(cli, name, *COMMANDS[name], *args)
        assert expected in said and said.endswith(f"(see rtprobe {name} --help)\n")


@pytest.mark.parametrize("name", COMMANDS)
def test_operands_are_counted_as_the_usage_says(cli: Probe, name: str) -> None:
    operands = cli.run(name, "--help").stdout.split("\n")[0].split("[FLAG]...")[1].strip()
    hint = f"(see rtprobe {name} --help)\n"
    if operands and not operands.startswith("["):
        said = refusal(cli, name)
        assert said.startswith(f"rtprobe: {name} needs ") and said.endswith(hint)
    if "..." not in operands:
        assert refusal(cli, name, *COMMANDS[name], "more") == (
            f'rtprobe: unexpected argument "more" {hint}')


@pytest.mark.parametrize("line", [
    "run ./gone", "cluster ./gone --image x", "report ./gone", "merge ./gone",
    "compare result.json ./gone", "shell --image ./gone", "lifecycle --runtime host --image ./gone",
    "lifecycle --runtime host --bundle ./gone", "pidcheck --root ./gone", "audit --root ./gone",
    "ns --root ./gone", "pidcheck --root empty --policy ./gone", "audit --grype-report ./gone",
    "workload x --runtime host --command true --copy ./gone",
    "workload pi --runtime host --storage bind --scratch-dir ./gone",
])
def test_a_missing_file_is_named(cli: Probe, line: str) -> None:
    assert re.search("gone.*: No such file or directory", refusal(cli, *line.split()))


@pytest.mark.parametrize("name", [*MEASURING, "report", "merge"])
def test_an_unusable_output_dir_is_refused(cli: Probe, name: str) -> None:
    assert "cannot write in plan.yaml: Not a directory" in refusal(
        cli, name, *COMMANDS[name], "--output", "plan.yaml")


@pytest.mark.parametrize("line, kind", [
    ("kernel --runs 1 --filter kernel.exec", "result"), ("report", "result"), ("merge", "result"),
    ("compare", "compare"), ("pidcheck --allow-empty", "check"), ("audit --allow-empty", "check"),
    ("list", "list"), ("doctor", "doctor"), ("clean", "clean"), ("version", "version"),
])
def test_json_is_alone_on_stdout_and_names_its_format(cli: Probe, line: str, kind: str) -> None:
    name, *more = line.split()
    if name in ("kernel", "doctor"):
        require_root()
    args = [name, *COMMANDS[name], *more, "--json"]
    done = cli.run(*args)
    answer = json.loads(done.stdout)
    assert (answer["format"], answer["version"]) == (f"rtprobe-{kind}", 1)
    assert all(said.startswith("rtprobe: ") for said in done.stderr.splitlines())
    with open("/dev/full", "w") as full:
        said = cli.run(*args, stdout=full, code=3).stderr
    assert re.search(r"cannot write to stdout(: No space left on device)?\n", said)


@pytest.mark.parametrize("args, saved", [
    (["merge"], "result.json"), (["report", "--markdown"], "index.html")])
def test_the_output_is_saved_though_nobody_reads_stdout(cli: Probe, args: list[str],
                                                        saved: str) -> None:
    result = json.loads(Path("result.json").read_text())
    result["series"] = [result["series"][0] | {"metric": f"m.{n}"} for n in range(200)]
    Path("large.json").write_text(json.dumps(result | {"comparisons": []}))
    reader, writer = os.pipe()
    os.close(reader)
    with open(writer, "w") as closed:
        cli.run(*args, "large.json", "--output", "out", stdout=closed, code=3,
                env=cli.env | {"PATH": "empty"})
    assert (Path("out") / saved).stat().st_size


@pytest.mark.parametrize("name", [
    "lifecycle", "explain", "workload", "scale", "limits", "network", "shell", "doctor"])
def test_a_named_target_that_fails_is_exit_3(probe: Probe, name: str) -> None:
    done = probe.run(name, "--runtime", "./gone", code=3)
    assert "rtprobe: gone: cannot run ./gone: No such file or directory\n" in done.stderr


def test_kernel_says_that_it_uses_no_runtime(probe: Probe) -> None:
    done = probe.run("kernel", "--runtime", "host", "--runs", 1, "--filter", "kernel.exec")
    assert "--runtime has no effect" in done.stderr
