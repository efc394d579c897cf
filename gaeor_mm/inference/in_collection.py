"""Prediction by a model from ``gaeor fit``."""

import hashlib
import json
from collections.abc import Iterator, Sequence
from functools import cached_property

import numpy as np
import torch

from gaeor_mm.collection.collection import Collection
from gaeor_mm.collection.copies import confirmed
from gaeor_mm.collection.criteria import Criteria
from gaeor_mm.collection.extraction import Extraction
from gaeor_mm.collection.head import Head
from gaeor_mm.collection.rehearsal import VERSION
from gaeor_mm.errors import InputError
from gaeor_mm.evaluation.answers import Outputs
from gaeor_mm.inference.predictor import Predictor
from gaeor_mm.scans.batching import Seen
from gaeor_mm.scans.fingerprints import fingerprint
from gaeor_mm.scans.surveys import survey
from gaeor_mm.utils import cache
from gaeor_mm.weights.card import ModelCard
from gaeor_mm.weights.collection_file import card_of


class CollectionPredictor(Predictor):
    """Runs a collection's extractor on its device, and its head on the CPU."""

    def __init__(self, collection: Collection, card: ModelCard) -> None:
        super().__init__(card)
        self.collection = collection
        self.gallery = collection.gallery
        self.extraction = Extraction(collection.extractor)
        self.batch_size = self.extraction.batch_size
        self._unconfirmed = card.fitted_on.unconfirmed & card.preprocess.leaves

    def network(self, pixels: np.ndarray) -> np.ndarray:
        return self.extraction.vectors(pixels)

    def outputs(self, rows: np.ndarray) -> Outputs:
        if rows.shape[1] != sum(self.collection.gallery.widths):
            raise InputError("the model is damaged: its head does not fit its backbone")
        return self.collection.head.outputs(torch.from_numpy(rows))

    def run_cached(self, paths: Sequence[str]) -> Iterator[Seen | InputError]:
        return self.extraction.cached(paths, "Predicting")

    def learned_places(self, path: str, seen: Seen | None = None) -> list[int]:
        """Confirm on the gallery's vectors the pictures that a file of format 2 knows as wholes."""
        gallery = self.collection.gallery
        places = super().learned_places(path)
        doubtful = [place for place in places if self._unconfirmed[place]]
        if not doubtful:
            return places
        own = fingerprint(path)
        copies = [place for place in doubtful if np.array_equal(gallery.fingerprints[place], own)]
        if not copies:
            found = seen or next(self.extraction.afresh([path], "Checking"))
            if isinstance(found, Seen):
                copies = confirmed(
                    gallery, doubtful, survey(path).fingerprint, torch.from_numpy(found.rows)
                )
        return [place for place in places if place in copies or place not in doubtful]

    @cached_property
    def criteria(self) -> Criteria | None:
        """Its file's criteria or, if that is of format 2, those that its gallery gives."""
        card = self.card
        if card.criteria or card.calibration is None:
            return card.criteria
        key = f"criteria {VERSION} {hashlib.sha256(card.to_json().encode()).hexdigest()}"
        if kept := cache.fetch(key):
            return Criteria(*json.loads(str(kept[0])))
        criteria = Head().fit(self.collection.gallery).criteria
        if criteria:
            cache.keep(key, [np.array(json.dumps(criteria))])
        return criteria

    def calibrated(self) -> Predictor:
        """Fit the gallery again, since format 2 has no calibration for one sheet a class."""
        if self.card.calibration:
            return self
        collection = Collection.fit(self.collection.extractor, self.collection.gallery)
        return CollectionPredictor(collection, card_of(collection, self.card.made_by))

    def held_out(self, copies: Sequence[tuple[int, np.ndarray]]) -> list[Outputs | None]:
        _, gallery, head = self.collection
        return head.held_out_outputs(gallery, [(n, torch.from_numpy(rows)) for n, rows in copies])
