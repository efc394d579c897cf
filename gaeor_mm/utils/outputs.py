"""An output replaces only a file that the same command wrote, and has the format of its name."""

import mmap
import os
from collections.abc import Callable, Iterable
from pathlib import Path

from gaeor_mm.errors import InputError
from gaeor_mm.utils.files import PathLike

IsOurs = Callable[[Path], bool]


def holding(mark: str) -> IsOurs:
    """Knows a command's files by a text that it writes into each."""

    def holds(path: Path) -> bool:
        with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as view:
            return view.find(mark.encode()) >= 0

    return holds


def require_output(
    path: PathLike,
    suffixes: tuple[str, ...],
    is_ours: IsOurs,
    inputs: Iterable[object] = (),
) -> Path:
    """Refuse, before any work is done, an output that can't be written or would destroy a file."""
    path = Path(path).expanduser()
    if path.suffix.lower() not in suffixes:
        raise InputError(f"{path}: the name must end in {' or '.join(filter(None, suffixes))}")
    if path.exists():
        files = (Path(given).expanduser() for given in inputs if isinstance(given, str | Path))
        if any(file.exists() and path.samefile(file) for file in files):
            raise InputError(f"{path}: is an input too; give --out another name")
        if not path.is_file() or (path.stat().st_size and not is_ours(path)):
            raise InputError(
                f"{path}: exists, and is not this command's own output; move it, or change --out"
            )
    folder = next(parent for parent in path.absolute().parents if parent.exists())
    if not folder.is_dir() or not os.access(folder, os.W_OK):
        raise InputError(f"{path}: cannot be written, as {folder} is not a writable folder")
    return path
