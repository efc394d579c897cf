"""How results read in a terminal."""

import sys
from collections.abc import Iterable
from typing import Any


def print_notes(notes: Iterable[str], kind: str = "note") -> None:
    for note in notes:
        print(f"{kind}: {note}", file=sys.stderr)


def print_score(scores: dict[str, Any]) -> None:
    if scores["top1"] is None:
        print("No score: the data has no test images.")
        return
    print(
        f"Top-1 {scores['top1']:.1f}% (95% interval {scores['top1_low']:.1f} to "
        f"{scores['top1_high']:.1f}), top-5 {scores['top5']:.1f}%, on {scores['images']} images"
        if "top1_low" in scores
        else f"Top-1 {scores['top1']:.1f}%"
    )
