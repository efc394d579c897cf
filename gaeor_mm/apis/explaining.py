"""Pictures of what a model looked at."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from gaeor_mm.errors import InputError
from gaeor_mm.inference.evidence import Evidence, gather_evidence
from gaeor_mm.inference.opening import ModelSource, open_model
from gaeor_mm.inference.predictor import Predictor
from gaeor_mm.pages.figures import COMPARING, SOFTWARE, draw_comparison, draw_evidence
from gaeor_mm.scans.batching import Seen
from gaeor_mm.scans.paths import EXPLAINED, distinct_stems, short_name
from gaeor_mm.scans.reader import Paths, read_images
from gaeor_mm.utils.files import PathLike
from gaeor_mm.utils.outputs import holding, require_output

_MOST_LEAVES = 4  # in one figure
_MOST_COMPARED = 12  # images, and models


class Explained(NamedTuple):
    path: str
    figure: Path | None  # None if the image could not be read, or has no leaf
    error: str | None = None


class Explanations(list[Explained]):
    notes: list[str]  # what was passed over


def _answer(predictor: Predictor, path: str, seen: Seen) -> tuple[int, str]:
    """An image's top class, and the words for it."""
    outputs = predictor.outputs(seen.rows)
    said = predictor.answer(outputs)
    label = int(said.probabilities.argmax())
    guess = f"{predictor.card.classes[label]} ({said.probabilities[label]:.0%})"
    words = f"like no known class; nearest is {guess}" if said.unfamiliar else guess
    if predictor.judge and (fault := predictor.judge.fault(seen.qualities, said)):
        words = f"{guess}; {fault.partition(':')[0]}"
    if predictor.has_learned(path, seen):
        words += ", a picture that it trained on"
    elif predictor.judge:
        words += f"; {predictor.judge.trust(outputs, seen.qualities)[0]} trust"
    return label, words


def explain(
    model: ModelSource, paths: Paths, out: PathLike, device: str | None = None
) -> Explanations:
    """Draw ``NAME.explained.png`` in the folder ``out`` for each image, numbering equal names.

    Args:
        model: A model file, or a model from ``load_model``.
        paths: Images, folders to search for them, and tables that list them.
    """
    catalog = read_images(paths, {})
    images = [sample.path for sample in catalog.samples]
    figures = [
        require_output(Path(out, stem + EXPLAINED), (".png",), holding(SOFTWARE))
        for stem in distinct_stems(images)
    ]
    predictor = open_model(model, device)
    results = Explanations()
    results.notes = catalog.notes
    for path, figure, seen in zip(images, figures, predictor.run(images)):
        if isinstance(seen, InputError):
            results.append(Explained(path, None, str(seen)))
            continue
        label, title = _answer(predictor, path, seen)
        if len(seen.leaves) > _MOST_LEAVES:
            title += f"; the first {_MOST_LEAVES} of {len(seen.leaves)} leaves"
        rows = [
            gather_evidence(predictor, leaf.pixels, label) for leaf in seen.leaves[:_MOST_LEAVES]
        ]
        draw_evidence(rows, f"{short_name(path)}: {title}", figure)
        results.append(Explained(path, figure))
    return results


def _column_cells(predictor: Predictor, images: list[str]) -> list[tuple[Evidence, str]]:
    cells = []
    for path, seen in zip(images, predictor.run(images)):
        if isinstance(seen, InputError):
            raise seen
        label, words = _answer(predictor, path, seen)
        if len(seen.leaves) > 1:
            words += f"; the first of {len(seen.leaves)} leaves"
        cells.append((gather_evidence(predictor, seen.leaves[0].pixels, label), words))
    return cells


def compare(
    models: Sequence[PathLike], paths: Paths, out: PathLike, device: str | None = None
) -> list[str]:
    """Draw several models on several images side by side, as GAEor's Figures 5 and 6 do.

    Args:
        models: Up to 12 model files or checkpoints.
        paths: Up to 12 images, or folders and tables that hold them.
        out: The figure, a PNG file.
        device: Where to run the models. By default, on a GPU if there is one.

    Returns:
        A note for each thing among the ``paths`` that was passed over.
    """
    models = [models] if isinstance(models, str | os.PathLike) else models
    catalog = read_images(paths, {})
    images = [sample.path for sample in catalog.samples]
    for kind, given in (("models", models), ("images", images)):
        if not 1 <= len(given) <= _MOST_COMPARED:
            raise InputError(f"one figure takes 1 to {_MOST_COMPARED} {kind}, not {len(given)}")
    figure = require_output(out, (".png",), holding(COMPARING), images)
    rows = [
        (short_name(model), _column_cells(open_model(model, device), images)) for model in models
    ]
    draw_comparison([short_name(path) for path in images], rows, figure)
    return catalog.notes
