"""One self-contained HTML page on a collection."""

from collections.abc import Sequence

import numpy as np

from gaeor_mm.collection.audit import Background, LookAlike, Suspect
from gaeor_mm.evaluation.summary import Result
from gaeor_mm.pages.collection import dendrogram, map_places
from gaeor_mm.pages.examples import Examples, Picture
from gaeor_mm.pages.html import Row, Table, Words, render
from gaeor_mm.scans.catalog import Catalog, Sample
from gaeor_mm.utils.threads import in_threads

_FEWEST_CARDS = 8  # of each list, which weak findings fill up
MOST_CARDS = 48
_PAIR_WORDS = {True: "May be one", False: "Neighbours"}


def _cards(findings: int) -> int:
    """Return how many items of a list get pictures, if so many at its head are findings."""
    return min(max(findings, _FEWEST_CARDS), MOST_CARDS)


def _typical_first(catalog: Catalog, suspects: Sequence[Suspect]) -> list[Sample]:
    """Return the images, those that are most typical of their classes first."""
    margins = {suspect.sample.path: suspect.margin for suspect in suspects}
    return sorted(catalog.samples, key=lambda sample: margins.get(sample.path, 0))


def _suspect_row(suspect: Suspect, catalog: Catalog) -> Row:
    sample = suspect.sample
    strength = suspect.strength.capitalize()
    lead = f"{suspect.margin:.3f}"
    cells = (catalog.short(sample.path), strength, sample.label, suspect.suggested, lead)
    return Row(cells, [suspect.strength], "bad" if suspect.strength == "strong" else "")


def _pair_row(pair: LookAlike) -> Row:
    cells = (pair.label, pair.other, _PAIR_WORDS[pair.same], f"{pair.similarity:.3f}")
    return Row(cells, ["same"], "care") if pair.same else Row(cells)


def render_audit(
    catalog: Catalog,
    classes: Sequence[str],
    similarities: np.ndarray,
    leaves: bool,
    scores: Result,
    suspects: Sequence[Suspect],
    look_alikes: Sequence[LookAlike],
    background: Background | None = None,
    problems: Sequence[str] = (),
) -> str:
    """Return the audit's page.

    Args:
        catalog: The images.
        classes: The names of the rows of ``similarities``.
        similarities: (K, K), between the classes.
        leaves: Whether leaves were cut out of the images.
        scores: From cross-validation, with the notes.
        suspects: Every image that could be held out, the most doubtful first.
        look_alikes: Pairs of classes, the closest first.
        background: What was found of it, if it was scored.
        problems: Those of the notes that are faults in the data.
    """
    typical = _typical_first(catalog, suspects)
    in_doubt = {s.sample.path for s in suspects if s.strength != "none" or s.margin > 0}
    examples = Examples(catalog, leaves, (s for s in typical if s.path not in in_doubt))
    strong = [suspect for suspect in suspects if suspect.strength == "strong"]
    doubted = strong + [suspect for suspect in suspects if suspect.strength == "weak"]
    pairs = sorted(look_alikes, key=lambda pair: not pair.same)
    shown_suspects = doubted[: _cards(len(strong))]
    shown_pairs = pairs[: _cards(sum(pair.same for pair in pairs))]
    # Two classes that are one put each other's images in doubt, and may have no other to show.
    members = Examples(catalog, leaves, typical)

    def of_suspect(suspect: Suspect) -> list[Picture]:
        return examples.around(suspect.sample, suspect.suggested)

    def of_pair(pair: LookAlike) -> list[tuple[str, Picture]]:
        pictures = []
        for label in (pair.label, pair.other):
            own = examples.of_class(label, 2)
            if not examples.has(label):
                some = members.of_class(label, 2)
                own = [Picture(f"{caption}, in doubt", source) for caption, source in some]
            pictures += [(label, picture) for picture in own]
        return pictures

    words = Words.of(leaves, catalog.classes)
    by_suspect = Table(
        {"Photo": "name", "Doubt": "word", "Filed as": "name", "Like": "name", "Lead": "number"},
        [_suspect_row(suspect, catalog) for suspect in doubted],
    )
    by_pair = Table(
        {words.kind.capitalize(): "name", "Other": "name", "Finding": "word", "Likeness": "number"},
        [_pair_row(pair) for pair in pairs],
    )
    return render(
        "audit",
        "audit.html",
        words=words,
        data=catalog.source.resolve().name,
        images=len(catalog.samples),
        checked=len({suspect.sample.path for suspect in suspects}),
        scores=scores,
        problems=problems,
        background=background,
        suspects=list(zip(shown_suspects, in_threads(of_suspect, shown_suspects))),
        by_suspect=by_suspect,
        look_alikes=list(zip(shown_pairs, in_threads(of_pair, shown_pairs))),
        by_pair=by_pair,
        pair_words=_PAIR_WORDS,
        places=map_places(similarities, classes),
        tree=dendrogram(similarities, classes),
    )
