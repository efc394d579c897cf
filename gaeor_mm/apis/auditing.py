"""Auditing a collection, with no model of it."""

from pathlib import Path
from typing import NamedTuple

from typing_extensions import Unpack

from gaeor_mm.collection import audit as auditing
from gaeor_mm.collection.audit import LookAlike, Suspect
from gaeor_mm.collection.collection import Collection
from gaeor_mm.collection.extraction import extract, finds_leaves
from gaeor_mm.collection.gallery import Gallery
from gaeor_mm.errors import listing
from gaeor_mm.evaluation.summary import Result, cross_validated, result
from gaeor_mm.leaves.scale import given_scale
from gaeor_mm.pages.audit import render_audit
from gaeor_mm.pages.html import page_of
from gaeor_mm.scans.catalog import Catalog, Choices
from gaeor_mm.scans.checks import check_catalog, require_trainable
from gaeor_mm.scans.measured import class_measures
from gaeor_mm.scans.reader import Paths, as_list, read_catalog
from gaeor_mm.scans.tables import table_starting, write_table, yes_or_no
from gaeor_mm.utils.devices import choose_device
from gaeor_mm.utils.files import PathLike, write_text
from gaeor_mm.utils.outputs import require_output
from gaeor_mm.weights.extractors import pretrained_extractor

_TABLES = {
    "suspects.csv": ("path", "label", "suggested", "margin", "strength"),
    "look_alikes.csv": ("label", "other", "similarity", "same"),
    "features.csv": ("path", "label", "group", "leaf"),
    "measures.csv": ("label", "unit", "images", "leaves"),
}


class Audit(NamedTuple):
    """What an audit found."""

    scores: Result  # cross-validated, with the checks' problems among its notes
    background: float | None  # the top-1 with the leaves painted out; None for whole images
    suspects: list[Suspect]  # every image that could be held out, the most doubtful first
    look_alikes: list[LookAlike]
    page: Path
    background_tells: bool = False  # whether that score is well above chance
    background_finding: str = ""

    @property
    def doubted(self) -> int:
        """How many images are more like another class than their own."""
        return sum(suspect.margin > 0 for suspect in self.suspects)

    @property
    def findings(self) -> list[str]:
        """What it found, a sentence or two for each kind."""
        strong = sum(suspect.strength == "strong" for suspect in self.suspects)
        pairs = [f"{pair.label} and {pair.other}" for pair in self.look_alikes if pair.same]
        found = [
            f"Strong suspects for a wrong label: {strong}. Weak ones, which rightly filed data has "
            f"too: {self.doubted - strong}.",
            f"Classes that are as alike as the parts of one: {listing(pairs, 10)}."
            if pairs
            else "No two classes were shown to be one.",
        ]
        return [*found, self.background_finding] if self.background_finding else found


def _write_features(path: Path, gallery: Gallery, catalog: Catalog) -> None:
    """Write a row for each leaf of a gallery that has the catalog's images, in its order."""
    components = auditing.principal_components(gallery).astype(float).round(3).tolist()
    header = [*_TABLES[path.name], *(f"pc{n + 1}" for n in range(len(components[0])))]
    leaves = [
        [sample.path, sample.label, sample.group, leaf + 1]
        for sample, count in zip(catalog.samples, gallery.leaf_counts)
        for leaf in range(count)
    ]
    write_table(path, header, ([*leaf, *values] for leaf, values in zip(leaves, components)))


def audit(
    data: PathLike,
    out: PathLike,
    backbone: str | None = None,
    weights: Paths | None = None,
    whole_image: bool | None = None,
    device: str | None = None,
    dpi: float | None = None,
    **choices: Unpack[Choices],
) -> Audit:
    """Write ``audit.html`` and its tables, from all of the images, and return what it found.

    Args:
        data: Class folders, a table or a benchmark's folder.
        out: The folder to write to.
        dpi: The images' resolution, to measure by in place of what their files state.
        backbone: As for ``fit``, as are the rest.
    """
    if dpi is not None:
        given_scale(dpi)
    folder = Path(out).expanduser()
    page = require_output(folder / "audit.html", (".html",), page_of("audit"))
    for name, header in _TABLES.items():
        require_output(folder / name, (".csv",), table_starting(*header[:3]), [data])
    catalog = read_catalog(data, choices)
    catalog.samples = [sample._replace(split="") for sample in catalog.samples]
    require_trainable(catalog)
    device = choose_device(device)
    findings = check_catalog(catalog)
    findings.require(strict=False)

    leaves, decided = finds_leaves(catalog.samples, whole_image)
    extractor = pretrained_extractor(backbone, as_list(weights or []), leaves).to(device)
    as_read, passed_over = extract(extractor, findings, catalog.samples, relight=False)
    _, gallery, head = Collection.fit(extractor, as_read)
    notes = [*findings.problems, *findings.notes, *decided, *passed_over, *head.fold_notes]
    notes.append("an audit learns no relit copies, so its score may differ a little from fit's")
    scored = cross_validated(gallery.samples, head.out_of_fold)
    scores = result(scored, gallery.classes, catalog, notes)
    scores["cross_validated"] = True
    similarities = auditing.class_similarities(head)
    suspects = auditing.suspects(gallery, head)
    look_alikes = auditing.look_alikes(gallery, head, similarities)
    audited = Audit(scores, None, suspects, look_alikes, page)
    ground = auditing.background_of(extractor, gallery) if leaves else None
    if ground:
        audited = Audit(scores, ground.top1, suspects, look_alikes, page, *ground[1:])

    rows = (
        [s.sample.path, s.sample.label, s.suggested, round(s.margin, 4), s.strength]
        for s in suspects
    )
    write_table(folder / "suspects.csv", _TABLES["suspects.csv"], rows)
    pairs = (
        [label, other, round(value, 4), yes_or_no(same)]
        for label, other, value, same in look_alikes
    )
    write_table(folder / "look_alikes.csv", _TABLES["look_alikes.csv"], pairs)
    _write_features(folder / "features.csv", as_read, catalog)
    # Whole images get no row, so that an earlier audit's don't stay beside this one's.
    write_table(folder / "measures.csv", *class_measures(catalog.samples if leaves else [], dpi))
    found = (scores, suspects, look_alikes, ground, findings.problems)
    write_text(page, render_audit(catalog, gallery.classes, similarities, leaves, *found))
    return audited
