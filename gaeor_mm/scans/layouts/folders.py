"""Class folders, with or without ``train/``, ``val/`` and ``test/`` above or inside them."""

import re
from collections import Counter
from pathlib import Path

from gaeor_mm.errors import InputError, listing
from gaeor_mm.scans.catalog import Catalog, Choices, Sample, clean_name, split_named
from gaeor_mm.scans.paths import entries, images_under, passed_over
from gaeor_mm.scans.tables import TABLE_SUFFIXES

Folders = tuple[str, ...]  # those that an image lies in, from the outermost
_OCCASION = re.compile(r"(19|20)\d\d([-_. ]\w+)*|(year|season|batch|trial|site)[-_ ]?\w+", re.I)
_PART_OF_A_CLASS = re.compile(
    r".*\d.*|upper|lower|top|bottom|front|back|a[bd]axial|young|old|mature|scans?|photos?|images",
    re.I,
)


def _split_level(root: Path, images: list[Folders]) -> int | None:
    """How deep the folders lie that name the splits, if any do."""
    for level in (0, 1):
        names = {folders[level] for folders in images if len(folders) > level}
        if splits := sorted(filter(split_named, names)):
            strays = {
                "/".join(f[: level + 1])
                for f in images
                if f and not {*f[level : level + 1]} & {*splits}
            }
            if strays:
                raise InputError(
                    f"{root}: has images in {listing(sorted(strays))} as well as in "
                    f"{listing(splits)}; move them into a split's folder, or out of the data"
                )
            return level
    return None


def _require_one_reading(root: Path, images: list[Folders]) -> None:
    """In ``2025/Merlot`` the inner folder is the class, and in ``Merlot/leaf1`` the outer one."""
    nested = {folders[:2] for folders in images if len(folders) > 1}
    outer, inner = sorted({pair[0] for pair in nested}), Counter(pair[1] for pair in nested)
    shared = [name for name, count in inner.items() if count > 1 or len(outer) == 1]
    named = [name for name in shared if not _PART_OF_A_CLASS.fullmatch(name)]
    occasions = all(map(_OCCASION.fullmatch, outer)) and not all(
        re.fullmatch(r"(leaf|plant|rep|scan)?[-_ ]?\d\d?", name, re.I) for name in inner
    )
    if len(inner) > 1 and (occasions or len(named) >= len({f[0] for f in images if f})):
        raise InputError(
            f"{root}: its classes could be {listing(outer)} (give --class-level 1), or "
            f"{listing(sorted(inner))} (give --class-level 2)"
        )


def read_folders(root: Path, choices: Choices) -> Catalog:
    paths, notes = images_under(root)
    places = [path.relative_to(root).parts[:-1] for path in paths]
    level = _split_level(root, places)
    splits = [split_named(f[level]) if f and level is not None else "" for f in places]
    named = places if level is None else [(*f[:level], *f[level + 1 :]) for f in places]
    if choices.get("class_level") is None:
        _require_one_reading(root, named)
    depth = choices.get("class_level", 1)
    if depth < 1:
        raise InputError(f"the class level counts from 1, not {depth}")

    samples, unlabelled = [], []
    for path, folders, split in zip(paths, named, splits):
        if len(folders) < depth:
            unlabelled.append(path)
        else:
            samples.append(Sample(str(path), clean_name(folders[depth - 1]), split))
    pattern = [*["…"] * (depth - 1), "CLASS"]
    if level is not None:
        pattern.insert(level, "SPLIT")
    catalog = Catalog(root, samples, (), notes, f"folders, as {'/'.join(pattern)}/image")
    tables = [path for path in entries(root) if path.suffix.lower() in TABLE_SUFFIXES]
    if tables and len(catalog.classes) < 2:
        raise InputError(f"{root}: has no class folders; to use a table, name it: {tables[0]}")
    if not samples:
        raise InputError(f"{root}: has no images in class folders (DATA/CLASS/scan.jpg)")

    folders_with_scans = {root.joinpath(*f[:end]) for f in set(places) for end in (0, 1, 2)}
    parents = [
        root,
        *(entry for entry in entries(root) if level == 0 and entry in folders_with_scans),
    ]
    empty = [e for p in parents for e in entries(p) if e.is_dir() and e not in folders_with_scans]
    notes += passed_over("images outside any class folder", unlabelled, root)
    notes += passed_over("folders without images", empty, root)
    return catalog
