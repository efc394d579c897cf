"""Where things are kept, and writing a file whole or not at all."""

import itertools
import os
import shutil
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import lru_cache
from pathlib import Path

from filelock import FileLock

from gaeor_mm.errors import InputError
from gaeor_mm.utils.receipts import EDITABLE, is_edited, keep_receipt

PathLike = str | os.PathLike[str]

_PACKAGE = Path(__file__).parent.parent
# A wheel holds the configs inside the package; a checkout has them beside it.
CONFIGS = _PACKAGE / "configs" if (_PACKAGE / "configs").is_dir() else _PACKAGE.parent / "configs"
_PREFIX = ".gaeor-"
_PARTIAL = ".partial"


def cache_dir() -> Path:
    """The folder for what can be made again: resized scans, features and the demo's leaves."""
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "gaeor_mm"


def clear_partials(folder: Path) -> None:
    """Remove what killed runs left half-written in a folder, but not what is being written."""
    for partial in folder.glob(f"{_PREFIX}*{_PARTIAL}"):
        with suppress(OSError):  # Its writer holds the lock, or it is another user's.
            # A writer takes the lock before it makes any other file.
            if len(os.listdir(partial)) > 1:
                with FileLock(partial / "lock", timeout=0):
                    shutil.rmtree(partial, ignore_errors=True)


@lru_cache(maxsize=16)
def _clear_partials_once(folder: Path, second: int) -> None:
    """Spare a command that writes thousands of files from listing their folder for each."""
    clear_partials(folder)


@contextmanager
def _scratch_beside(target: Path) -> Iterator[Path]:
    """Yield an empty file in a folder of its own, which also catches a library's own drafts."""
    target.parent.mkdir(parents=True, exist_ok=True)
    _clear_partials_once(target.parent, int(time.monotonic()))
    with (
        tempfile.TemporaryDirectory(_PARTIAL, _PREFIX, target.parent, True) as folder,
        FileLock(Path(folder, "lock")),
    ):
        scratch = Path(folder, f"new{_PARTIAL}")
        scratch.touch()
        yield scratch


def _free_name(path: Path) -> Path:
    names = (path.with_stem(f"{path.stem}-{number}") for number in itertools.count(2))
    return next(name for name in names if not os.path.lexists(name))


@contextmanager
def whole_file(path: PathLike) -> Iterator[Path]:
    """Yield a scratch path to write, which takes the place of ``path`` if nothing goes wrong.

    The file keeps its mode and group, and a symbolic link is written through. A table, page or
    picture that somebody has edited is never replaced.
    """
    path = Path(path)
    target = Path(os.path.realpath(path))
    if os.path.lexists(target) and not target.is_file():
        raise InputError(f"{path}: cannot be written, as it is not an ordinary file")
    try:
        with _scratch_beside(target) as scratch:
            fresh = scratch.stat()
            yield scratch
            with scratch.open("rb+") as file:
                os.fsync(file.fileno())
            if path.suffix.lower() in EDITABLE:
                keep_receipt(scratch)
            kept = target.stat() if target.exists() else fresh
            if kept.st_gid != fresh.st_gid:
                with suppress(OSError):  # We may not belong to that group.
                    os.chown(scratch, -1, kept.st_gid)
            scratch.chmod(kept.st_mode)  # Some writers replace the file with a private one.
            if is_edited(path):
                other = scratch.replace(_free_name(target))
                raise InputError(f"{path}: was edited, so it is kept; the new output is {other}")
            scratch.replace(target)
    except OSError as error:
        raise InputError(f"{path}: cannot be written: {error.strerror or error}") from error


def write_text(path: PathLike, text: str) -> None:
    """Write a file in UTF-8, whole or not at all."""
    with whole_file(path) as scratch:
        scratch.write_text(text, encoding="utf-8", errors="replace")
