"""Work on many files at once, in order and in bounded memory."""

import os
import sys
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import islice
from typing import TypeVar

from tqdm import tqdm

from gaeor_mm.errors import InputError

Item = TypeVar("Item")
Result = TypeVar("Result")


def cores() -> int:
    """How many processors this process may use, which a cluster's scheduler limits."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


THREADS = min(8, cores())


def in_threads(function: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
    """``map``, running a few items ahead of its reader."""
    pool = ThreadPoolExecutor(THREADS)
    ahead: deque[Future[Result]] = deque()
    try:
        for item in items:
            ahead.append(pool.submit(function, item))
            if len(ahead) > 4 * THREADS:
                yield ahead.popleft().result()
        while ahead:
            yield ahead.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)


def batches(items: Iterable[Item], size: int) -> Iterator[list[Item]]:
    stream = iter(items)
    while batch := list(islice(stream, size)):
        yield batch


def progress(items: Iterable[Item], doing: str, total: int) -> Iterable[Item]:
    """A bar on standard error, for work that takes more than a moment."""
    quiet = os.environ.get("RANK", "0") != "0"
    pause = 0.1 if sys.stderr.isatty() else 10  # seconds; a log file keeps every redrawing
    options = {"leave": False, "unit": "image", "delay": 1, "mininterval": pause}
    return tqdm(items, doing, total, disable=quiet, **options)


def read_each(
    read: Callable[[str], Result], paths: Sequence[str], doing: str
) -> Iterable[Result | InputError]:
    """What ``read`` gives for each file, or why it can't be read, with progress shown."""

    def attempt(path: str) -> Result | InputError:
        try:
            return read(path)
        except InputError as error:
            return type(error)(str(error))  # without the traceback, which holds the image

    return progress(in_threads(attempt, paths), doing, len(paths))
