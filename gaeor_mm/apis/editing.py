"""Correcting a model, without its images."""

from collections.abc import Iterable, Mapping
from pathlib import Path

from typing_extensions import Unpack

from gaeor_mm.apis.fitting import save_and_score
from gaeor_mm.collection import corrections
from gaeor_mm.collection.collection import Collection
from gaeor_mm.collection.corrections import known_name
from gaeor_mm.errors import InputError, listing
from gaeor_mm.evaluation.summary import Result
from gaeor_mm.inference.in_collection import CollectionPredictor
from gaeor_mm.inference.predictor import Predictor
from gaeor_mm.scans.catalog import Catalog, Choices, Sample
from gaeor_mm.scans.reader import Paths, as_list, read_catalog, read_images
from gaeor_mm.utils.files import PathLike
from gaeor_mm.utils.threads import in_threads, progress
from gaeor_mm.weights.collection_file import collection_in
from gaeor_mm.weights.replacing import require_model_output, require_no_edit_lost
from gaeor_mm.weights.stored import read_stored

Copies = list[tuple[Sample, list[int]]]  # images, each with its copies' places in a gallery


def _copies(predictor: Predictor, catalog: Catalog) -> Copies:
    paths = [sample.path for sample in catalog.samples]
    found = progress(in_threads(predictor.learned_places, paths), "Checking", len(paths))
    return list(zip(catalog.samples, found))


def _to_forget(predictor: Predictor, catalog: Catalog) -> set[int]:
    places = set()
    for sample, own in _copies(predictor, catalog):
        if not own:
            raise InputError(f"{sample.path}: is not a picture that the model learned")
        places.update(own)
    return places


def _to_relabel(predictor: Predictor, catalog: Catalog) -> tuple[Copies, list[str]]:
    copies = _copies(predictor, catalog)
    unknown = [catalog.short(sample.path) for sample, places in copies if not places]
    if len(unknown) == len(copies):
        raise InputError(f"{catalog.source}: has no picture that the model learned")
    notes = list(catalog.notes)
    if unknown:
        notes.append(
            f"passed over images that the model never learned ({len(unknown)}), which `gaeor add` "
            f"would learn: {listing(unknown)}"
        )
    return copies, notes


def edit(
    model: PathLike,
    out: PathLike,
    rename: Mapping[str, str] | Iterable[tuple[str, str]] = (),
    remove: str | Iterable[str] = (),
    forget: Paths = (),
    relabel: PathLike | None = None,
    **choices: Unpack[Choices],
) -> Result:
    """Write a corrected model, and return its cross-validated score.

    The corrections are made in the order ``forget``, ``relabel``, ``remove``, ``rename``.

    Args:
        model: A model file from ``fit``, ``add`` or ``edit``.
        out: The model file to write.
        rename: Old names with their new ones, changed all at once. Equal names are merged.
        remove: Classes to take out.
        forget: Images, folders of them or tables, whose pictures to take out.
        relabel: Data whose labels and groups the learned pictures in it are to have.
        **choices: How to read that data, where it leaves a doubt.
    """
    pairs = list(rename.items() if isinstance(rename, Mapping) else rename)
    removed = [remove] if isinstance(remove, str) else list(remove)
    if not all(not isinstance(own, str) and [*map(type, own)] == [str, str] for own in pairs):
        raise InputError('give the names to change as text, like rename={"Merlo": "Merlot"}')
    forgotten = as_list(forget)
    if not (pairs or removed or forgotten or relabel):
        raise InputError("nothing to edit: give --rename, --remove, --forget or --relabel")
    if choices and not relabel:
        raise InputError("the columns and the class level are those of --relabel's data")
    out = require_model_output(out, "edit", [model, relabel, *forgotten])
    catalog = read_catalog(relabel, choices) if relabel else None
    stored = read_stored(model)
    predictor = CollectionPredictor(collection_in(stored), stored.card)
    extractor, gallery, _ = predictor.collection
    before = gallery.classes
    names = sorted({*before, *(catalog.classes if catalog else ())})
    removed = [known_name(name, names) for name in removed]
    pairs = [(known_name(old, names), new) for old, new in pairs]
    if both := set(removed) & {old for old, _ in pairs}:
        raise InputError(f"{listing(map(repr, sorted(both)))}: cannot be both removed and renamed")

    images = read_images(forgotten, {})
    copies, notes = _to_relabel(predictor, catalog) if catalog else ([], [])
    gallery, on_pictures = corrections.corrected(gallery, _to_forget(predictor, images), copies)
    gallery, on_removed = corrections.without_classes(gallery, removed)
    gallery, on_renamed = corrections.renamed(gallery, pairs)
    gallery, on_emptied = corrections.fit_to_learn(gallery, before)
    notes += images.notes + on_pictures + on_removed + on_renamed + on_emptied
    require_no_edit_lost(out, stored.path, gallery)

    read = Catalog(Path(model), [], read_as=catalog.read_as if catalog else "")
    return save_and_score(Collection.fit(extractor, gallery), "edit", out, read, notes)
