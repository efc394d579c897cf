"""Vectors with their images: where fitting, cross-validation, adding and auditing all start."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from gaeor_mm.errors import InputError
from gaeor_mm.scans.catalog import Sample
from gaeor_mm.scans.fingerprints import same_picture
from gaeor_mm.scans.splitting import Folds, make_folds
from gaeor_mm.weights.layouts import State
from gaeor_mm.weights.stored import Stored

_GALLERY = ("gallery.vectors", "gallery.images", "gallery.groups")


def group_code(name: str) -> str:
    """What a model file keeps of a group's name: enough to know it again."""
    code = hashlib.sha256(name.casefold().encode(errors="replace")).hexdigest()[:15]
    return str(int(code, 16)) if name else ""


@dataclass(frozen=True, eq=False)
class FeatureSet:
    vectors: Tensor  # (leaves, D), in float16
    images: Tensor  # (leaves,): the place of each one's image among the samples, in rising order
    widths: tuple[int, ...]  # of the blocks that make up D, one for each kind of feature
    samples: list[Sample]  # An image in which no leaf was found has no vector.
    fingerprints: np.ndarray  # of each sample
    classes: tuple[str, ...]

    @cached_property
    def labels(self) -> Tensor:
        """Of each sample."""
        index = {name: label for label, name in enumerate(self.classes)}
        return torch.tensor([index[sample.label] for sample in self.samples], dtype=torch.long)

    @cached_property
    def folds(self) -> Folds:
        pictures = same_picture(self.fingerprints).tolist()
        return make_folds(self.samples, {s.path: n for s, n in zip(self.samples, pictures)})

    def joined(self, other: "FeatureSet") -> "FeatureSet":
        return FeatureSet(
            torch.cat([self.vectors, other.vectors]),
            torch.cat([self.images, other.images + len(self.samples)]),
            self.widths,
            self.samples + other.samples,
            np.concatenate([self.fingerprints, other.fingerprints]),
            tuple(dict.fromkeys([*self.classes, *other.classes])),
        )

    def as_gallery(self) -> State:
        """The tensors that a model file keeps beside its card. They hold no pixel, name or path."""
        groups = torch.tensor([int(sample.group or 0) for sample in self.samples])
        return dict(zip(_GALLERY, (self.vectors, self.images, groups)))

    @classmethod
    def from_gallery(cls, stored: Stored, widths: Sequence[int]) -> "FeatureSet":
        card, count = stored.card, len(stored.card.out_of_fold)
        vectors, images, groups = (stored.tensors.get(name, torch.empty(0)) for name in _GALLERY)
        shapes = vectors.shape == (len(images), sum(widths)) and groups.shape == (count,)
        if not (shapes and 0 <= images.min() <= images.max() < count and vectors.isfinite().all()):
            raise InputError(f"{stored.path}: its gallery of leaves is damaged")
        samples = [
            Sample(f"\0{place:08}", card.classes[label], "train", str(group or ""))
            for place, (label, group) in enumerate(zip(card.out_of_fold["label"], groups.tolist()))
        ]
        return cls(
            vectors, images, tuple(widths), samples, card.fitted_on.fingerprints, card.classes
        )
