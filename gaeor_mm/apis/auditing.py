"""Auditing a collection, with no model of it."""

from pathlib import Path
from typing import NamedTuple

from typing_extensions import Unpack

from gaeor_mm.collection import audit as collection
from gaeor_mm.collection.audit import LookAlike, Suspect
from gaeor_mm.collection.extraction import background_score, extract, finds_leaves
from gaeor_mm.collection.extractors import pretrained_extractor
from gaeor_mm.collection.feature_set import FeatureSet
from gaeor_mm.collection.fitting import validate
from gaeor_mm.evaluation.summary import Result, result
from gaeor_mm.pages.audit import render_audit
from gaeor_mm.pages.html import page_of
from gaeor_mm.scans.catalog import Catalog, Choices
from gaeor_mm.scans.checks import check_catalog, require_trainable
from gaeor_mm.scans.reader import Paths, as_list, read_catalog
from gaeor_mm.scans.tables import table_starting, write_table
from gaeor_mm.utils.devices import choose_device
from gaeor_mm.utils.files import PathLike, write_text
from gaeor_mm.utils.outputs import require_output

_TABLES = {
    "suspects.csv": ("path", "label", "suggested", "margin"),
    "look_alikes.csv": ("label", "other", "similarity"),
    "features.csv": ("path", "label", "group", "leaf"),
}


class Audit(NamedTuple):
    scores: Result  # cross-validated, with the checks' problems among its notes
    background: float | None  # the top-1 with the leaves painted out; None for whole images
    suspects: list[Suspect]  # every image that could be held out, the most doubtful first
    look_alikes: list[LookAlike]
    page: Path

    @property
    def doubted(self) -> int:
        return sum(suspect.margin > 0 for suspect in self.suspects)


def _write_features(path: Path, features: FeatureSet, catalog: Catalog) -> None:
    components, images = collection.principal_components(features), features.images.tolist()
    header = [*_TABLES[path.name], *(f"pc{n + 1}" for n in range(components.shape[1]))]
    rows, leaf = [], 0
    for place, image in enumerate(images):
        leaf = leaf + 1 if place and images[place - 1] == image else 1
        sample, values = catalog.samples[image], components[place].astype(float).round(3).tolist()
        rows.append([sample.path, sample.label, sample.group, leaf, *values])
    write_table(path, header, rows)


def audit(
    data: PathLike,
    out: PathLike,
    backbone: str | None = None,
    weights: Paths | None = None,
    whole_image: bool | None = None,
    device: str | None = None,
    **choices: Unpack[Choices],
) -> Audit:
    """Write ``audit.html`` and its three tables to the folder ``out``, from all of the images.

    The other arguments are those of ``fit``.
    """
    folder = Path(out).expanduser()
    page = require_output(folder / "audit.html", (".html",), page_of("audit"))
    for name, header in _TABLES.items():
        require_output(folder / name, (".csv",), table_starting(*header), [data])
    catalog = read_catalog(data, choices)
    catalog.samples = [sample._replace(split="") for sample in catalog.samples]
    require_trainable(catalog)
    device, findings = choose_device(device), check_catalog(catalog)
    findings.require(strict=False)

    leaves, notes = finds_leaves(catalog.samples, whole_image)
    extractor = pretrained_extractor(backbone, as_list(weights or []), leaves).to(device)
    features, passed_over = extract(extractor, findings, catalog.samples)
    found = validate(features)
    notes = [*findings.problems, *findings.notes, *notes, *passed_over, *found.fold_notes]
    scores = result(found.scored(features.samples), features.classes, catalog, notes)
    scores["cross_validated"] = True
    similarities = collection.class_similarities(features, found.shares)
    audited = Audit(
        scores,
        background_score(extractor, features) if leaves and scores["top1"] is not None else None,
        collection.suspects(features, found.held),
        collection.look_alikes(similarities, features.classes),
        page,
    )

    rows = (
        [s.sample.path, s.sample.label, s.suggested, round(s.margin, 4)] for s in audited.suspects
    )
    write_table(folder / "suspects.csv", _TABLES["suspects.csv"], rows)
    pairs = ([label, other, round(value, 4)] for label, other, value in audited.look_alikes)
    write_table(folder / "look_alikes.csv", _TABLES["look_alikes.csv"], pairs)
    _write_features(folder / "features.csv", features, catalog)
    usual = float(found.held.own.median()) if len(found.held.own) else None
    text = render_audit(catalog, features.classes, similarities, leaves, usual, *audited[:4])
    write_text(page, text)
    return audited
