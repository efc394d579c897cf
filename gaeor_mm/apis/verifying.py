"""Judging images or plants against the names that are claimed for them."""

from typing import Literal, NamedTuple

from typing_extensions import Unpack

from gaeor_mm.errors import InputError, listing
from gaeor_mm.inference.claims import Verdict, judge_claims
from gaeor_mm.inference.opening import ModelSource, name_of, open_model
from gaeor_mm.inference.predictions import places_by, shared_cells
from gaeor_mm.inference.rows import with_carried
from gaeor_mm.leaves.leaf import BOX_SIDES
from gaeor_mm.scans.catalog import Catalog, Choices
from gaeor_mm.scans.reader import read_catalog
from gaeor_mm.scans.tables import TABLE_SUFFIXES, Cell, table_starting, write_table, yes_or_no
from gaeor_mm.utils.files import PathLike
from gaeor_mm.utils.outputs import require_output


class Verdicts(NamedTuple):
    """The verdicts on some claims, with how the data was read and what must be said of them."""

    verdicts: list[Verdict]
    read: str
    notes: list[str]


def _row(item: Verdict, by_leaf: bool) -> dict[str, Cell]:
    row: dict[str, Cell] = {"path": item.path, "label": item.label, "verdict": item.verdict}
    for name, value in (("similarity", item.similarity), ("probability", item.probability)):
        row[name] = "" if value is None else round(value, 4)
    row |= {"likelier": item.likelier, "unfamiliar": yes_or_no(item.unfamiliar)}
    row |= {"trained_on": yes_or_no(item.trained_on), "note": item.error or item.note}
    row |= {"leaves": item.leaves, "off_types": item.off_types}
    if by_leaf:
        row["leaf"] = item.leaf
        row |= dict(zip(BOX_SIDES, item.box or [None] * 4))
    else:
        shares = [round(share, 4) for share in item.purity] if item.purity else [None] * 3
        row |= dict(zip(("purity", "purity_low", "purity_high"), shares))
    return row | {"left_out": item.left_out}


def verify(
    model: ModelSource,
    data: PathLike | Catalog,
    out: PathLike | None = None,
    by: Literal["leaf", "image", "group"] = "image",
    device: str | None = None,
    **choices: Unpack[Choices],
) -> Verdicts:
    """Judge every image's label as a claim.

    Args:
        model: A model from ``fit``, ``add`` or ``edit``, as a file, an ONNX export or loaded.
        data: Class folders or a table, whose labels are the claims.
        out: A table to write the verdicts to.
        by: ``"group"`` judges together the images that share a group and a claim.
            ``"leaf"`` judges each leaf, and names the off-types of its group or image.
        device: By default, a GPU if there is one.
        **choices: How to read the data, where it leaves a doubt.
    """
    ours = table_starting("path", "label", "verdict")
    out = out and require_output(out, TABLE_SUFFIXES, ours, [data, model])
    catalog = read_catalog(data, choices)
    samples = catalog.samples
    if by not in ("leaf", "image", "group"):
        raise InputError(f"verdicts are by leaf, image or group, not by {by!r}")
    if by == "group" and not any(sample.group for sample in samples):
        raise InputError(f"{data}: has no groups; give a table with a column of plants")
    predictor = open_model(model, device).calibrated()
    if predictor.judge is None:
        if predictor.card.is_collection:
            remedy = "none of its leaves could be held out; add more of each class"
        else:
            remedy = "it is fine-tuned or of an earlier release; make one with `gaeor fit`"
        raise InputError(f"{name_of(model)}: has no calibration to verify by, as {remedy}")
    if by == "leaf":
        predictor.require_leaves()

    members = places_by(by != "image" and s.group and (s.group, s.label) for s in samples)
    judged = judge_claims(predictor, samples, members, by == "leaf")
    verdicts = [item for _, item in judged]
    if out:
        rows = []
        for places, item in judged:
            cells = shared_cells(catalog, places)
            own = tuple((name, value) for name, value in cells if name.casefold() != "label")
            rows.append(with_carried(_row(item, by == "leaf"), own))
        write_table(out, list(rows[0]), (list(row.values()) for row in rows))
    notes = list(catalog.notes)
    if unknown := sorted(set(catalog.classes) - set(predictor.card.classes)):
        notes.append(f"claims that the model has no class for are unsure: {listing(unknown, 20)}")
    if held_out := sum(item.held_out for item in verdicts):
        notes.append(
            f"{held_out} of these have pictures that the model learned, which its cross-validation "
            "judged: a fit without them"
        )
    if lacking := sum(item.trained_on and not item.held_out for item in verdicts):
        notes.append(f"{lacking} have learned pictures that could not be held out, and don't count")
    if predictor.card.within_sheets:
        notes.append("the thresholds were set within sheets, so another plant or day may fail them")
    return Verdicts(verdicts, catalog.read_as, notes)
