"""Where things are kept, and writing a file whole or not at all."""

import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from gaeor_mm.errors import InputError

PathLike = str | os.PathLike[str]

_PACKAGE = Path(__file__).parent.parent
# A wheel holds the configs inside the package; a checkout has them beside it.
CONFIGS = _PACKAGE / "configs" if (_PACKAGE / "configs").is_dir() else _PACKAGE.parent / "configs"
PARTIAL = ".partial"


def cache_dir() -> Path:
    """The folder for what can be made again: resized scans, features and the demo's leaves."""
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "gaeor_mm"


@contextmanager
def whole_file(path: PathLike) -> Iterator[Path]:
    """Yield a scratch path to write, which takes the place of ``path`` if nothing goes wrong."""
    path = Path(path)
    if path.exists() and not path.is_file():
        raise InputError(f"{path}: cannot be written, as it is not an ordinary file")
    scratch = path.with_name(f".{uuid.uuid4().hex}{PARTIAL}")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        scratch.touch()
        mode = scratch.stat().st_mode
        yield scratch
        scratch.chmod(mode)  # Some writers replace the file with a private one.
        with scratch.open("rb+") as file:
            os.fsync(file.fileno())
        scratch.replace(path)
    except OSError as error:
        raise InputError(f"{path}: cannot be written: {error.strerror or error}") from error
    finally:
        if scratch.exists():
            scratch.unlink()


def write_text(path: PathLike, text: str) -> None:
    with whole_file(path) as scratch:
        scratch.write_text(text, encoding="utf-8", errors="replace")
