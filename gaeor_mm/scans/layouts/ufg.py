"""The layout of the UFG benchmarks: ``images/``, and ``anno/SPLIT.txt`` with labels from 1."""

import re
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from gaeor_mm.errors import InputError, listing
from gaeor_mm.scans.catalog import SPLITS, Catalog, Sample, clean_name
from gaeor_mm.scans.paths import Locator
from gaeor_mm.scans.text import read_lines

_LINE = re.compile(r"(.+?)[\s,;]+([0-9]+)")


def is_ufg(root: Path) -> bool:
    return any(Path(Locator(root)(f"anno/{split}.txt")).is_file() for split in SPLITS)


def find_ufg(root: Path, folders: Sequence[str]) -> Path | None:
    """A benchmark's folder: one of its usual names under ``root``, or else ``root`` itself."""
    candidates = [*(Path(Locator(root)(name)) for name in folders), root]
    return next(filter(is_ufg, candidates), None)


def _read_list(path: Path, notes: list[str]) -> list[tuple[str, int]]:
    rows = []
    for number, line in read_lines(path, notes):
        if not (match := _LINE.fullmatch(line)):
            raise InputError(f"{path}, line {number}: expected 'IMAGE LABEL', not {line[:80]!r}")
        if int(match[2]) < 1:
            raise InputError(f"{path}, line {number}: the label is 0, but labels start at 1")
        rows.append((match[1], int(match[2])))
    return rows


def _class_names(path: Path, labels: list[int], notes: list[str]) -> dict[int, str]:
    if not path.is_file():
        return {label: str(label) for label in labels}
    names = [clean_name(line) for _, line in read_lines(path, notes)]
    # A line too many may be a title, which would put every name on the wrong class.
    if len(names) != labels[-1]:
        raise InputError(
            f"{path}: has {len(names)} names, but the labels run to {labels[-1]}; "
            "it needs one name a line and no title"
        )
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise InputError(f"{path}: gives more than one class the name {listing(repeated)}")
    return {label: names[label - 1] for label in labels}


def read_ufg(root: Path) -> Catalog:
    locate = Locator(root)
    paths = {split: Path(locate(f"anno/{split}.txt")) for split in SPLITS}
    notes: list[str] = []
    lists = {split: _read_list(path, notes) for split, path in paths.items() if path.is_file()}
    notes += [f"anno/{split}.txt is empty" for split, rows in lists.items() if not rows]
    if lists.get("val") and set(lists["val"]) == set(lists.get("test", [])):
        del lists["val"]
        notes.append("passed over anno/val.txt, which repeats the test list")
    labels = sorted({label for rows in lists.values() for _, label in rows})
    if not labels:
        raise InputError(f"{root}: the lists in anno/ are empty")
    names = _class_names(Path(locate("classes.txt")), labels, notes)
    samples = [
        Sample(locate(f"images/{image}"), names[label], split)
        for split, rows in lists.items()
        for image, label in rows
    ]
    return Catalog(root, samples, list(names.values()), notes, "the UFG layout")
