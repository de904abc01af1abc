"""The QEMU command line that the guests of tests/guest and tests/hosts share."""


def qemu_command(cpu: str, memory_mib: int, kernel_options: str) -> list[str]:
    """A machine with two emulated CPUs and no devices. QEMU exits if its kernel panics."""
    return [
        "qemu-system-x86_64", "-cpu", cpu, "-smp", "2", "-m", str(memory_mib),
        # Linux patches its own code when a CPU quota is set or a tracepoint is enabled. With a
        # thread for each CPU, QEMU can keep a translation of the half-patched code, and the kernel
        # then panics with "Oops: int3".
        "-accel", "tcg,thread=single",
        "-nodefaults", "-display", "none", "-no-reboot",
        # With random addresses, QEMU translates a program again each time that it starts.
        "-append", f"console=ttyS0 quiet panic=-1 mitigations=off norandmaps {kernel_options}"]
