"""What a data set holds, whatever its layout on disk."""

import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

SPLITS = ("train", "val", "test")
SPLIT_NAMES = {
    **dict.fromkeys(["train", "training"], "train"),
    **dict.fromkeys(["val", "valid", "validation"], "val"),
    **dict.fromkeys(["test", "testing"], "test"),
}


class Sample(NamedTuple):
    path: str
    label: str
    split: str = ""  # one of SPLITS, or empty where the data gives none
    group: str = ""  # the plant, plot or photo whose images belong together


@dataclass
class Catalog:
    source: Path
    samples: list[Sample]
    classes: Sequence[str] = ()  # one list for all splits; by default, the labels in order
    notes: list[str] = field(default_factory=list)  # what was passed over or decided
    seeded: bool = False  # whether the split is ours

    def __post_init__(self) -> None:
        self.classes = tuple(self.classes or sorted({sample.label for sample in self.samples}))

    def split(self, name: str) -> list[Sample]:
        return [sample for sample in self.samples if sample.split == name]

    @property
    def scored_split(self) -> str:
        """The split that gives the final score: ``val`` stands in where there is no ``test``."""
        return "test" if self.split("test") or not self.split("val") else "val"


def clean_name(name: str) -> str:
    """One spelling of a class's name, since macOS stores accents apart from their letters."""
    return unicodedata.normalize("NFC", " ".join(name.split()))
