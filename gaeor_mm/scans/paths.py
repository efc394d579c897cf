"""Finding files on disk."""

import os
import unicodedata
from collections.abc import Iterable, Iterator
from functools import cache
from pathlib import Path

from gaeor_mm.errors import InputError
from gaeor_mm.utils.files import PathLike

IMAGE_SUFFIXES = (".jpg", ".jpeg", ".png", ".tif", ".tiff", ".bmp", ".webp")
_CLUTTER = ("thumbs.db", "desktop.ini", "__macosx", "@eadir", "$recycle.bin")


def is_image(path: PathLike) -> bool:
    return os.fspath(path).lower().endswith(IMAGE_SUFFIXES)


def entries(folder: Path) -> list[Path]:
    """A folder's contents in order, without hidden files and what operating systems leave."""
    try:
        names = sorted(os.listdir(folder))
    except OSError as error:
        raise InputError(f"{folder}: cannot be listed: {error.strerror}") from error
    return [folder / name for name in names if name[0] != "." and name.lower() not in _CLUTTER]


def walk(folder: Path, above: tuple[Path, ...] = ()) -> Iterator[Path]:
    """Every file under a folder, through links too unless they lead in a circle."""
    if (real := folder.resolve()) not in above:
        for entry in entries(folder):
            yield from walk(entry, (*above, real)) if entry.is_dir() else [entry]


def find_images(paths: PathLike | Iterable[PathLike]) -> list[str]:
    """The images among files and folders.

    A file that is named outright counts as an image, so that reading it says what is wrong.
    """
    images = []
    for given in [paths] if isinstance(paths, str | os.PathLike) else paths:
        path = Path(given).expanduser()
        found = list(filter(is_image, map(str, walk(path)))) if path.is_dir() else [str(path)]
        if not found:
            raise InputError(f"{path}: holds no JPEG, PNG, TIFF, BMP or WebP image")
        images += found
    return images


def _folded(name: str) -> str:
    return unicodedata.normalize("NFC", name).casefold()


class Locator:
    """Finds the files that a list names, though it was written where letter case doesn't count."""

    def __init__(self, folder: Path) -> None:
        self.folder = str(folder)
        self._spellings = cache(self._list)

    @staticmethod
    def _list(folder: str) -> dict[str, list[str]]:
        spellings: dict[str, list[str]] = {}
        for name in os.listdir(folder) if os.path.isdir(folder) else []:
            spellings.setdefault(_folded(name), []).append(name)
        return spellings

    def _respell(self, path: str) -> str:
        folder, name = os.path.split(path)
        if os.path.exists(path) or not name:
            return path
        folder = self._respell(folder)
        matches = self._spellings(folder or ".").get(_folded(name), [])
        return os.path.join(folder, matches[0] if len(matches) == 1 else name)

    def __call__(self, name: str) -> str:
        return self._respell(os.path.join(self.folder, name.replace("\\", "/")))


def read_text(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        raise InputError(f"{path}: is not UTF-8 text; save it as UTF-8 (CSV UTF-8)") from error
    except OSError as error:
        raise InputError(f"{path}: cannot be read: {error.strerror}") from error


def read_lines(path: Path) -> list[tuple[int, str]]:
    """The lines that hold anything, stripped, with their numbers."""
    lines = enumerate(read_text(path).split("\n"), start=1)
    return [(number, line.strip()) for number, line in lines if line.strip()]
