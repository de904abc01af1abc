"""Installs in each supported way, deletes the sources and the build, and uses the result."""

import json
import os
import re
import shutil
import subprocess
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import pytest

from harness import SOURCE, Probe, require, series
from staging import Stage

pytestmark = pytest.mark.once

PACKAGES = ["libnsinspect-dev", "libnsinspect1", "rtprobe"]


def run(*argv: object, **options: object) -> str:
    done = subprocess.run(list(map(str, argv)), stdout=subprocess.PIPE, stderr=subprocess.STDOUT,
                          text=True, check=False, **options)
    assert done.returncode == 0, done.stdout[-5000:]
    return done.stdout


@dataclass
class Release:
    """The sources as users get them. Every build takes the same flags, so that ccache hits."""

    directory: Path
    repository: Path

    def environment(self, source: Path) -> dict[str, str]:
        env = os.environ | {"DEB_BUILD_OPTIONS": "noopt nocheck", "CCACHE_NOHASHDIR": "1",
                            "CCACHE_BASEDIR": str(source),
                            "CCACHE_DIR": run("ccache", "--get-config", "cache_dir").strip()}
        flags = run("dpkg-buildflags", "--dump", env=env, cwd=source)
        return env | dict(line.split("=", 1) for line in flags.splitlines())

    def unpack(self, directory: Path) -> Path:
        directory.mkdir(parents=True)
        archive, = self.directory.glob("dist/meson-dist/rtprobe-*.tar.gz")
        run("tar", "--extract", "--strip-components=1", "--file", archive, cwd=directory)
        return directory

    def install(self, source: Path, prefix: Path, *options: str) -> None:
        env = self.environment(source)
        run("meson", "setup", "build", "--prefix", prefix, "--buildtype=plain", "-Dtests=disabled",
            *options, cwd=source, env=env)
        run("meson", "install", "-C", "build", cwd=source, env=env)
        shutil.rmtree(source)


@pytest.fixture(scope="module")
def release(tmp_path_factory: pytest.TempPathFactory) -> Iterator[Release]:
    require("git", "meson", "ccache", "dpkg-buildflags")
    if not (SOURCE / ".git").exists():
        pytest.skip("a release is made from a git checkout")
    directory = tmp_path_factory.mktemp("release")
    repository = directory / "repository"

    # A commit of the files as they are now, so that uncommitted work is tested too.
    names = run("git", "-c", f"safe.directory={SOURCE}", "ls-files", "-z", "--cached", "--others",
                "--exclude-standard", cwd=SOURCE)
    for name in names.split("\0"):
        if (SOURCE / name).is_file():
            (repository / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(SOURCE / name, repository / name)
    env = os.environ | {"GIT_CONFIG_GLOBAL": os.devnull}
    for command in ("init", "add .", "-c user.name=test -c user.email=test@localhost commit -m ."):
        run("git", *command.split(), cwd=repository, env=env)

    run("meson", "setup", directory / "dist", repository, "-Dtools=disabled")
    run("meson", "dist", "-C", directory / "dist", "--no-tests", "--formats=gztar")
    yield Release(directory, repository)
    shutil.rmtree(directory)


def assert_works(probe: Probe, prefix: Path) -> None:
    require("runc", "busybox", "gnuplot")

    def rtprobe(*args: object) -> dict:
        return json.loads(subprocess.check_output(
            [prefix / "bin/rtprobe", *map(str, args), "--json"], env=probe.env, cwd="/"))

    result = rtprobe("lifecycle", "--runtime", "builtin", "--runtime", "runc", "--runs", 2,
                     "--warmup", 0, "--filter", "lifecycle.total", "--output", prefix / "out")
    for target in ("builtin", "runc"):
        assert len(series(result, "lifecycle.total", target)["samples"]) == 2
    assert Path(result["targets"][0]["path"]).is_relative_to(prefix)
    assert list(prefix.glob("out/plots/*.svg"))

    with Stage() as stage:
        container = stage.run()
        checked, = rtprobe("pidcheck", *stage.roots, container.id)["containers"]
        assert (checked["pid"], checked["verdict"]) == (container.pid, "clean")

    for pattern in ("docs/*.md", "examples/*.yaml", "schemas/*.json"):
        installed = {path.name for path in (prefix / "share/doc/rtprobe").glob(pattern)}
        assert installed == {path.name for path in SOURCE.glob(pattern)}
    for pattern in ("man/man1/rtprobe.1*", "bash-completion/completions/rtprobe", "zsh/*/_rtprobe"):
        assert list(prefix.glob(f"share/{pattern}")), pattern


def test_from_the_archive(probe: Probe, release: Release, tmp_path: Path) -> None:
    prefix = tmp_path / "an odd préfix" / "1.0+x"
    release.install(release.unpack(tmp_path / "source"), prefix, "--libexecdir=lib/own helpers")
    assert_works(probe, prefix)


def test_from_a_git_url_and_then_moved(probe: Probe, release: Release, tmp_path: Path) -> None:
    run("git", "clone", release.repository.as_uri(), tmp_path / "source")
    release.install(tmp_path / "source", tmp_path / "first")
    assert_works(probe, (tmp_path / "first").rename(tmp_path / "second"))


def test_from_the_debian_packages(probe: Probe, release: Release, tmp_path: Path) -> None:
    require("dpkg-buildpackage", "dh")
    source = release.unpack(tmp_path / "source")
    env = release.environment(source)
    env["DEB_BUILD_OPTIONS"] += " nostrip"
    run("dpkg-buildpackage", "--build=binary", "--no-sign", cwd=source,
        env=env | {"DPKG_DEB_COMPRESSOR_TYPE": "none"})
    shutil.rmtree(source)
    packages = {path.name.split("_")[0]: path for path in tmp_path.glob("*.deb")}
    assert sorted(packages) == PACKAGES

    root = tmp_path / "root"
    run("dpkg-deb", "--extract", packages["rtprobe"], root)
    assert_works(probe, root / "usr")
    version = run("dpkg-deb", "--field", packages["rtprobe"], "Version").strip()
    assert version in run(root / "usr/bin/rtprobe", "version").split()
    assert "libseccomp" in run("dpkg-deb", "--field", packages["rtprobe"], "Built-Using")

    run("dpkg-deb", "--extract", packages["libnsinspect1"], root)
    run("dpkg-deb", "--extract", packages["libnsinspect-dev"], root)
    library, = root.glob("usr/lib/*/libnsinspect.so")
    run("cc", "-o", tmp_path / "namespaces", f"-I{root}/usr/include",
        root / "usr/share/doc/rtprobe/examples/library/namespaces.c", library)
    listing = run(tmp_path / "namespaces", env={"LD_LIBRARY_PATH": str(library.parent)})
    assert os.readlink("/proc/self/ns/net") in listing


def test_the_package_asks_for_what_the_scripts_install() -> None:
    control = (SOURCE / "debian/control").read_text()
    lists = (SOURCE / "scripts/packages").read_text()
    wanted = set(" ".join(re.findall(r"^(?:build|run) (.*)", lists, re.M)).split())
    implied = {"dpkg-dev", "gcc", "libc6-dev", "ninja-build"}
    assert wanted - implied - set(re.split(r"[\s,]+", control)) == set()


def test_as_a_subproject_that_needs_only_libc(release: Release, tmp_path: Path) -> None:
    release.unpack(tmp_path / "subprojects/rtprobe")
    shutil.copy(SOURCE / "examples/library/namespaces.c", tmp_path)
    (tmp_path / "meson.build").write_text("""project('user', 'c')
executable('namespaces', 'namespaces.c',
           dependencies: dependency('nsinspect', fallback: 'rtprobe'))
""")
    log = run("meson", "setup", "build", cwd=tmp_path,
              env=os.environ | {"PKG_CONFIG_LIBDIR": os.devnull, "PKG_CONFIG_PATH": ""})
    sought = re.findall(r"^rtprobe\| (?:Run-time dependency|Library|Program) (\S+)", log, re.M)
    assert set(sought) <= {"scdoc", "threads"}  # scdoc is optional; threads are in libc
    run("meson", "compile", "-C", "build", cwd=tmp_path)
    assert os.readlink("/proc/self/ns/net") in run(tmp_path / "build/namespaces")
