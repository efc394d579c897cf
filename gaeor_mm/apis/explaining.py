"""Pictures of what a model looked at."""

from pathlib import Path
from typing import NamedTuple

from gaeor_mm.errors import InputError
from gaeor_mm.inference.evidence import gather_evidence
from gaeor_mm.inference.opening import ModelSource, open_model
from gaeor_mm.pages.figures import SOFTWARE, draw_evidence
from gaeor_mm.scans.paths import EXPLAINED, distinct_stems
from gaeor_mm.scans.reader import Paths, read_images
from gaeor_mm.utils.files import PathLike
from gaeor_mm.utils.outputs import holding, require_output

_MOST_LEAVES = 4  # in one figure


class Explained(NamedTuple):
    path: str
    figure: Path | None  # None if the image could not be read, or has no leaf
    error: str | None = None


class Explanations(list[Explained]):
    notes: list[str]  # what was passed over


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
        said = predictor.answer(predictor.outputs(seen.rows))
        label = int(said.probabilities.argmax())
        guess = f"{predictor.card.classes[label]} ({said.probabilities[label]:.0%})"
        title = f"like no known class; nearest is {guess}" if said.unfamiliar else guess
        if predictor.has_learned(path, seen):
            title += ", a picture that it trained on"
        if len(seen.leaves) > _MOST_LEAVES:
            title += f"; the first {_MOST_LEAVES} of {len(seen.leaves)} leaves"
        rows = [
            gather_evidence(predictor, leaf.pixels, label) for leaf in seen.leaves[:_MOST_LEAVES]
        ]
        draw_evidence(rows, f"{'/'.join(Path(path).parts[-2:])}: {title}", figure)
        results.append(Explained(path, figure))
    return results
