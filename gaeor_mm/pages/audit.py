"""One self-contained HTML page on a collection."""

from collections.abc import Sequence

import numpy as np

from gaeor_mm.collection.audit import LookAlike, Suspect
from gaeor_mm.evaluation.summary import Result
from gaeor_mm.pages.collection import dendrogram, map_places, with_room
from gaeor_mm.pages.examples import Examples
from gaeor_mm.pages.html import render
from gaeor_mm.scans.catalog import Catalog
from gaeor_mm.utils.threads import in_threads

MOST_SUSPECTS, MOST_PAIRS = 24, 200


def render_audit(
    catalog: Catalog,
    classes: Sequence[str],
    similarities: np.ndarray,
    leaves: bool,
    usual: float | None,
    scores: Result,
    background: float | None,
    suspects: Sequence[Suspect],
    look_alikes: Sequence[LookAlike],
) -> str:
    """``usual`` is an image's similarity to the rest of its class."""
    examples, doubted = Examples(catalog, leaves), [s for s in suspects if s.margin > 0]

    def shown(suspect: Suspect) -> dict[str, object]:
        pictures = examples.around(suspect.sample, suspect.suggested)
        return {"label": suspect.sample.label, "suggested": suspect.suggested, "pictures": pictures}

    tree, tree_names = dendrogram(similarities, classes)
    places = map_places(similarities, classes)
    return render(
        "audit",
        "audit.html",
        title=f"Audit of {catalog.source.resolve().name}",
        images=len(catalog.samples),
        scores=scores,
        notes=scores["notes"],
        background=background,
        doubted=len(doubted),
        suspects=list(in_threads(shown, doubted[:MOST_SUSPECTS])),
        look_alikes=[(a, b, f"{value:.2f}") for a, b, value, _ in look_alikes[:MOST_PAIRS]],
        usual=usual,
        places=places,
        named_places=with_room(places),
        tree=tree,
        tree_names=tree_names,
    )
