"""A model's answers for images, for each of their leaves, or for whole plants."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from gaeor_mm.errors import InputError
from gaeor_mm.evaluation.answers import Outputs, likely_set
from gaeor_mm.inference.predictor import Predictor
from gaeor_mm.leaves.leaf import Box, Leaf
from gaeor_mm.scans.batching import Seen
from gaeor_mm.scans.catalog import Catalog
from gaeor_mm.weights.card import ModelCard

Cells = tuple[tuple[str, str], ...]


class Prediction(NamedTuple):
    """The answer for one leaf, image or plant."""

    path: str  # of the image, or of a group's images with "; " between them
    labels: list[str]  # the likeliest first; empty if the image could not be read or has no leaf
    probabilities: list[float]
    unfamiliar: bool | None = None  # like no known class; None if the model cannot tell
    error: str | None = None
    similarity: float | None = None  # to the likeliest class, up to 1
    likely_set: tuple[str, ...] = ()  # the classes that hold the truth 9 times in 10
    trained_on: bool = False  # If so, the answer says little: the model learned this very picture.
    leaves: tuple[Leaf, ...] = ()  # that it rests on
    leaf: int | None = None  # its number in the image, for a single leaf's prediction
    group: str | None = None  # for a group's
    cells: Cells = ()  # the other columns of a table's row
    left_out: str = ""  # the other objects of its images, in a few words
    trust: str = "unknown"  # in the first label: "high", "medium" or "low", if the model can tell
    reason: str = ""  # why it is no higher
    poor: bool = False  # whether the picture is too small, dark, grey or blurred for the model

    @property
    def box(self) -> Box | None:
        """Where a single leaf lies in its image."""
        return self.leaves[0].box if self.leaf else None

    def __repr__(self) -> str:
        said = self.error or dict(zip(self.labels, self.probabilities))
        return (
            f"Prediction({self.path!r}, {said}, trust={self.trust!r}, unfamiliar={self.unfamiliar})"
        )


def limits_of(card: ModelCard) -> list[str]:
    """Return notes on what this model's answers lack."""
    if card.unfamiliar_below is None:
        return ["this model cannot tell a class that it never learned: each image gets a known one"]
    return []


def places_by(keys: Iterable[object]) -> list[list[int]]:
    """Return the places that share each key. A place whose key is empty stands alone."""
    members = defaultdict(list)
    for place, key in enumerate(keys):
        members[key or place].append(place)
    return list(members.values())


def gathered(
    results: Iterator[Seen | InputError], members: Sequence[list[int]]
) -> Iterator[tuple[list[int], list[Seen] | InputError]]:
    """For each list of places, yield each image that failed, and then the rest together.

    Args:
        results: What a predictor made of the images, in the order that ``members`` lists them.
        members: The places of the images that are to get each answer.
    """
    for places in members:
        read = {}
        for place, found in zip(places, results):
            if isinstance(found, InputError):
                yield [place], found
            else:
                read[place] = found
        if read:
            yield list(read), list(read.values())
    next(results, None)  # lets the run finish


def shared_cells(catalog: Catalog, places: Sequence[int]) -> Cells:
    """Return a table's other columns, empty where these rows disagree."""
    rows = [catalog.cells[place] for place in places] if catalog.cells else [{}]
    names = dict.fromkeys(name for row in rows for name in row)
    values = ({row.get(name, "") for row in rows} for name in names)
    return tuple((name, own.pop() if len(own) == 1 else "") for name, own in zip(names, values))


def _answered(
    base: Prediction, predictor: Predictor, outputs: Outputs, qualities: np.ndarray, top_k: int
) -> Prediction:
    card = predictor.card
    said = predictor.answer(outputs)
    best = np.argsort(-said.probabilities, kind="stable")[:top_k]
    likely = likely_set(said.probabilities, card.calibration) if card.calibration else best[:0]
    if predictor.judge:
        trust, reason = predictor.judge.trust(outputs, qualities)
        base = base._replace(
            trust=trust, reason=reason, poor=bool(predictor.judge.fault(qualities, said))
        )
    if base.trained_on:
        base = base._replace(trust="unknown", reason="the model learned this very picture")
    return base._replace(
        labels=[card.classes[index] for index in best],
        probabilities=said.probabilities[best].tolist(),
        unfamiliar=None if base.poor else said.unfamiliar,
        similarity=None if said.similarities is None else float(said.similarities[best[0]]),
        likely_set=tuple(card.classes[index] for index in likely),
    )


def predictions(
    predictor: Predictor, catalog: Catalog, by: str, top_k: int, batch_size: int | None = None
) -> Iterator[Prediction]:
    """Yield the ``top_k`` classes of each ``"leaf"``, ``"image"`` or ``"group"`` of a catalog."""
    samples = catalog.samples
    members = places_by(sample.group if by == "group" else "" for sample in samples)
    results = predictor.run(
        [samples[place].path for places in members for place in places], batch_size
    )
    for places, images in gathered(results, members):
        paths = [samples[place].path for place in places]
        group = samples[places[0]].group if by == "group" else None
        base = Prediction(
            "; ".join(paths), [], [], group=group, cells=shared_cells(catalog, places)
        )
        if isinstance(images, InputError):
            yield base._replace(error=str(images))
            continue
        trained_on = any(map(predictor.has_learned, paths, images))
        left_out = "; ".join(seen.left_out for seen in images if seen.left_out)
        base = base._replace(trained_on=trained_on, left_out=left_out)
        leaves = tuple(leaf for seen in images for leaf in seen.leaves)
        outputs = predictor.outputs(np.concatenate([seen.rows for seen in images]))
        qualities = np.concatenate([seen.qualities for seen in images])
        if by != "leaf":
            yield _answered(base._replace(leaves=leaves), predictor, outputs, qualities, top_k)
            continue
        for place, leaf in enumerate(leaves):
            single = base._replace(leaves=(leaf,), leaf=place + 1)
            yield _answered(single, predictor, outputs.only([place]), qualities[[place]], top_k)
