"""Cross-validation for any config: each fold as a table that ``--data`` takes."""

import hashlib
from pathlib import Path

from gaeor_mm.errors import InputError
from gaeor_mm.scans.checks import check_catalog
from gaeor_mm.scans.layouts.table import write_split
from gaeor_mm.scans.reader import read_catalog
from gaeor_mm.scans.splitting import make_folds, number_pictures


def write_folds(data: Path, count: int, folder: Path) -> list[Path]:
    """Folds of the training images, which share out each class and keep groups and copies whole.

    A test split that the data has stays unseen.
    """
    findings = check_catalog(read_catalog(data.resolve()))
    samples = findings.catalog.training
    pictures = number_pictures({s.path: findings.fingerprints[s.path] for s in samples})
    folds = make_folds(samples, pictures, count)
    if folds.within_groups:
        raise InputError(f"{data}: most classes have one group, so folds cannot keep groups whole")
    if (made := folds.fold.max() + 1) < count:
        raise InputError(f"{data}: its classes have images or groups for {made} folds, not {count}")

    key = hashlib.sha256(repr((samples, folds.fold.tolist())).encode()).hexdigest()[:8]
    tables = [folder / key / f"{set_name(data)}-fold{fold + 1}.csv" for fold in range(count)]
    for fold, table in enumerate(tables):
        splits = ("test" if own == fold else "train" for own in folds.fold)
        write_split(table, (s._replace(split=split) for s, split in zip(samples, splits)))
    return tables


def set_name(data: Path) -> str:
    """A folder's name, or a table's with its folder's, as many tables share one name."""
    data = data.resolve()
    return data.name if data.is_dir() else f"{data.parent.name}-{data.stem}"
