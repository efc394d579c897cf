"""Judging images or plants against the names that are claimed for them."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

import numpy as np
from typing_extensions import Unpack

from gaeor_mm.errors import InputError, listing
from gaeor_mm.evaluation.answers import Calibration, verdict
from gaeor_mm.inference.opening import ModelSource, name_of, open_predictor
from gaeor_mm.inference.predictions import Pooled, places_by, pool, shared_cells
from gaeor_mm.inference.predictor import Predictor
from gaeor_mm.inference.rows import with_carried, yes_or_no
from gaeor_mm.scans.catalog import Choices, Sample
from gaeor_mm.scans.reader import read_catalog
from gaeor_mm.scans.tables import TABLE_SUFFIXES, Cell, table_starting, write_table
from gaeor_mm.utils.files import PathLike
from gaeor_mm.utils.outputs import require_output


class Verdict(NamedTuple):
    path: str  # of the image, or of a group's images with "; " between them
    label: str  # the claim
    verdict: str  # "match", "mismatch" or "unsure"
    similarity: float | None = None  # to the claimed class; None if that can't be judged
    probability: float | None = None  # of the claimed class
    likelier: str = ""  # the model's first choice, if it is another class
    unfamiliar: bool | None = None
    trained_on: bool = False
    group: str = ""
    error: str | None = None


class Verdicts(NamedTuple):
    verdicts: list[Verdict]
    read: str
    notes: list[str]


def _out_of_fold(
    base: Verdict, rows: np.ndarray, classes: Sequence[str], calibration: Calibration
) -> Verdict:
    """The model would confirm any label that it learned, so cross-validation speaks for it."""
    first, unfamiliar = (
        bool((rows["rank"] == 0).mean() > 0.5),
        bool(rows["unfamiliar"].mean() > 0.5),
    )
    probability, others = float(rows["own"].mean()), rows[rows["rank"] > 0]
    return base._replace(
        verdict=verdict(probability, first, unfamiliar, calibration),
        similarity=float(rows["similarity"].mean()),
        probability=probability,
        likelier="" if first else classes[others["predicted"][others["confidence"].argmax()]],
        unfamiliar=unfamiliar,
    )


def _judge(predictor: Predictor, samples: Sequence[Sample], pooled: Pooled) -> Verdict:
    card, claim, leaves = predictor.card, samples[0].label, pooled.leaves
    assert card.calibration is not None
    base = Verdict("; ".join(s.path for s in samples), claim, "unsure", group=samples[0].group)
    if isinstance(leaves, InputError):
        return base._replace(error=str(leaves))
    base = base._replace(trained_on=pooled.trained_on)
    held = [row for s in samples if (row := card.held_out(s.path, claim)) is not None]
    if held:
        return _out_of_fold(base, np.array(held), card.classes, card.calibration)

    said = predictor.answer(leaves)
    first = card.classes[int(said.probabilities.argmax())]
    base = base._replace(likelier="" if first == claim else first, unfamiliar=said.unfamiliar)
    if (
        claim not in card.classes
        or said.similarities is None
        or (base.trained_on and first == claim)
    ):
        return base
    probability, similarity = (
        float(v[card.classes.index(claim)]) for v in (said.probabilities, said.similarities)
    )
    found = verdict(probability, first == claim, bool(said.unfamiliar), card.calibration)
    return base._replace(verdict=found, similarity=similarity, probability=probability)


def _row(item: Verdict) -> dict[str, Cell]:
    row: dict[str, Cell] = {"path": item.path, "label": item.label, "verdict": item.verdict}
    for name, value in (("similarity", item.similarity), ("probability", item.probability)):
        row[name] = "" if value is None else round(value, 4)
    row |= {"likelier": item.likelier, "unfamiliar": yes_or_no(item.unfamiliar)}
    return row | {"trained_on": yes_or_no(item.trained_on), "note": item.error or ""}


def verify(
    model: ModelSource,
    data: PathLike,
    out: PathLike | None = None,
    by: Literal["image", "group"] = "image",
    device: str | None = None,
    **choices: Unpack[Choices],
) -> Verdicts:
    """Judge every image's label as a claim, and write the verdicts to the table ``out``.

    Args:
        model: A model from ``fit`` or ``add``, as a file, an ONNX export or loaded.
        by: ``"group"`` pools the images that share a group and a claim.
    """
    ours = table_starting("path", "label", "verdict")
    out = out and require_output(out, TABLE_SUFFIXES, ours, [data, model])
    catalog = read_catalog(data, choices)
    samples = catalog.samples
    if by not in ("image", "group"):
        raise InputError(f"verdicts are by image or group, not by {by!r}")
    if by == "group" and not any(sample.group for sample in samples):
        raise InputError(f"{data}: has no groups; give a table with a column of plants")
    predictor = open_predictor(model, device)
    if predictor.card.calibration is None:
        raise InputError(
            f"{name_of(model)}: has no calibration to verify by, as it is fine-tuned, of an "
            "earlier release, or of one image a class; make one with `gaeor fit`"
        )

    members = places_by(by == "group" and s.group and (s.group, s.label) for s in samples)
    verdicts, rows = [], []
    for pooled in pool(predictor.outputs, predictor.card, [s.path for s in samples], members):
        verdicts.append(_judge(predictor, [samples[place] for place in pooled.places], pooled))
        cells = shared_cells(catalog, pooled.places)
        own = tuple((name, value) for name, value in cells if name.casefold() != "label")
        rows.append(with_carried(_row(verdicts[-1]), own))
    if out:
        write_table(out, list(rows[0]), (list(row.values()) for row in rows))
    notes = list(catalog.notes)
    if unknown := sorted(set(catalog.classes) - set(predictor.card.classes)):
        notes.append(f"claims that the model has no class for are unsure: {listing(unknown, 20)}")
    if learned := sum(item.trained_on for item in verdicts):
        notes.append(
            f"the model trained on {learned} of these, so its cross-validation judged them"
        )
    return Verdicts(verdicts, catalog.read_as, notes)
