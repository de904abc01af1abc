"""A faulty runtime: takes settings out of config.json, and then calls a real runtime.

    dropping.py RUNTIME ARGUMENT...

$DROP names the settings, as `rtprobe conform --list` does. Those in $LOOSEN are replaced with a
less strict value. The bundle's config.json is put back afterwards, so it still says what was asked.
"""

import json
import os
import subprocess
import sys
from typing import Any

Json = dict[str, Any]

USER_NAMESPACE = ["linux.namespaces.user", "linux.uidMappings", "linux.gidMappings"]
# What a runtime would refuse to be left with.
DEPENDENTS = {
    "linux.namespaces.mount": ["linux.maskedPaths", "linux.readonlyPaths"],
    "linux.namespaces.uts": ["hostname", "domainname"],
    "linux.namespaces.ipc": ["linux.sysctl"],
    "linux.namespaces.time": ["linux.timeOffsets"],
    **dict.fromkeys(USER_NAMESPACE, USER_NAMESPACE),
    "process.capabilities.permitted": ["process.capabilities.effective"],
    "linux.resources.memory.limit": ["linux.resources.memory.swap"],
    "linux.resources.cpu.quota": ["linux.resources.cpu.burst"],
}


def drop_from_mounts(config: Json, words: list[str]) -> None:
    if not words:
        config["mounts"] = [item for item in config["mounts"]
                            if item["destination"] not in ("/mnt/bind", "/mnt/tmpfs")]
    for item in config["mounts"]:
        if words == ["uidMappings"]:
            item.pop("uidMappings", None)
            item.pop("gidMappings", None)
        if words and item["destination"].startswith("/mnt/"):
            unwanted = "idmap" if words == ["uidMappings"] else words[1]
            item["options"] = [word for word in item["options"] if word.split("=")[0] != unwanted]


def drop(config: Json, setting: str) -> None:
    words = setting.split(".")
    if words[0] == "mounts":
        drop_from_mounts(config, words[1:])
    elif words[:2] == ["linux", "namespaces"]:
        config["linux"]["namespaces"] = [
            {key: value for key, value in item.items() if key != words[2]}
            for item in config["linux"]["namespaces"] if item["type"] != words[2]]
    elif setting == "process.args":
        config["process"]["args"] = [word for word in config["process"]["args"] if word]
    elif setting == "process.cwd":
        config["process"]["cwd"] = "/"
    else:
        for word in words[:-1]:
            config = config.get(word, {})
        config.pop(words[-1], None)


def loosen(config: Json, setting: str) -> None:
    """Where runc's default is the strictest value, dropping the setting would weaken nothing."""
    process, linux = config["process"], config["linux"]
    if setting.startswith("process.capabilities."):
        for name in "bounding", "permitted", "inheritable", "ambient":
            process["capabilities"].setdefault(name, []).append("CAP_NET_RAW")
    elif setting == "process.user.additionalGids":
        process["user"]["additionalGids"].append(0)
    elif setting == "linux.resources.devices":
        linux["resources"]["devices"] = [{"allow": True, "access": "rwm"}]
    elif setting == "linux.rootfsPropagation":
        linux["rootfsPropagation"] = "shared"
    elif setting == "linux.cgroupsPath":
        linux["cgroupsPath"] += "-elsewhere"
    else:
        drop_with_dependents(config, setting)


def drop_with_dependents(config: Json, setting: str) -> None:
    for name in setting, *DEPENDENTS.get(setting, []):
        drop(config, name)


def main(command: list[str]) -> int:
    is_exec = "--process" in command
    path = (command[command.index("--process") + 1] if is_exec
            else command[command.index("--bundle") + 1] + "/config.json")
    with open(path) as file:
        document = json.load(file)
    config = {"process": document} if is_exec else document
    for setting in os.environ.get("DROP", "").split():
        if not is_exec or setting.startswith("process."):
            drop_with_dependents(config, setting)
    for setting in os.environ.get("LOOSEN", "").split():
        loosen(config, setting)
    if "--console-socket" in command and not config["process"].get("terminal"):
        at = command.index("--console-socket")
        del command[at:at + 2]

    os.rename(path, path + ".asked")
    with open(path, "w") as file:
        json.dump(document, file)
    code = subprocess.call(command)
    os.rename(path + ".asked", path)
    return code


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
