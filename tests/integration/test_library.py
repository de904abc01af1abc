"""libnsinspect as a tool's author gets it: installed, and found through pkg-config."""

import ctypes
import os
import re
import subprocess
from pathlib import Path

import pytest

from harness import SOURCE, require, require_root
from staging import Stage, namespace_of

pytestmark = pytest.mark.once


def output(*argv: object, **options: object) -> str:
    return subprocess.check_output(list(map(str, argv)), text=True, **options)


@pytest.fixture(scope="module")
def prefix(tmp_path_factory: pytest.TempPathFactory) -> Path:
    require("meson", "cc", "pkg-config")
    directory = tmp_path_factory.mktemp("library")
    output("meson", "setup", directory / "build", SOURCE, "--prefix", directory, "--libdir=lib",
           "-Dtools=disabled", "--buildtype=plain")
    output("meson", "install", "-C", directory / "build")
    return directory


def flags(prefix: Path, *options: str) -> list[str]:
    return output("pkg-config", "--cflags", "--libs", *options, "nsinspect",
                  env=os.environ | {"PKG_CONFIG_PATH": str(prefix / "lib/pkgconfig")}).split()


def build(prefix: Path, name: str, static: bool) -> Path:
    program = prefix / f"{name}-{static}"
    linking = ["-static", *flags(prefix, "--static")] if static else [
        *flags(prefix), f"-Wl,-rpath,{prefix}/lib"]
    output("cc", "-Wall", "-Wextra", "-Werror", "-o", program,
           SOURCE / "examples/library" / f"{name}.c", *linking)
    return program


@pytest.mark.parametrize("static", [False, True], ids=["shared", "static"])
def test_examples(prefix: Path, static: bool) -> None:
    namespaces, inside, confined, identify = (
        build(prefix, name, static) for name in ("namespaces", "inside", "confined", "identify"))
    assert f"net:[{namespace_of('self', 'net')}]" in output(namespaces)
    require_root()
    require("runc", "busybox")
    with Stage() as stage:
        name = os.urandom(32).hex()
        container = stage.run(edit=lambda config: config.update(hostname="island"),
                              cgroup=f"{stage.cgroup}/docker/{name}")
        pid = container.exec_sleep()
        inner = Path(f"/proc/{pid}/status").read_text().split("NSpid:")[1].split()[1]
        expected = f"PID {inner} on island, whose init is {container.pid} here\n"
        assert output(inside, pid) == expected
        assert output(inside, pid, "/proc") == expected  # by NSpid, as on older kernels
        rootless = stage.spawn_sleep("unshare", "-Urupf")
        assert output(inside, rootless).startswith("PID 1 on")

        assert output(identify, pid).startswith(f"{pid}: docker {name}, pod none, user 0 (")
        assert output(confined, pid) == ""
        intruder = stage.spawn_sleep("nsenter", "--target", container.pid, "--pid")
        with pytest.raises(subprocess.CalledProcessError) as failure:
            output(confined, container.pid)
        assert failure.value.output == f"pid.intruder {intruder}\n"


def test_header_is_cxx(prefix: Path) -> None:
    require("c++")
    source = """#include <nsinspect.h>
        int main() {
            nsi_query query = NSI_QUERY_INIT;
            nsi_container container = NSI_CONTAINER_INIT;
            nsi_check_options options = NSI_CHECK_OPTIONS_INIT;
            nsi_resolver_options resolving = NSI_RESOLVER_OPTIONS_INIT;
            nsi_list_options listing = NSI_LIST_OPTIONS_INIT;
        #if NSI_VERSION >= NSI_MAKE_VERSION(1, 2, 0)
            return !(query.size && container.size && options.size && resolving.size &&
                     listing.size && nsi_version() == NSI_VERSION);
        #else
            return 1;
        #endif
        }"""
    output("c++", "-std=c++11", "-Wall", "-Wextra", "-Wpedantic", "-Werror", "-o", prefix / "cxx",
           "-xc++", "-", *flags(prefix), f"-Wl,-rpath,{prefix}/lib", input=source)
    output(prefix / "cxx")
    version = ctypes.CDLL(str(prefix / "lib/libnsinspect.so")).nsi_version()
    assert (prefix / "lib/libnsinspect.so.{}.{}.{}".format(*version.to_bytes(3, "big"))).exists()


def test_exports_what_the_headers_declare_and_needs_only_libc(prefix: Path) -> None:
    library = prefix / "lib/libnsinspect.so"
    headers = "".join(path.read_text() for path in prefix.glob("include/nsinspect/*.h"))
    declared = set(re.findall(r"^NSI_API [^(]*\b(nsi_\w+)\(", headers, re.MULTILINE))
    symbols = output("nm", "--dynamic", "--defined-only", library)
    assert set(re.findall(r" T (\S+)@@NSINSPECT_1\.\d+$", symbols, re.MULTILINE)) == declared
    assert len(re.findall(r" T ", symbols)) == len(declared)
    assert re.findall(r"NEEDED +(\S+)", output("objdump", "-p", library)) == ["libc.so.6"]
    manual = (SOURCE / "man/libnsinspect.3.scd").read_text().replace("\\", "")
    assert {name for name in declared if name not in manual} == set()
