"""The real sets that ``gaeor fit`` is measured on."""

import argparse
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch

from gaeor_mm.collection.extraction import extract
from gaeor_mm.collection.gallery import Gallery
from gaeor_mm.collection.head import Head
from gaeor_mm.collection.verdicts import Judge
from gaeor_mm.evaluation.answers import Answer
from gaeor_mm.scans.checks import check_catalog
from gaeor_mm.scans.reader import read_catalog
from gaeor_mm.weights.extractors import pretrained_extractor

SETS = {
    "soylocal66": "soylocal66",
    "soyglobal83": "soyglobal83",
    "coca": "coca/labels.csv",
    "grapevine": "grapevine",
    "leaves40": "leaves40",
}


def add_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--data", type=Path, default=Path("data"), help="holds the sets' folders")


def features_of(data: Path, leaves: bool) -> Gallery:
    """Return the gallery of all of a set's images, by ``fit``'s default extractor."""
    findings = check_catalog(read_catalog(data))
    extractor = pretrained_extractor(leaves=leaves)
    gallery, _ = extract(extractor, findings, findings.catalog.training)
    if tested := findings.catalog.split("test"):
        gallery = gallery.join(extract(extractor, findings, tested, relight=False)[0])
    return gallery


def in_test_split(gallery: Gallery) -> np.ndarray:
    return np.array([sample.split == "test" for sample in gallery.samples])


class Fitted:
    """What ``fit`` makes of a gallery, answering for others as ``predict`` does."""

    def __init__(self, gallery: Gallery) -> None:
        self.head = Head().fit(gallery.ordered())
        self.classes = gallery.classes
        assert self.head.calibration is not None
        self.calibration = self.head.calibration
        self.judge = Judge(
            self.classes, self.calibration, self.head.unfamiliar_below, self.head.criteria
        )

    def answer(self, gallery: Gallery, images: Sequence[int]) -> Answer | None:
        """Return the answer for these images together, or ``None`` if they have no leaf."""
        vectors = gallery.vectors[torch.isin(gallery.images, torch.tensor(images))]
        return self.head.answer(vectors) if len(vectors) else None

    def hits(self, gallery: Gallery) -> np.ndarray:
        answers = (self.answer(gallery, [image]) for image in range(len(gallery.samples)))
        said = [found and self.classes[found.probabilities.argmax()] for found in answers]
        return 100.0 * np.array([name == s.label for name, s in zip(said, gallery.samples)])
