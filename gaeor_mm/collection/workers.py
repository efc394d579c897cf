"""Threads that each run a network on cores of their own."""

import os
import threading
from concurrent.futures import ThreadPoolExecutor
from functools import lru_cache

import torch

from gaeor_mm.utils.threads import THREADS


def network_workers() -> ThreadPoolExecutor:
    """Return the pool of this process, as its threads do not live through a fork."""
    return _pool(os.getpid(), torch.get_num_threads())


@lru_cache(maxsize=1)
def _pool(process: int, cores: int) -> ThreadPoolExecutor:
    """Return a pool that shares out PyTorch's cores among its threads.

    One image on each core is faster than all cores on one batch, which wait for each other after
    every layer. And an image's result then does not depend on what else is in the batch.
    """
    count = min(THREADS, cores)
    pool = ThreadPoolExecutor(count)
    all_started = threading.Barrier(count)

    def take_share(_: int) -> None:
        torch.get_num_threads()  # A thread's first call would undo an earlier setting.
        torch.set_num_threads(cores // count)
        all_started.wait()

    list(pool.map(take_share, range(count)))
    torch.set_num_threads(cores)  # The setting is each thread's own, but new ones take the last.
    return pool
