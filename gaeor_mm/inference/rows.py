"""Predictions as the rows of a table."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from pathlib import Path

from gaeor_mm.inference.predictions import Cells, Prediction
from gaeor_mm.leaves.leaf import BOX_SIDES
from gaeor_mm.scans.tables import Cell, table_starting, yes_or_no

FIRST_COLUMNS = ("path", "label", "probability")
_MOST_IN_A_CELL = 50  # names of the likely set; Excel cuts a cell off at 32,767 characters


def is_predictions(path: Path) -> bool:
    """A training run's ``outcomes.csv`` starts in the same way."""
    is_outcomes = table_starting(*FIRST_COLUMNS, "truth")
    return table_starting(*FIRST_COLUMNS)(path) and not is_outcomes(path)


def with_carried(own: dict[str, Cell], cells: Cells) -> dict[str, Cell]:
    """A user's column keeps its name, unless that is one of ours."""
    row = dict(own)
    for name, value in cells:
        while name.casefold() in map(str.casefold, row):
            name = f"given_{name}"
        row[name] = value
    return row


def _row(item: Prediction) -> dict[str, Cell]:
    row: dict[str, Cell] = {"path": item.path}
    for rank, (label, probability) in enumerate(zip(item.labels, item.probabilities), start=1):
        ending = f"_{rank}" if rank > 1 else ""
        row |= {f"label{ending}": label, f"probability{ending}": round(probability, 6)}
    row |= {"unfamiliar": yes_or_no(item.unfamiliar), "trained_on": yes_or_no(item.trained_on)}
    if item.similarity is not None:
        names = item.likely_set
        if len(names) > _MOST_IN_A_CELL:
            names = (*names[:_MOST_IN_A_CELL], "…")
        row |= {"similarity": round(item.similarity, 4), "likely_set": "; ".join(names)}
        row["set_size"] = len(item.likely_set)
    if item.box:
        row |= {"leaf": item.leaf, **dict(zip(BOX_SIDES, item.box))}
    else:
        row["leaves"] = len(item.leaves)
    row |= {"trust": item.trust, "reason": item.reason, "left_out": item.left_out}
    if item.group is not None:
        row["group"] = item.group
    return with_carried(row, item.cells)


def as_table(predictions: Iterable[Prediction]) -> tuple[list[str], Iterator[Sequence[Cell]]]:
    """Return the header, and the rows of the predictions that have an answer."""
    rows = (_row(item) for item in predictions if item.error is None)
    if (first := next(rows, None)) is None:
        return list(FIRST_COLUMNS), iter([])
    return list(first), ([row.get(name, "") for name in first] for row in chain([first], rows))
