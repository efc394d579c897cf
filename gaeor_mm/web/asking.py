"""Putting a plant's photos to the model, through the functions that the commands use."""

import copy
import threading
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from gaeor_mm import apis
from gaeor_mm.errors import InputError
from gaeor_mm.inference.claims import Verdict
from gaeor_mm.inference.predictions import Prediction
from gaeor_mm.inference.predictor import Predictor
from gaeor_mm.pages.answers import (
    NO_GROUND,
    doubted,
    lacks_ground,
    named,
    rests_on_ground,
    without_ground,
)
from gaeor_mm.pages.photos import show
from gaeor_mm.scans.batching import Seen
from gaeor_mm.scans.catalog import Catalog, Sample, bare_name, clean_name
from gaeor_mm.web.photos import Photo

_GROUP = "plant"


class Part(NamedTuple):
    """One of a plant's photos, with what the model says of it alone."""

    photo: Photo
    prediction: Prediction  # under the photo's name
    leaves: list[Prediction]  # none for a failure, or a model of whole images


class Answer(NamedTuple):
    """What the model says of a plant."""

    parts: list[Part]
    prediction: Prediction | None = None  # from all the photos that have an answer, if any has
    verdict: Verdict | None = None  # if a name was claimed, too
    leaf_verdicts: Sequence[Verdict] = ()  # if it rests on several leaves, too


def _catalog(paths: Sequence[str], claim: str = "") -> Catalog:
    return Catalog(Path(), [Sample(path, claim, group=_GROUP) for path in paths])


class Asker:
    """Asks a model one question at a time, and runs its network once for each photo."""

    def __init__(self, predictor: Predictor) -> None:
        self._afresh = predictor.run
        self._model = copy.copy(predictor)
        self._model.run = self._model.run_cached = self._seen  # type: ignore[method-assign]
        self._in_hand: dict[str, Photo] = {}
        self._turn = threading.Lock()

    def _seen(
        self, paths: Sequence[str], batch_size: int | None = None
    ) -> Iterator[Seen | InputError]:
        for path in paths:
            photo = self._in_hand[path]
            if photo.seen is None:
                (photo.seen,) = self._afresh([path])
            yield photo.seen

    def _class_named(self, claim: str) -> str:
        """Return the class that a typed name is, however its case and accents were typed."""
        claim = clean_name(claim)
        alike = [name for name in self._model.card.classes if bare_name(name) == bare_name(claim)]
        return alike[0] if len(alike) == 1 else claim

    def _part(self, name: str, photo: Photo) -> Part:
        path = photo.file.path
        finds_leaves = self._model.card.preprocess.leaves
        (item,) = apis.predict(self._model, _catalog([path]))
        if rests_on_ground(item) and photo.is_scene is None:
            photo.is_scene = lacks_ground(path)
        if photo.is_scene:
            item = without_ground(item)
        if photo.shown is None:
            with suppress(InputError):  # The prediction says why it cannot be read.
                photo.shown = show(path, finds_leaves)
        leaves = []
        if finds_leaves and not item.error:
            leaves = list(apis.predict(self._model, _catalog([path]), by="leaf"))
        if photo.is_scene:
            leaves = list(map(doubted, leaves))
        return Part(photo, named(item, name), [named(leaf, name) for leaf in leaves])

    def _parts(self, photos: Sequence[tuple[str, Photo]]) -> Iterator[Part]:
        firsts: dict[str, str] = {}
        for name, photo in photos:
            if photo.key in firsts:
                error = f"it is a copy of {firsts[photo.key]}, which counts once"
                yield Part(Photo(photo.key, photo.file), Prediction(name, [], [], error=error), [])
            else:
                firsts[photo.key] = name
                yield self._part(name, photo)

    def _answer(self, photos: Sequence[tuple[str, Photo]], claim: str) -> Answer:
        parts = list(self._parts(photos))
        sound = [part for part in parts if not part.prediction.error]
        if not sound:
            return Answer(parts)
        plant = _catalog([part.photo.file.path for part in sound], claim)
        (together,) = apis.predict(self._model, plant, by="group")
        together = together._replace(path="; ".join(p.prediction.path for p in sound), group=None)
        if rests_on_ground(together) and any(part.photo.is_scene for part in sound):
            unsure = Verdict(together.path, claim, "unsure", note=NO_GROUND)
            return Answer(parts, doubted(together), unsure if claim else None)
        if not claim:
            return Answer(parts, together)
        (verdict,) = apis.verify(self._model, plant, by="group").verdicts
        if sum(len(part.leaves) for part in sound) < 2:
            return Answer(parts, together, verdict)
        each = apis.verify(self._model, plant, by="leaf").verdicts
        return Answer(parts, together, verdict, each)

    def answer(self, photos: Sequence[tuple[str, Photo]], claim: str) -> Answer:
        """Return one answer for some photos.

        Args:
            photos: Each with the name that it was sent under.
            claim: A name to check, or nothing.
        """
        with self._turn:
            self._in_hand = {photo.file.path: photo for _, photo in photos}
            try:
                return self._answer(photos, self._class_named(claim))
            finally:
                self._in_hand = {}
