"""Pictures of what a model looked at."""

import itertools
from collections.abc import Iterable
from pathlib import Path
from typing import Any, NamedTuple

from gaeor_mm.errors import InputError
from gaeor_mm.inference.evidence import gather_evidence
from gaeor_mm.inference.opening import open_in_torch
from gaeor_mm.scans.paths import find_images
from gaeor_mm.utils.files import PathLike, require_output
from gaeor_mm.utils.threads import progress
from gaeor_mm.visualization.figures import draw_evidence

ENDING = ".explained.png"


class Explained(NamedTuple):
    path: str
    figure: Path | None  # None if the image could not be read
    error: str | None = None


def explain(
    model: Any, paths: PathLike | Iterable[PathLike], out: PathLike, device: str | None = None
) -> list[Explained]:
    """Draw ``NAME.explained.png`` in the folder ``out`` for each image, numbering equal names.

    Args:
        model: A model file, or a model from ``load_model``.
        paths: Images, and folders to search for them.
    """
    folder = require_output(Path(out, ENDING), (".png",)).parent
    found = find_images(paths)
    images = [path for path in found if not path.endswith(ENDING)]
    predictor = open_in_torch(model, device)
    results, taken = [], set()
    for path in progress(images, "Drawing", len(images)):
        stem = Path(path).stem
        names = itertools.chain([stem], (f"{stem}-{number}" for number in itertools.count(2)))
        name = next(name for name in names if name.casefold() not in taken)
        taken.add(name.casefold())
        try:
            evidence = gather_evidence(predictor, path)
        except InputError as error:
            results.append(Explained(path, None, str(error)))
            continue
        draw_evidence(evidence, "/".join(Path(path).parts[-2:]), folder / (name + ENDING))
        results.append(Explained(path, folder / (name + ENDING)))
    return results
