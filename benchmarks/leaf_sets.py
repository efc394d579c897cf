"""The real sets that ``gaeor fit`` is measured on."""

import argparse
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch

from gaeor_mm.collection.calibration import unfamiliar_cosine
from gaeor_mm.collection.discriminant import fit_head
from gaeor_mm.collection.extraction import extract
from gaeor_mm.collection.extractors import pretrained_extractor
from gaeor_mm.collection.feature_set import FeatureSet
from gaeor_mm.collection.fitting import validate
from gaeor_mm.evaluation.answers import Answer, Calibration, answer
from gaeor_mm.scans.checks import check_catalog
from gaeor_mm.scans.reader import read_catalog

SETS = {
    "soylocal66": "soylocal66",
    "soyglobal83": "soyglobal83",
    "coca": "coca/labels.csv",
    "grapevine": "grapevine",
    "leaves40": "leaves40",
}


def add_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--data", type=Path, default=Path("data"), help="holds the sets' folders")


def features_of(data: Path, leaves: bool) -> FeatureSet:
    """Of all of a set's images, by ``fit``'s default for cut-out leaves or for whole images."""
    findings, extractor = check_catalog(read_catalog(data)), pretrained_extractor(leaves=leaves)
    return extract(extractor, findings, findings.catalog.samples)[0]


def only(features: FeatureSet, kept: Sequence[bool] | np.ndarray) -> FeatureSet:
    mask = torch.as_tensor(kept)
    samples, rows = [s for s, own in zip(features.samples, kept) if own], mask[features.images]
    return replace(
        features,
        vectors=features.vectors[rows],
        images=(mask.cumsum(0) - 1)[features.images[rows]],
        samples=samples,
        fingerprints=features.fingerprints[mask.numpy()],
        classes=tuple(sorted({sample.label for sample in samples})),
    )


def in_test_split(features: FeatureSet) -> np.ndarray:
    return np.array([sample.split == "test" for sample in features.samples])


class Fitted:
    """What ``fit`` makes of some features, answering for others as ``predict`` does."""

    def __init__(self, features: FeatureSet) -> None:
        found = validate(features)
        assert found.calibration is not None
        self.calibration: Calibration = found.calibration
        self.head, self.classes = fit_head(features), features.classes
        self.roots = self.head.roots(found.shares)
        self.floor = found.calibration.scale * unfamiliar_cosine(found.held)

    def answer(self, features: FeatureSet, images: Sequence[int]) -> Answer | None:
        """For these images pooled, or ``None`` if they have no leaf."""
        vectors = features.vectors[torch.isin(features.images, torch.tensor(images))]
        if not len(vectors):
            return None
        embeddings = self.head.units(vectors) * self.roots
        logits = self.calibration.scale * (embeddings * self.roots) @ self.head.means.T
        return answer(list(logits.numpy()), list(embeddings.numpy()), self.calibration, self.floor)

    def hits(self, features: FeatureSet) -> np.ndarray:
        answers = (self.answer(features, [image]) for image in range(len(features.samples)))
        said = [found and self.classes[found.probabilities.argmax()] for found in answers]
        return 100.0 * np.array([name == s.label for name, s in zip(said, features.samples)])
