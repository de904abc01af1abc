"""Packs a server as a bundle or as an image, for --ready."""

import copy
import io
import json
import tarfile
from pathlib import Path

from engines import docker_archive, tar_of
from harness import BUILD
from oci import CONFIG


def server_layer() -> bytes:
    """Holds tests/programs/server.c as /server."""
    return tar_of({"server": (BUILD / "tests" / "server").read_bytes()})


def make_bundle(directory: Path, layer: bytes, *command: object, own_network: bool = True) -> Path:
    config = copy.deepcopy(CONFIG)
    config["process"]["args"] = [str(word) for word in command]
    config["linux"]["namespaces"] = [item for item in config["linux"]["namespaces"]
                                     if own_network or item["type"] != "network"]
    del config["linux"]["seccomp"]
    with tarfile.open(fileobj=io.BytesIO(layer)) as archive:
        archive.extractall(directory / "rootfs")
    (directory / "config.json").write_text(json.dumps(config))
    return directory


def make_image(path: Path, layer: bytes, *command: object) -> Path:
    path.write_bytes(docker_archive([layer], settings={"Cmd": [*map(str, command)]}))
    return path
