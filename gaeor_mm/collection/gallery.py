"""The learned vectors with their labels, groups and fingerprints."""

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from gaeor_mm.leaves.quality import MEASURES
from gaeor_mm.scans.catalog import Sample
from gaeor_mm.scans.fingerprints import same_picture
from gaeor_mm.scans.splitting import Folds, make_folds


def group_code(name: str) -> str:
    """Return what a model file keeps of a group's name: enough to know it again."""
    code = hashlib.sha256(name.casefold().encode(errors="replace")).hexdigest()[:15]
    return str(int(code, 16)) if name else ""


@dataclass(frozen=True, eq=False)
class Gallery:
    """A vector for each leaf of some labelled images. Every change returns a new gallery."""

    vectors: Tensor  # (leaves, D), in float16
    shifts: Tensor  # likewise: how far another light and lens moved each; 0 where not known
    qualities: np.ndarray  # the ``quality_of`` each; NaN where not known
    images: Tensor  # (leaves,): the place of each one's image among the samples, in rising order
    widths: tuple[int, ...]  # of the blocks that make up D, one for each kind of feature
    samples: list[Sample]  # Those from a model file have no path. One with no leaf has no vector.
    fingerprints: np.ndarray  # a row for each sample
    tuned: np.ndarray  # for each, whether the backbone trained on it, so that it can't be scored
    classes: tuple[str, ...]
    pictures: np.ndarray | None = None  # a number that copies share; by default, by fingerprint

    @cached_property
    def labels(self) -> Tensor:
        """The number of each sample's class."""
        index = {name: label for label, name in enumerate(self.classes)}
        return torch.tensor([index[sample.label] for sample in self.samples], dtype=torch.long)

    @cached_property
    def draws(self) -> Tensor:
        """The number of each sample's class in an order that renaming does not change."""
        rows = zip(self.labels.tolist(), self.fingerprints)
        by_content = sorted((own.tobytes(), label) for label, own in rows)
        order = {label: n for n, label in enumerate(dict.fromkeys(own for _, own in by_content))}
        return torch.tensor([order[label] for label in self.labels.tolist()], dtype=torch.long)

    @cached_property
    def leaf_counts(self) -> np.ndarray:
        """How many leaves each sample has."""
        return np.bincount(self.images.numpy(), minlength=len(self.samples))

    @cached_property
    def folds(self) -> Folds:
        """The samples parted for cross-validation, by their order and not by their paths."""
        numbered = [sample._replace(path=f"{n:09}") for n, sample in enumerate(self.samples)]
        pictures = same_picture(self.fingerprints) if self.pictures is None else self.pictures
        return make_folds(numbered, dict(zip((s.path for s in numbered), pictures.tolist())))

    @cached_property
    def for_scoring(self) -> tuple["Gallery", np.ndarray]:
        """The gallery to cross-validate, and the image that each of its samples comes from.

        Where most classes have one sheet alone, no sheet can be held out. Each leaf of such a
        class then stands for an image of its own.
        """
        places = np.arange(len(self.samples))
        alone = (self.folds.fold < 0) & (self.leaf_counts > 1)
        if 2 * len(set(self.labels.numpy()[alone])) <= len(self.classes):
            return self, places
        counts = np.where(alone, self.leaf_counts, 1)
        origin = np.repeat(places, counts)
        number = np.arange(len(origin)) - np.repeat(np.cumsum(counts) - counts, counts)
        leaves = np.where(alone, 1, self.leaf_counts)[origin]
        parted = replace(
            self,
            images=torch.from_numpy(np.repeat(np.arange(len(origin)), leaves)),
            samples=[
                self.samples[n]._replace(group="") if alone[n] else self.samples[n] for n in origin
            ],
            fingerprints=self.fingerprints[origin],
            tuned=self.tuned[origin],
            pictures=same_picture(self.fingerprints)[origin] * counts.max() + number,
        )
        return parted, origin

    @classmethod
    def of_vectors(
        cls,
        vectors: Tensor,
        images: Tensor,
        widths: Sequence[int],
        samples: Sequence[Sample],
        fingerprints: np.ndarray,
    ) -> "Gallery":
        """Return a gallery that knows no more of its leaves than their vectors."""
        shifts = vectors.new_zeros(1).expand(vectors.shape)
        qualities = np.full((len(vectors), MEASURES), np.nan, np.float32)
        tuned = np.zeros(len(samples), bool)
        per_image = list(samples), fingerprints, tuned
        return cls(
            vectors, shifts, qualities, images, tuple(widths), *per_image, _classes_of(samples)
        )

    def select(self, kept: Sequence[int] | Sequence[bool] | np.ndarray) -> "Gallery":
        """Return the images that a mask or a list of places picks, in that order."""
        places = np.arange(len(self.samples))[np.asarray(kept) if len(kept) else slice(0)]
        counts = self.leaf_counts[places]
        shifts = np.cumsum(self.leaf_counts)[places] - np.cumsum(counts)
        rows = np.arange(counts.sum()) + np.repeat(shifts, counts)
        samples = [self.samples[place] for place in places]
        return Gallery(
            self.vectors[torch.from_numpy(rows)],
            self.shifts[torch.from_numpy(rows)],
            self.qualities[rows],
            torch.from_numpy(np.repeat(np.arange(len(places)), counts)),
            self.widths,
            samples,
            self.fingerprints[places],
            self.tuned[places],
            _classes_of(samples),
        )

    def relabel(self, samples: Sequence[Sample]) -> "Gallery":
        """Return the same images with the labels and groups of these samples, one for each."""
        return replace(self, samples=list(samples), classes=_classes_of(samples))

    def rename(self, names: Mapping[str, str]) -> "Gallery":
        """Return the gallery with each class under its new name. Classes of one name are merged."""
        return self.relabel([s._replace(label=names.get(s.label, s.label)) for s in self.samples])

    def join(self, other: "Gallery") -> "Gallery":
        """Return these images and then those of another gallery from the same extractor."""
        samples = self.samples + other.samples
        return Gallery(
            torch.cat([self.vectors, other.vectors]),
            torch.cat([self.shifts, other.shifts]),
            np.concatenate([self.qualities, other.qualities]),
            torch.cat([self.images, other.images + len(self.samples)]),
            self.widths,
            samples,
            np.concatenate([self.fingerprints, other.fingerprints]),
            np.concatenate([self.tuned, other.tuned]),
            _classes_of(samples),
        )

    def ordered(self) -> "Gallery":
        """Return the images in an order that depends on their labels and content alone."""
        keys = [
            (s.label, own.tobytes(), s.group) for s, own in zip(self.samples, self.fingerprints)
        ]
        return self.select(sorted(range(len(keys)), key=keys.__getitem__))


def _classes_of(samples: Sequence[Sample]) -> tuple[str, ...]:
    return tuple(sorted({sample.label for sample in samples}))
