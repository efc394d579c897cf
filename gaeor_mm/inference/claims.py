"""Verdicts on claimed names, in which no picture is judged by a fit that learned it."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from gaeor_mm.collection.verdicts import UNLIKE_THE_REST
from gaeor_mm.errors import InputError
from gaeor_mm.evaluation.answers import Outputs
from gaeor_mm.evaluation.scores import wilson
from gaeor_mm.inference.predictions import gathered
from gaeor_mm.inference.predictor import Predictor
from gaeor_mm.leaves.leaf import Box
from gaeor_mm.scans.batching import Seen
from gaeor_mm.scans.catalog import Sample


class Purity(NamedTuple):
    """The share of a lot's leaves that are no off-types, with its 95% interval."""

    share: float
    low: float
    high: float


class Verdict(NamedTuple):
    """What a model says of the name that is claimed for a leaf, an image or a plant."""

    path: str  # of the image, or of a group's images with "; " between them
    label: str  # the claim
    verdict: str  # "match", "mismatch", "mixed" or "unsure"
    similarity: float | None = None  # to the claimed class; None if that can't be judged
    probability: float | None = None  # of the claimed class
    likelier: str = ""  # the model's first choice, if it is another class
    unfamiliar: bool | None = None
    trained_on: bool = False  # whether the model learned any of its pictures
    group: str = ""
    error: str | None = None
    leaves: int = 0  # that it rests on
    off_types: int = 0  # how many of those are not of the claimed class
    purity: Purity | None = None  # of several leaves, unless it is unsure which class they are
    note: str = ""  # why, or what would settle it
    left_out: str = ""  # the other objects of its images, in a few words
    held_out: bool = False  # whether cross-validation spoke for a learned picture
    leaf: int | None = None  # its number in the image, for a single leaf's verdict
    box: Box | None = None  # and where it lies


class _Image(NamedTuple):
    place: int  # among the samples
    seen: Seen
    learned: int | None  # its place among the fitted pictures; -1 if only the backbone had it


Judged = tuple[list[int], Verdict]  # with the places of the images that it is on


def _learned_place(predictor: Predictor, path: str, seen: Seen) -> int | None:
    """Return an ``_Image``'s ``learned``."""
    if places := predictor.learned_places(path, seen):
        return places[0]
    return -1 if path in predictor.card.tuned_on else None


def _verdict(
    predictor: Predictor, base: Verdict, outputs: Outputs, qualities: np.ndarray
) -> tuple[Verdict, np.ndarray]:
    """Return the verdict on some leaves, and which of them are off-types."""
    classes = predictor.card.classes
    assert predictor.judge is not None
    said = predictor.answer(outputs)
    first = classes[int(said.probabilities.argmax())]
    leaves = len(qualities)
    base = base._replace(
        likelier="" if first == base.label else first,
        unfamiliar=None if predictor.judge.fault(qualities, said) else said.unfamiliar,
        leaves=leaves,
    )
    if base.label not in classes or said.similarities is None:
        note = "the model has no such class: check its spelling, or `gaeor add` it"
        return base._replace(note=note), np.zeros(leaves, bool)
    label = classes.index(base.label)
    found = predictor.judge.judge(outputs, qualities, label)
    true = leaves - int(found.off_types.sum())
    is_clear = found.verdict != "unsure" or (base.unfamiliar is False and not base.likelier)
    if leaves > 1 and is_clear:
        low, high = wilson(true, leaves)
        base = base._replace(purity=Purity(true / leaves, low / 100, high / 100))
    return base._replace(
        verdict=found.verdict,
        similarity=float(said.similarities[label]),
        probability=float(said.probabilities[label]),
        off_types=leaves - true,
        note=found.note,
    ), found.off_types


def _base(samples: Sequence[Sample], images: Sequence[_Image], held: dict[int, Outputs]) -> Verdict:
    first = samples[images[0].place]
    return Verdict(
        path="; ".join(samples[image.place].path for image in images),
        label=first.label,
        verdict="unsure",
        group=first.group,
        trained_on=any(image.learned is not None for image in images),
        held_out=any(image.place in held for image in images),
        left_out="; ".join(image.seen.left_out for image in images if image.seen.left_out),
    )


def _not_held_out(predictor: Predictor) -> str:
    if predictor.gallery is None:
        return "the model learned this picture: verify it with the .safetensors, not the ONNX file"
    return "the model learned this picture, and no fit can do without it: take other leaves"


def _unless_own_witness(predictor: Predictor, found: Verdict, images: Sequence[_Image]) -> Verdict:
    """Withhold a match from a class's only sheet, whose leaves would vouch for any label."""
    if found.verdict != "match" or not predictor.card.within_sheets:
        return found
    rows = predictor.card.out_of_fold["image"]
    if not any((rows == image.learned).sum() > 1 for image in images):
        return found
    note = (
        "it agrees with the rest of the sheet that was learned; only another can confirm the name"
    )
    return found._replace(verdict="unsure", note=note)


def _judge_lot(
    predictor: Predictor,
    samples: Sequence[Sample],
    images: Sequence[_Image],
    held: dict[int, Outputs],
    by_leaf: bool,
) -> Iterator[Judged]:
    """Judge the images of one plant or lot together or, with its off-types named, leaf by leaf."""
    parts = {}
    for place, seen, learned in images:
        if learned is None:
            parts[place] = predictor.outputs(seen.rows), seen.qualities
        elif place in held:
            parts[place] = held[place], seen.qualities
    whole = _base(samples, images, held)
    off_types = np.empty(0, bool)
    if parts:
        outputs, qualities = zip(*parts.values())
        whole, off_types = _verdict(predictor, whole, Outputs.joined(outputs), np.vstack(qualities))
    # Pictures that can't be judged may be of another class, so the rest can only refute.
    if len(parts) < len(images) and whole.verdict in ("match", "unsure"):
        whole = whole._replace(verdict="unsure", purity=None, note=_not_held_out(predictor))
    whole = _unless_own_witness(predictor, whole, images)
    if not by_leaf:
        yield [image.place for image in images], whole
        return

    flags = iter(off_types)
    for image in images:
        for number, box in enumerate(image.seen.boxes.tolist()):
            single = _base(samples, [image], held)._replace(leaf=number + 1, box=tuple(box))
            if image.place not in parts:
                yield [image.place], single._replace(note=_not_held_out(predictor))
                continue
            own, quality = parts[image.place]
            single, _ = _verdict(predictor, single, own.only([number]), quality[[number]])
            single = _unless_own_witness(predictor, single, [image])
            if next(flags) and whole.verdict != "mismatch":
                single = single._replace(off_types=1, note=f"it is {UNLIKE_THE_REST} of its lot")
            yield [image.place], single


def judge_claims(
    predictor: Predictor, samples: Sequence[Sample], lots: Sequence[list[int]], by_leaf: bool
) -> list[Judged]:
    """Return each verdict, with the places of the images that it is on.

    Args:
        predictor: A calibrated model.
        samples: The images, whose labels are the claims.
        lots: The places of the images that are to be judged together.
        by_leaf: Give a verdict on each leaf, and not on each lot.
    """
    results = predictor.run_cached([samples[place].path for places in lots for place in places])
    judged: list[Judged] = []
    waiting = []
    for places, found in gathered(results, lots):
        if isinstance(found, InputError):
            path, label, _, group, _ = samples[places[0]]
            judged.append((places, Verdict(path, label, "unsure", group=group, error=str(found))))
            continue
        images = []
        for place, seen in zip(places, found):
            learned = _learned_place(predictor, samples[place].path, seen)
            images.append(_Image(place, seen._replace(leaves=()), learned))
        if all(image.learned is None for image in images):
            judged += _judge_lot(predictor, samples, images, {}, by_leaf)
        else:
            waiting.append(images)  # The folds are fitted once, for all of them.

    copies = {
        place: (learned, seen.rows)
        for images in waiting
        for place, seen, learned in images
        if learned is not None and learned >= 0
    }
    outputs = predictor.held_out(list(copies.values())) if copies else []
    held = {place: own for place, own in zip(copies, outputs) if own is not None}
    for images in waiting:
        judged += _judge_lot(predictor, samples, images, held, by_leaf)
    return sorted(judged, key=lambda each: each[0][0])
