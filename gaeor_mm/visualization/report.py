"""One self-contained HTML page on how a model does."""

import base64
import io
from collections import Counter, defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from jinja2 import Environment

from gaeor_mm.errors import InputError
from gaeor_mm.evaluation.scores import Outcome, reliability, summarise, wilson
from gaeor_mm.scans.catalog import Sample
from gaeor_mm.scans.images import open_image
from gaeor_mm.utils.threads import in_threads

MOST_PAIRS = 12


def _thumbnail(path: str) -> str | None:
    try:
        image = open_image(path)
    except InputError:
        return None  # Only an example from outside the scored split can be unreadable here.
    image.thumbnail((320, 320))
    encoded = io.BytesIO()
    image.save(encoded, "JPEG", quality=82, exif=b"", comment=b"")
    return "data:image/jpeg;base64," + base64.b64encode(encoded.getvalue()).decode()


def _by_class(classes: Sequence[str], outcomes: Sequence[Outcome]) -> list[dict[str, Any]]:
    members = defaultdict(list)
    for item in outcomes:
        members[item.label].append(item)
    rows = []
    for label, items in members.items():
        hits = sum(item.rank == 0 for item in items)
        mistakes = Counter(classes[item.predicted] for item in items if item.rank)
        rows.append(
            {
                "name": classes[label],
                "images": len(items),
                "top1": 100 * hits / len(items),
                "interval": wilson(hits, len(items)),
                "top5": 100 * sum(item.rank < 5 for item in items) / len(items),
                "mistakes": mistakes.most_common(2),
            }
        )
    return sorted(rows, key=lambda row: (row["top1"], row["top5"], row["name"]))


def _confusions(
    classes: Sequence[str], scored: list[tuple[Sample, Outcome]], everything: Sequence[Sample]
) -> list[dict[str, Any]]:
    """The pairs with most mistakes either way, each with its surest mistake between examples."""
    mistakes, examples = defaultdict(list), defaultdict(list)
    for sample, item in scored:
        if item.rank:
            mistakes[frozenset((item.label, item.predicted))].append(
                (item.confidence, sample, item)
            )
    for sample in sorted(everything, key=lambda sample: sample.split != "train"):
        examples[sample.label].append(sample.path)

    def pair(cases: list[tuple[float, Sample, Outcome]]) -> dict[str, Any]:
        _, sample, item = max(cases)
        taken_for = classes[item.predicted]
        own, other = (
            next((path for path in examples[name] if path != sample.path), None)
            for name in (sample.label, taken_for)
        )
        forward = sum(case.label == item.label for _, _, case in cases)
        return {
            "truth": sample.label,
            "taken_for": taken_for,
            "forward": forward,
            "back": len(cases) - forward,
            "confidence": item.confidence,
            "pictures": [
                path and {"name": Path(path).name, "source": _thumbnail(path)}
                for path in (own, sample.path, other)
            ],
        }

    worst = sorted(mistakes.values(), key=lambda cases: (len(cases), max(cases)[0]), reverse=True)
    return list(in_threads(pair, worst[:MOST_PAIRS]))


def render_report(
    title: str,
    classes: Sequence[str],
    scored: list[tuple[Sample, Outcome]],
    everything: Sequence[Sample],
    notes: Sequence[str],
) -> str:
    """The page for the ``scored`` images, with examples of each class from ``everything``."""
    outcomes = [item for _, item in scored]
    source = Path(__file__).with_name("report.html").read_text(encoding="utf-8")
    template = Environment(autoescape=True, trim_blocks=True, lstrip_blocks=True).from_string(
        source
    )
    return template.render(
        title=title,
        scores=summarise(outcomes),
        known=len(classes),
        rows=_by_class(classes, outcomes),
        pairs=_confusions(classes, scored, everything),
        bins=[(part, wilson(part.hits, part.images)) for part in reliability(outcomes)],
        notes=notes,
    )
