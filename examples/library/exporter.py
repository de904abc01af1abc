#!/usr/bin/python3
"""Prints the CPU time of each running container, as exporter.c does, through ctypes."""

import os
import re
import sys
from ctypes import CDLL, POINTER, Structure, byref, c_char_p, c_int, c_size_t, c_uint, c_void_p


class Identity(Structure):
    _fields_ = [("id", c_char_p), ("cgroup", c_char_p), ("pod_uid", c_char_p),
                ("enclosing", c_void_p), ("engine", c_int), ("qos", c_int), ("certainty", c_int),
                ("owner_uid", c_uint)]


class Container(Structure):
    _fields_ = [("identity", POINTER(Identity))]  # the later fields are not needed


nsi = CDLL("libnsinspect.so.1")
nsi.nsi_containers_count.restype = c_size_t
nsi.nsi_containers_get.restype = POINTER(Container)
nsi.nsi_engine_name.restype = c_char_p
resolver, containers = c_void_p(), c_void_p()


def cpu_seconds(cgroup: bytes) -> float | None:
    for controller, name, per_second in (b"cpuacct", "cpuacct.usage", 1e9), (None, "cpu.stat", 1e6):
        if (dir_fd := nsi.nsi_cgroup_open(resolver, controller, cgroup)) < 0:
            continue
        try:
            with open(os.open(name, os.O_RDONLY, dir_fd=dir_fd)) as file:
                return int(file.readline().split()[-1]) / per_second
        except OSError:  # the container has just ended
            return None
        finally:
            os.close(dir_fd)
    return None


if error := (nsi.nsi_resolver_new(None, byref(resolver))
             or nsi.nsi_containers_list(resolver, None, byref(containers))):
    sys.exit(f"cannot list the containers: {os.strerror(-error)}")
print("# TYPE container_cpu_seconds_total counter")
for index in range(nsi.nsi_containers_count(containers)):
    who = nsi.nsi_containers_get(containers, c_size_t(index)).contents.identity.contents
    # Users choose some ids, so leave out any that could break the format.
    if (seconds := cpu_seconds(who.cgroup)) is not None and re.fullmatch(rb"[\w.:@-]+", who.id):
        print(f'container_cpu_seconds_total{{id="{who.id.decode()}",'
              f'engine="{nsi.nsi_engine_name(who.engine).decode()}",'
              f'pod="{(who.pod_uid or b"").decode()}",uid="{who.owner_uid}"}} {seconds:f}')
nsi.nsi_containers_free(containers)
nsi.nsi_resolver_free(resolver)
