"""--image with archives: what a container then sees, and what is refused."""

import gzip
import hashlib
import io
import json
import lzma
import subprocess
import tarfile
from pathlib import Path

import pytest

from engines import busybox_layer, docker_archive, tar_of
from harness import BUILD, Json, Probe, require

LOWER = tar_of({"data/kept": b"old", "data/gone": b"", "data/tree/leaf": b"",
                "data/opaque/old": b"", "data/target/file": b"", "data/turns/into-a-file": b""},
               {"data/was-a-link": "target", "data/absolute": "/data/target"})
UPPER = tar_of({"data/opaque/new": b"", "data/opaque/.wh..wh..opq": b"", "data/.wh.gone": b"",
                "data/.wh.tree": b"", "data/kept": b"new", "data/turns": b"", "data/größe": b"",
                "data/was-a-link/": b"", "data/was-a-link/.wh..wh..opq": b"",
                "data/absolute/through": b""})
MERGED = ["new", "./größe", "./kept", "./opaque/new", "./target/file", "./target/through",
          "./turns"]


def oci_files(layers: list[bytes]) -> dict[str, bytes]:
    """An index within an index, with an image for another machine in it."""
    files = {"oci-layout": b'{"imageLayoutVersion": "1.0.0"}'}

    def add(blob: bytes | Json) -> Json:
        content = blob if isinstance(blob, bytes) else json.dumps(blob).encode()
        digest = hashlib.sha256(content).hexdigest()
        files[f"blobs/sha256/{digest}"] = content
        return {"digest": f"sha256:{digest}", "size": len(content)}

    ours = add({"layers": [add(gzip.compress(layer, 1)) for layer in layers]})
    foreign = add({"layers": []}) | {"platform": {"os": "linux", "architecture": "s390x"}}
    files["index.json"] = json.dumps({"manifests": [add({"manifests": [foreign, ours]})]}).encode()
    return files


def inside(probe: Probe, image: Path, script: str) -> list[str]:
    return probe.run("shell", "--image", image, "--", "sh", "-c", script).stdout.split()


@pytest.mark.parametrize("form", ["docker", "oci", "layout"])
def test_layers_are_merged_with_their_whiteouts(probe: Probe, tmp_path: Path, form: str) -> None:
    require("busybox")
    layers = [busybox_layer(), LOWER, UPPER]
    image = tmp_path / "an image"
    if form == "layout":
        for name, content in oci_files(layers).items():
            (image / name).parent.mkdir(parents=True, exist_ok=True)
            (image / name).write_bytes(content)
    else:
        image.write_bytes(docker_archive(layers) if form == "docker" else tar_of(oci_files(layers)))
    assert inside(probe, image, "cd /data; cat kept; echo; find . -type f | sort") == MERGED


def entry(name: str, kind: bytes = tarfile.REGTYPE, **fields: object) -> tarfile.TarInfo:
    member = tarfile.TarInfo(name)
    member.type = kind
    for field, value in fields.items():
        setattr(member, field, value)
    return member


def tar_with(*members: tarfile.TarInfo) -> bytes:
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w") as archive:
        for member in members:
            archive.addfile(member)
    return buffer.getvalue()


def test_root_filesystem_tar_keeps_owners_and_links(probe: Probe, tmp_path: Path) -> None:
    require("busybox")
    image = tmp_path / "rootfs.tar.xz"
    image.write_bytes(lzma.compress(tar_with(
        entry("./manifest.json"), entry("./etc/tool", mode=0o4750, uid=12, gid=34),
        entry("./etc/twin", tarfile.LNKTYPE, linkname="./etc/tool"),
        entry("./etc/tool", tarfile.LNKTYPE, linkname="etc/tool"),
        entry("./etc/disk", tarfile.BLKTYPE, devmajor=8))))
    script = "stat -c '%a %u %g %h' /etc/twin; test -e /etc/disk || echo none"
    assert inside(probe, image, script) == ["750", "12", "34", "2", "none"]


def test_an_image_cannot_replace_our_programs(probe: Probe, tmp_path: Path) -> None:
    require("busybox")
    image = tmp_path / "rootfs.tar"
    image.write_bytes(tar_of({"rtprobe/payload": b"stale"}))
    size = (BUILD / "workloads" / "payload").stat().st_size
    assert inside(probe, image, "stat -c %s /rtprobe/payload") == [str(size)]


@pytest.mark.parametrize("case", ["dots", "symlink", "hardlink", "whiteout", "layer"])
def test_entries_that_point_outside_are_refused(probe: Probe, tmp_path: Path, case: str) -> None:
    outside = tmp_path / "outside"
    outside.mkdir()
    (outside / "secret").write_bytes(tar_with())
    climb = "../" * 12 + str(outside)
    image = tmp_path / "image.tar"
    image.write_bytes({
        "dots": tar_with(entry(f"{climb}/planted")),
        "symlink": tar_with(entry("way", tarfile.SYMTYPE, linkname=str(outside)),
                            entry("way/planted")),
        "hardlink": tar_with(entry("twin", tarfile.LNKTYPE, linkname=f"{outside}/secret")),
        "whiteout": docker_archive([tar_with(entry(".wh..."))]),
        "layer": tar_of({"manifest.json": json.dumps([{"Layers": [f"{climb}/secret"]}]).encode()}),
    }[case])
    done = probe.run("lifecycle", "--runtime", "builtin", "--image", image, code=2)
    assert ("cannot open" if case == "layer" else "outside") in done.stderr
    assert [(path.name, path.stat().st_nlink) for path in outside.iterdir()] == [("secret", 1)]


@pytest.mark.parametrize("content, cause", [
    (b"", "not a tar archive"),
    (b"FROM alpine\n" * 99, "not a tar archive"),
    (tar_of({"file": bytes(9000)})[:3000], "Truncated"),
    (tar_with(entry("huge", size=1 << 40)), "more than 64 GiB"),
    (tar_with(entry("a/" * 200 + "file")), "directories deep"),
    (tar_of({"manifest.json": b"[{"}), "manifest.json"),
    (tar_of({"manifest.json": b"[{}, {}]"}), "several images"),
    (tar_of({"oci-layout": b"", "index.json": b'{"manifests": []}'}), "no image for"),
    (bytes(1 << 20), "a file of zeros"),
    (gzip.compress(bytes(1 << 20)), "a gzip file, in which there are no files"),
    (bytes(5000) + b"data", "begins with 5000 zeros"),
    (b"hsqs" + bytes(9000), "a squashfs filesystem image"),
    (tar_of({"app.tar": LOWER}), 'only "app.tar", which is a tar archive'),
    (tar_of({"out/a.sum": b"0", "out/app.tgz": gzip.compress(LOWER)}), "which is a gzip file"),
    (tar_of({"root/etc/a": b"", "root/bin/a": b"", "root/usr/a": b""}), 'the directory "root"'),
], ids=lambda value: value if isinstance(value, str) else "")
def test_bad_archives_name_the_cause(probe: Probe, tmp_path: Path, content: bytes,
                                     cause: str) -> None:
    (tmp_path / "image").write_bytes(content)
    done = probe.run("lifecycle", "--runtime", "builtin", "--image", tmp_path / "image", code=2)
    assert cause in done.stderr


def test_a_filesystem_image_is_refused(probe: Probe, tmp_path: Path) -> None:
    require("mkfs.ext4")
    image = tmp_path / "root.img"
    subprocess.run(["mkfs.ext4", "-q", image, "4M"], check=True, capture_output=True)
    for command in "lifecycle", "audit":
        assert "ext4 filesystem image" in probe.run(command, "--image", image, code=2).stderr


def test_a_name_needs_an_engine_of_the_users(cli: Probe) -> None:
    for arguments in ["builtin"], ["docker:runc", "--private-daemon"]:
        done = cli.run("lifecycle", "--image", "alpine:3", "--runtime", *arguments, code=2)
        assert "docker save" in done.stderr
    assert "No such file" in cli.run("lifecycle", "--image", "lost.tar", code=2).stderr
