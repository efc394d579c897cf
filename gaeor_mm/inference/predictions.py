"""A model's answers for images, for each of their leaves, or for whole plants."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from gaeor_mm.errors import InputError
from gaeor_mm.evaluation.answers import likely_set
from gaeor_mm.inference.predictor import Looks, Predictor
from gaeor_mm.leaves.leaf import Box, Leaf
from gaeor_mm.scans.catalog import Catalog
from gaeor_mm.utils.threads import in_threads
from gaeor_mm.weights.card import ModelCard

Cells = tuple[tuple[str, str], ...]


class Prediction(NamedTuple):
    path: str  # of the image, or of a group's images with "; " between them
    labels: list[str]  # the likeliest first; empty if the image could not be read or has no leaf
    probabilities: list[float]
    unfamiliar: bool | None = None  # like no known class; None if the model cannot tell
    error: str | None = None
    similarity: float | None = None  # to the likeliest class, up to 1
    likely_set: tuple[str, ...] = ()  # the classes that hold the truth 9 times in 10
    trained_on: bool = False  # If so, the answer says little: the model learned this very picture.
    views: tuple[Leaf, ...] = ()  # the leaves that were pooled
    leaf: int | None = None  # its number in the image, for a single leaf's prediction
    group: str | None = None  # for a group's
    cells: Cells = ()  # the other columns of a table's row

    @property
    def box(self) -> Box | None:
        return self.views[0].box if self.leaf else None

    def __repr__(self) -> str:
        said = self.error or dict(zip(self.labels, self.probabilities))
        return f"Prediction({self.path!r}, {said}, unfamiliar={self.unfamiliar})"


def limits_of(card: ModelCard) -> list[str]:
    """What a user should know that this model's answers lack."""
    if card.unfamiliar_below is None:
        return ["this model cannot tell a class that it never learned: each image gets a known one"]
    return []


class Pooled(NamedTuple):
    places: list[int]  # of the images, among the paths
    leaves: list[Any] | InputError  # what was found for each of theirs, or why one image has none
    trained_on: bool = False


def pool(
    run: Callable[[Sequence[str]], Iterator[list[Any] | InputError]],
    card: ModelCard,
    paths: Sequence[str],
    members: Sequence[list[int]],
) -> Iterator[Pooled]:
    """For each list of places: each image that failed, and then the rest together.

    Args:
        run: A predictor's ``run`` or ``outputs``.
    """
    ordered = [paths[place] for places in members for place in places]

    def with_learned(given: tuple[str, list[Any] | InputError]) -> tuple[Any, bool]:
        path, found = given
        return found, not isinstance(found, InputError) and path in card.trained_on

    results = in_threads(with_learned, zip(ordered, run(ordered), strict=True))
    for places in members:
        read, leaves, learned = [], [], False
        for place, (found, known) in zip(places, results):
            if isinstance(found, InputError):
                yield Pooled([place], found)
            else:
                read.append(place)
                leaves += found
                learned |= known
        if read:
            yield Pooled(read, leaves, learned)
    next(results, None)  # lets the run finish


def _answered(base: Prediction, predictor: Predictor, looks: Looks, top_k: int) -> Prediction:
    card, said = predictor.card, predictor.answer([output for _, output in looks])
    best = np.argsort(-said.probabilities, kind="stable")[:top_k]
    likely = likely_set(said.probabilities, card.calibration) if card.calibration else best[:0]
    return base._replace(
        labels=[card.classes[index] for index in best],
        probabilities=said.probabilities[best].tolist(),
        unfamiliar=said.unfamiliar,
        similarity=None if said.similarities is None else float(said.similarities[best[0]]),
        likely_set=tuple(card.classes[index] for index in likely),
        views=tuple(view for view, _ in looks),
    )


def places_by(keys: Iterable[object]) -> list[list[int]]:
    """The places that share each key. A place whose key is empty stands alone."""
    members = defaultdict(list)
    for place, key in enumerate(keys):
        members[key or place].append(place)
    return list(members.values())


def shared_cells(catalog: Catalog, places: Sequence[int]) -> Cells:
    """A table's other columns, empty where these rows disagree."""
    rows = [catalog.cells[place] for place in places] if catalog.cells else [{}]
    names = dict.fromkeys(name for row in rows for name in row)
    values = ({row.get(name, "") for row in rows} for name in names)
    return tuple((name, own.pop() if len(own) == 1 else "") for name, own in zip(names, values))


def predictions(
    predictor: Predictor, catalog: Catalog, by: str, top_k: int
) -> Iterator[Prediction]:
    """``by`` is ``"leaf"``, ``"image"`` or ``"group"``."""
    samples = catalog.samples
    paths = [sample.path for sample in samples]
    members = places_by(sample.group if by == "group" else "" for sample in samples)
    for places, looks, trained_on in pool(predictor.run, predictor.card, paths, members):
        path, cells = "; ".join(samples[n].path for n in places), shared_cells(catalog, places)
        group = samples[places[0]].group if by == "group" else None
        base = Prediction(path, [], [], trained_on=trained_on, group=group, cells=cells)
        if isinstance(looks, InputError):
            yield base._replace(error=str(looks))
        elif by == "leaf":
            for leaf, look in enumerate(looks, start=1):
                yield _answered(base._replace(leaf=leaf), predictor, [look], top_k)
        else:
            yield _answered(base, predictor, looks, top_k)
