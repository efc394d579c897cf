"""How results read in a terminal."""

from __future__ import annotations

import sys
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from gaeor_mm.evaluation.summary import Result


def print_notes(notes: Iterable[str], kind: str = "note") -> None:
    for note in notes:
        print(f"{kind}: {note}", file=sys.stderr)


def print_reading(read: str, notes: Iterable[str]) -> None:
    if read:
        print(f"Read {read}.", file=sys.stderr)
    print_notes(notes)


def print_failures(errors: list[str]) -> int:
    """Returns the exit status."""
    print_notes(errors, "gaeor")
    return 1 if errors else 0


def print_table(rows: Sequence[Sequence[str]]) -> None:
    """Print a column of names, and columns of numbers beside it."""
    width = max(len(name) for name, *_ in rows)
    for name, *cells in rows:
        print(" ".join([name.ljust(width), *(f"{cell:>7}" for cell in cells)]).rstrip())


def score_line(scores: Mapping[str, Any]) -> str:
    """Return top-1 with its interval, top-5 and the number of images, in words."""
    return (
        f"Top-1 {scores['top1']:.1f}% (95% interval {scores['top1_low']:.1f} to "
        f"{scores['top1_high']:.1f}), top-5 {scores['top5']:.1f}%, on {scores['images']} images"
    )


def print_result(result: Result) -> None:
    print_reading(result["read"], result["notes"])
    if result["top1"] is None:
        print("No score: the data has no images to hold out.")
    else:
        print(score_line(result) + (", cross-validated" if result.get("cross_validated") else ""))
    for sentence in result.get("rates", []):
        print(sentence)
    if "model" in result:
        print(f"The model is in {result['model']}")
