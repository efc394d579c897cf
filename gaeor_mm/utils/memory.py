"""How much memory there is, sharing it among threads, and tuning how it is freed."""

import atexit
import ctypes
import gc
import os
import platform
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

_M_TRIM_THRESHOLD, _M_MMAP_MAX = -1, -4


def reuse_freed_memory() -> None:
    """Have glibc keep large blocks for the next step.

    By default it returns each to the kernel, and every step then faults its activations in afresh.
    """
    if platform.libc_ver()[0] == "glibc":
        libc = ctypes.CDLL(None)
        libc.mallopt(_M_MMAP_MAX, 0)
        libc.mallopt(_M_TRIM_THRESHOLD, 2**31 - 1)


def collect_garbage_seldom() -> None:
    """Searching PyTorch's objects for cycles, on import and at exit, slows a short command."""
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)


def usable_memory() -> int:
    """The bytes that this process can count on: the machine's, or less under a limit."""
    import psutil

    limits = [psutil.virtual_memory().total]
    for name in ("memory.max", "memory/memory.limit_in_bytes"):  # a container's
        with suppress(OSError, ValueError):
            limits.append(int(Path("/sys/fs/cgroup", name).read_text()))
    if hasattr(psutil, "RLIMIT_AS"):
        limits.append(psutil.Process().rlimit(psutil.RLIMIT_AS)[0])
    return min(limit for limit in limits if limit > 0) // int(os.environ.get("LOCAL_WORLD_SIZE", 1))


class Budget:
    """Makes threads wait until their bytes fit. One that is alone never waits."""

    def __init__(self, total: int) -> None:
        self.total, self.taken, self.changed = total, 0, threading.Condition()

    @contextmanager
    def hold(self, size: int) -> Iterator[None]:
        with self.changed:
            self.changed.wait_for(lambda: not self.taken or self.taken + size <= self.total)
            self.taken += size
        try:
            yield
        finally:
            with self.changed:
                self.taken -= size
                self.changed.notify_all()
