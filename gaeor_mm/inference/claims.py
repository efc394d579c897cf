"""Verdicts on claimed names, in which no picture is judged by a fit that learned it."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from gaeor_mm.errors import InputError
from gaeor_mm.evaluation.answers import Outputs, verdict
from gaeor_mm.inference.predictions import gathered, left_out_of
from gaeor_mm.inference.predictor import Predictor
from gaeor_mm.scans.catalog import Sample


class Verdict(NamedTuple):
    """What a model says of the name that is claimed for an image or a plant."""

    path: str  # of the image, or of a group's images with "; " between them
    label: str  # the claim
    verdict: str  # "match", "mismatch" or "unsure"
    similarity: float | None = None  # to the claimed class; None if that can't be judged
    probability: float | None = None  # of the claimed class
    likelier: str = ""  # the model's first choice, if it is another class
    unfamiliar: bool | None = None
    trained_on: bool = False  # whether the model learned any of its pictures
    group: str = ""
    error: str | None = None
    leaves: int = 0  # that it rests on
    left_out: str = ""  # the other objects of its images, in a few words
    held_out: bool = False  # whether cross-validation spoke for a learned picture
    note: str = ""


class _Claim(NamedTuple):
    """A verdict that is still to be given."""

    base: Verdict
    new: list[Outputs]  # of the pictures that the model never learned
    learned: list[int]  # the others' places among the fitted ones; -1 if the backbone had one


def _judged(predictor: Predictor, base: Verdict, parts: Sequence[Outputs]) -> Verdict:
    card = predictor.card
    assert card.calibration is not None
    outputs = Outputs.joined(parts)
    said = predictor.answer(outputs)
    first = card.classes[int(said.probabilities.argmax())]
    likelier = "" if first == base.label else first
    base = base._replace(likelier=likelier, unfamiliar=said.unfamiliar, leaves=len(outputs.logits))
    if base.label not in card.classes or said.similarities is None:
        return base
    label = card.classes.index(base.label)
    probability = float(said.probabilities[label])
    return base._replace(
        verdict=verdict(probability, not likelier, bool(said.unfamiliar), card.calibration),
        similarity=float(said.similarities[label]),
        probability=probability,
    )


def _from_the_card(predictor: Predictor, claim: _Claim) -> Verdict | None:
    """Judge learned pictures by their stored scores, which are those of their learned label.

    An ONNX export has no more than these.
    """
    card = predictor.card
    rows = card.out_of_fold[claim.learned]
    as_learned = all(card.classes[label] == claim.base.label for label in rows["label"])
    if claim.new or min(claim.learned) < 0 or not as_learned or rows["rank"].min() < 0:
        return None
    assert card.calibration is not None
    first = bool((rows["rank"] == 0).mean() > 0.5)
    unfamiliar = bool(rows["unfamiliar"].mean() > 0.5)
    others = rows[rows["rank"] > 0]
    probability = float(rows["own"].mean())
    return claim.base._replace(
        verdict=verdict(probability, first, unfamiliar, card.calibration),
        similarity=float(rows["similarity"].mean()),
        probability=probability,
        likelier="" if first else card.classes[others["predicted"][others["confidence"].argmax()]],
        unfamiliar=unfamiliar,
        held_out=True,
    )


def _with_learned(predictor: Predictor, claim: _Claim, held: dict[int, Outputs]) -> Verdict:
    old = [held[place] for place in claim.learned if place in held]
    if len(old) == len(claim.learned):
        return _judged(predictor, claim.base._replace(held_out=True), claim.new + old)
    if stored := _from_the_card(predictor, claim):
        return stored
    cause = (
        "no fit could be made without them" if predictor.gallery else "that takes the .safetensors"
    )
    note = f"the model learned {len(claim.learned) - len(old)} of the pictures, and {cause}"
    base = claim.base._replace(held_out=bool(old), note=note, leaves=0)
    if not claim.new + old:
        return base
    found = _judged(predictor, base, claim.new + old)
    # The pictures that can't be judged may be of another class, so the rest can only refute.
    return found._replace(verdict="unsure") if found.verdict == "match" else found


def judge_claims(
    predictor: Predictor, samples: Sequence[Sample], members: Sequence[list[int]]
) -> list[tuple[list[int], Verdict]]:
    """Return each verdict, with the places of the images that it is on.

    Args:
        predictor: A calibrated model.
        samples: The images, whose labels are the claims.
        members: The places of the images that are to be judged together.
    """
    results = predictor.run_cached([samples[place].path for places in members for place in places])
    judged: list[tuple[list[int], Verdict]] = []
    waiting: dict[int, _Claim] = {}
    for places, images in gathered(results, members):
        first = samples[places[0]]
        paths = [samples[place].path for place in places]
        base = Verdict("; ".join(paths), first.label, "unsure", group=first.group)
        if isinstance(images, InputError):
            judged.append((places, base._replace(error=str(images))))
            continue
        new = []
        learned = []
        for path, seen in zip(paths, images):
            if predictor.has_learned(path, seen):
                learned.append(next(iter(predictor.learned_places(path, seen)), -1))
            else:
                new.append(predictor.outputs(seen.rows))
        leaves = sum(len(seen.rows) for seen in images)
        base = base._replace(trained_on=bool(learned), leaves=leaves, left_out=left_out_of(images))
        if learned:
            waiting[len(judged)] = _Claim(base, new, learned)
        judged.append((places, base if learned else _judged(predictor, base, new)))

    wanted = np.unique([place for claim in waiting.values() for place in claim.learned])
    held = predictor.held_out(wanted[wanted >= 0].tolist()) if waiting else {}
    for number, claim in waiting.items():
        judged[number] = judged[number][0], _with_learned(predictor, claim, held)
    return judged
