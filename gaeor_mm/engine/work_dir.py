"""One run at a time in a work folder, and none overwrites another's results."""

import itertools
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from gaeor_mm.engine.checkpoints import POINTER
from gaeor_mm.errors import InputError
from gaeor_mm.scans.catalog import Catalog, Sample
from gaeor_mm.scans.reader import read_catalog
from gaeor_mm.utils.files import clear_partials

MODEL, METRICS, OUTCOMES, SPLIT = "model.safetensors", "metrics.json", "outcomes.csv", "split.csv"
SCORES = (METRICS, OUTCOMES)


@contextmanager
def claim(work_dir: Path) -> Iterator[None]:
    """Hold the folder, and clear what a killed run left half-written."""
    lock = FileLock(work_dir / ".lock")
    try:
        lock.acquire(timeout=0)
    except Timeout as error:
        raise InputError(f"{work_dir}: another run is using it; give another --work-dir") from error
    try:
        clear_partials(work_dir)
        yield
    finally:
        lock.release()


def require_same_split(work_dir: Path, catalog: Catalog) -> None:
    """A resumed run must not train on images that it held out, nor pass over a user's edits."""

    def sides(samples: list[Sample]) -> list[tuple[str, ...]]:
        return sorted((Path(sample.path).name, sample.label, sample.split) for sample in samples)

    saved = work_dir / SPLIT
    if (
        catalog.seeded
        and saved.is_file()
        and sides(read_catalog(saved).samples) != sides(catalog.samples)
    ):
        raise InputError(
            f"{saved}: is not the split that the data gets now; to go on with it, give it as --data"
        )


def checkpoints(work_dir: Path) -> list[str]:
    names = (path.name for path in work_dir.iterdir())
    return [POINTER, *filter(re.compile(r"(epoch|iter|best)_.*\.pth").fullmatch, names)]


def set_aside(work_dir: Path, names: list[str]) -> Path | None:
    """Move these results, if there are any, to a new ``earlier/N``, and return that folder."""
    if not (present := [name for name in names if (work_dir / name).exists()]):
        return None
    folders = (work_dir / "earlier" / str(number) for number in itertools.count(1))
    folder = next(folder for folder in folders if not folder.exists())
    folder.mkdir(parents=True)
    for name in present:
        (work_dir / name).rename(folder / name)
    return folder
