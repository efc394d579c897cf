"""An output replaces only a file that the same command wrote, and that nobody has changed."""

import mmap
import os
from collections.abc import Callable, Iterable
from pathlib import Path

from gaeor_mm.errors import InputError
from gaeor_mm.utils.files import PathLike
from gaeor_mm.utils.receipts import is_edited

IsOurs = Callable[[Path], bool]


def holding(mark: str) -> IsOurs:
    """Return a test that knows a command's files by a text that it writes into each."""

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
    """Refuse, before any work is done, an output that can't be written or would destroy a file.

    Args:
        path: Where the output is to go.
        suffixes: The endings that its name may have.
        is_ours: Tells whether a file is of the kind that this command writes.
        inputs: What the command reads. Only the paths among them count.
    """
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
        if is_edited(path):
            raise InputError(
                f"{path}: may have been edited, as it is not this command's own output byte for "
                "byte; move or delete it, or change --out"
            )
        if not os.access(path, os.W_OK):
            raise InputError(f"{path}: is read-only; move it, or change --out")
    folder = next(parent for parent in Path(os.path.realpath(path)).parents if parent.exists())
    if not folder.is_dir() or not os.access(folder, os.W_OK):
        raise InputError(f"{path}: cannot be written, as {folder} is not a writable folder")
    return path
