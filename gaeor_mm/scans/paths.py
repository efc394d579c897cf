"""Finding files on disk."""

import os
import unicodedata
from collections import Counter
from collections.abc import Iterable, Iterator
from functools import cache
from pathlib import Path, PureWindowsPath

from gaeor_mm.errors import InputError, listing

KINDS = "JPEG, PNG, TIFF, HEIC, AVIF, JPEG 2000, BMP or WebP"
IMAGE_SUFFIXES = (
    *(".jpg", ".jpeg", ".jpe", ".jfif", ".png", ".tif", ".tiff", ".bmp", ".webp"),
    *(".heic", ".heif", ".hif", ".avif", ".jp2", ".j2k", ".jpf", ".jpx"),
)
# The endings of the pictures that we draw. In a folder, these never count as scans.
EXPLAINED, PREDICTED, CUT_OUT, SHEET = (
    ".explained.png",
    ".predicted.png",
    ".cutout.png",
    ".sheet.png",
)
_CLUTTER = ("thumbs.db", "desktop.ini", "__macosx", "@eadir", "$recycle.bin")


def is_image(path: str | Path) -> bool:
    return os.fspath(path).lower().endswith(IMAGE_SUFFIXES)


def short_name(path: str | os.PathLike[str]) -> str:
    """Return a file's folder and name, which is all that a picture or a page shows of its path."""
    return "/".join(Path(path).parts[-2:])


def entries(folder: Path) -> list[Path]:
    """A folder's contents in order, without hidden files and what operating systems leave."""
    try:
        names = sorted(os.listdir(folder))
    except OSError as error:
        raise InputError(f"{folder}: cannot be listed: {error.strerror}") from error
    return [folder / name for name in names if name[0] != "." and name.lower() not in _CLUTTER]


def _walk(folder: Path, above: tuple[Path, ...] = ()) -> Iterator[Path]:
    """Every file under a folder, through links too unless they lead in a circle."""
    if (real := folder.resolve()) not in above:
        for entry in entries(folder):
            yield from _walk(entry, (*above, real)) if entry.is_dir() else [entry]


def passed_over(what: str, paths: Iterable[Path], folder: Path) -> list[str]:
    """A note, if there are any such paths."""
    names = [path.relative_to(folder) for path in paths]
    return [f"passed over {what} ({len(names)}): {listing(names)}"] if names else []


def images_under(folder: Path) -> tuple[list[Path], list[str]]:
    """The scans under a folder, and notes on its other files."""
    scans: list[Path] = []
    others: list[Path] = []
    figures = []
    for path in _walk(folder):
        if path.name.endswith((EXPLAINED, PREDICTED, CUT_OUT, SHEET)):
            figures.append(path)
        else:
            (scans if is_image(path) else others).append(path)
    notes = passed_over(f"files that are not {KINDS}", others, folder)
    return scans, notes + passed_over("gaeor's own pictures", figures, folder)


def distinct_stems(paths: Iterable[str]) -> list[str]:
    """A name for each image's outputs. Equal ones are numbered, as any file system tells them."""
    stems, taken = [], set()
    next_number: Counter[str] = Counter()
    for path in paths:
        stem = name = Path(path).stem
        while name.casefold() in taken:
            next_number[stem] += 1
            name = f"{stem}-{next_number[stem] + 1}"
        taken.add(name.casefold())
        stems.append(name)
    return stems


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
        for name in sorted(os.listdir(folder)) if os.path.isdir(folder) else []:
            spellings.setdefault(_folded(name), []).append(name)
            if is_image(name):  # A list may leave the ending out.
                spellings.setdefault(_folded(name.rpartition(".")[0]) + "/", []).append(name)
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

    def _image_at(self, name: str) -> str | None:
        if os.path.isfile(path := self(name)):
            return path
        folder, stem = os.path.split(path)
        matches = self._spellings(folder or ".").get(_folded(stem) + "/", [])
        if len(matches) > 1:
            raise InputError(f"{name!r} could be {listing(matches)}; give its ending")
        return os.path.join(folder, matches[0]) if matches else None

    def image(self, name: str) -> str:
        """An image, which may lack its ending, lie in ``images/``, or be named on another machine.

        One that isn't found keeps its name, so that reading it says what is wrong.
        """
        written = PureWindowsPath(name)
        tries = [name, f"images/{name}"]
        if written.anchor and not os.path.isdir(os.path.dirname(self(name))):
            tails = ["/".join(written.parts[start:]) for start in range(1, len(written.parts))]
            tries = [name, *(f"{base}{tail}" for tail in tails for base in ("", "images/"))]
            tries += [f"../{tail}" for tail in tails[:-1]]
        return next(filter(None, map(self._image_at, tries)), self(name))
