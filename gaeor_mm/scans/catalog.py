"""What a data set holds, whatever its layout on disk."""

import os
import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple, TypedDict

SPLITS = ("train", "val", "test")
_SPLIT_NAME = re.compile(r"(train|val|test)(ing|id|idation)?([ _-]?(set|data|images|split))?")


class Sample(NamedTuple):
    path: str
    label: str
    split: str = ""  # one of SPLITS, or empty where the data gives none
    group: str = ""  # Images with one group's name belong together, whatever their labels.
    leaf: int = 0  # which of the image's leaves, from 1; 0 for the image as a whole


class Choices(TypedDict, total=False):
    """The user's word on what the data leaves in doubt."""

    label_column: str
    group_column: str  # "none" for no groups
    class_level: int  # which of nested folders name the classes, from 1


@dataclass
class Catalog:
    source: Path
    samples: list[Sample]
    classes: Sequence[str] = ()  # one list for all splits; by default, the labels in order
    notes: list[str] = field(default_factory=list)  # what was passed over or decided
    read_as: str = ""  # the layout, and which columns gave what
    seeded: bool = False  # whether the split is ours
    cells: list[dict[str, str]] = field(default_factory=list)  # a table's row for each sample

    def __post_init__(self) -> None:
        self.classes = tuple(self.classes or sorted({sample.label for sample in self.samples}))

    def split(self, name: str) -> list[Sample]:
        return [sample for sample in self.samples if sample.split == name]

    @property
    def has_split(self) -> bool:
        return any(sample.split for sample in self.samples)

    @property
    def training(self) -> list[Sample]:
        """The images to learn from: all of them, where there is no split."""
        return self.split("train") if self.has_split else self.samples

    @property
    def scored_split(self) -> str:
        """The split that gives the final score: ``val`` stands in where there is no ``test``."""
        return "test" if self.split("test") or not self.split("val") else "val"

    def short(self, path: str) -> str:
        """A file's name for notes and pages, which get passed around: it tells no whereabouts."""
        folder = self.source if self.source.is_dir() else self.source.parent
        whole, folder = Path(os.path.abspath(path)), Path(os.path.abspath(folder))
        if whole.is_relative_to(folder) and (folder == self.source.absolute() or not self.cells):
            return whole.relative_to(folder).as_posix()
        labels = {part for part in whole.parts[-3:-1] if clean_name(part) in self.classes}
        return "/".join([*labels, whole.name])


def split_named(name: str) -> str:
    """The split that a folder or cell names, or nothing."""
    found = _SPLIT_NAME.fullmatch(name.lower())
    return found[1] if found else ""


def clean_name(name: str) -> str:
    """One spelling of a name: accents joined to their letters, and no invisible characters."""
    shown = (c for c in name if c.isspace() or unicodedata.category(c) not in ("Cf", "Cc"))
    visible = "".join(shown)
    return unicodedata.normalize("NFC", " ".join(visible.split()))


def bare_name(name: str) -> str:
    """What is left of a name without letter case, accents and the choice of word separator."""
    letters = re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFKD", name)).casefold()
    return re.sub(r"(?<=\w)[\s_\-\u2010-\u2015]+(?=\w)", " ", letters)
