"""How results read in a terminal."""

from __future__ import annotations

import sys
from collections.abc import Iterable
from typing import TYPE_CHECKING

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


def print_result(result: Result) -> None:
    print_reading(result["read"], result["notes"])
    if result["top1"] is None:
        print("No score: the data has no images to hold out.")
    else:
        print(
            f"Top-1 {result['top1']:.1f}% (95% interval {result['top1_low']:.1f} to "
            f"{result['top1_high']:.1f}), top-5 {result['top5']:.1f}%, on {result['images']} images"
            + (", cross-validated" if result.get("cross_validated") else "")
        )
    if "model" in result:
        print(f"The model is in {result['model']}")
