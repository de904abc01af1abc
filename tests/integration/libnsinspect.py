"""The built libnsinspect's containers and namespaces, through ctypes."""

import errno
import json
import sys
from ctypes import (CDLL, POINTER, Structure, byref, c_bool, c_char_p, c_int, c_size_t, c_uint,
                    c_uint64, c_void_p, cast, sizeof)
from typing import Any

from harness import BUILD, Json


class Identity(Structure):
    _fields_ = [("id", c_char_p), ("cgroup", c_char_p), ("pod_uid", c_char_p),
                ("enclosing", c_void_p), ("engine", c_int), ("qos", c_int), ("certainty", c_int),
                ("owner_uid", c_uint), ("rootless", c_bool)]


class Listed(Structure):
    """A task starts with its PID, so a pointer to one is read as a pointer to an int."""

    _fields_ = [("identity", c_void_p), ("record", c_void_p), ("init", POINTER(c_int)),
                ("members", POINTER(POINTER(c_int))), ("member_count", c_size_t)]


class ResolverOptions(Structure):
    _fields_ = [("size", c_size_t), ("proc_root", c_char_p), ("trusted", POINTER(c_char_p))]


class Query(Structure):
    _fields_ = [("size", c_size_t), ("proc_root", c_char_p), ("fields", c_uint), ("kinds", c_uint)]


class Library:
    """With `as_host`, the cgroup namespace that the tests run in counts as the host's."""

    def __init__(self, *trusted_parents: str, as_host: bool = True) -> None:
        trusted_parents += ("/",) * as_host
        self.nsi = CDLL(str(BUILD / "lib/libnsinspect.so"))
        self.resolver = c_void_p()
        parents = (c_char_p * (len(trusted_parents) + 1))(*map(str.encode, trusted_parents))
        options = ResolverOptions(sizeof(ResolverOptions), None, parents)
        assert self.nsi.nsi_resolver_new(byref(options), byref(self.resolver)) == 0

    def __del__(self) -> None:
        self.nsi.nsi_resolver_free(self.resolver)

    def _function(self, name: str, returns: Any) -> Any:
        function = getattr(self.nsi, name)
        function.restype = returns
        return function

    def _describe(self, address: int) -> Json:
        identity = cast(address, POINTER(Identity)).contents
        return {
            "id": identity.id.decode(), "cgroup": identity.cgroup.decode(),
            "pod_uid": identity.pod_uid and identity.pod_uid.decode(),
            "enclosing": identity.enclosing and self._describe(identity.enclosing),
            "owner_uid": identity.owner_uid, "rootless": identity.rootless,
        } | {key: self._function(f"nsi_{key}_name", c_char_p)(getattr(identity, key)).decode()
             for key in ("engine", "qos", "certainty")}

    def _identify(self, suffix: str, *args: object) -> Json:
        """Returns the identity's fields, or "error" with an errno's name."""
        found = c_void_p()
        r = getattr(self.nsi, f"nsi_container_identify{suffix}")(self.resolver, *args, byref(found))
        answer = self._describe(found.value) if found.value else {"error": errno.errorcode[-r]}
        self.nsi.nsi_identity_free(found)
        return answer

    def of_pid(self, pid: int) -> Json:
        return self._identify("", pid)

    def of_pidfd(self, pidfd: int) -> Json:
        return self._identify("_pidfd", pidfd)

    def of_path(self, controller: str, path: str) -> Json:
        return self._identify("_cgroup", controller.encode(), path.encode())

    def of_id(self, controller: str, cgroup_id: int) -> Json:
        return self._identify("_cgroup_id", controller.encode(), c_uint64(cgroup_id))

    def open_cgroup(self, controller: str, path: str) -> int:
        return int(self.nsi.nsi_cgroup_open(self.resolver, controller.encode(), path.encode()))

    def members(self) -> dict[str, list[int]]:
        """The PIDs in each running container, by its id. Init's comes first."""
        listing, found = c_void_p(), {}
        assert self.nsi.nsi_containers_list(self.resolver, None, byref(listing)) == 0
        get = self._function("nsi_containers_get", POINTER(Listed))
        for index in range(self.nsi.nsi_containers_count(listing)):
            each = get(listing, c_size_t(index)).contents
            pids = [each.members[i][0] for i in range(each.member_count)]
            found[self._describe(each.identity)["id"]] = sorted(
                pids, key=lambda pid: pid != each.init[0])
        self.nsi.nsi_containers_free(listing)
        return found

    def open_namespace(self, inode: int) -> int:
        """Takes a snapshot of everything, and opens one of its namespaces."""
        snapshot, query = c_void_p(), Query(sizeof(Query), None, 0x1f8, 0xff)
        assert self.nsi.nsi_snapshot_take(byref(query), byref(snapshot)) == 0
        ns = self._function("nsi_snapshot_find_namespace", c_void_p)(snapshot, c_uint64(inode))
        fd = self.nsi.nsi_namespace_open(snapshot, c_void_p(ns)) if ns else -errno.ENOENT
        self.nsi.nsi_snapshot_free(snapshot)
        return int(fd)


if __name__ == "__main__":  # for another user or namespace: [TRUSTED_PARENT]... <CALLS
    library = Library(*sys.argv[1:], as_host=False)
    print(json.dumps([getattr(library, name)(*args) for name, *args in json.load(sys.stdin)]))
