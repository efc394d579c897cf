"""An extractor at work on image files: on its device, in its precision, and from the cache."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from gaeor_mm.collection.extractor import Extractor, network_inputs
from gaeor_mm.collection.gallery import Gallery, group_code
from gaeor_mm.collection.relighting import relit
from gaeor_mm.collection.workers import network_workers
from gaeor_mm.errors import InputError, listing
from gaeor_mm.leaves.leaf import Sheet
from gaeor_mm.leaves.quality import MEASURES
from gaeor_mm.scans.batching import BATCH, Reader, Seen, reader_of, through_network
from gaeor_mm.scans.catalog import Sample
from gaeor_mm.scans.checks import Findings
from gaeor_mm.scans.oddities import NO_LEAF
from gaeor_mm.scans.preprocess import NoLeafError, are_leaves_on_a_ground
from gaeor_mm.utils import cache
from gaeor_mm.utils.precision import half_precision, lowered
from gaeor_mm.utils.receipts import content_hash
from gaeor_mm.utils.threads import in_threads

LARGE = 10_000_000  # parameters; a smaller backbone gains nothing from half precision or a cache
GPU_VIEWS = 64  # in a batch
_GROWTH = 1.25  # of the table of vectors, when the images have more leaves than it has rows


def finds_leaves(samples: Sequence[Sample], whole_image: bool | None) -> tuple[bool, list[str]]:
    """Return whether to cut out leaves, with a note if the images decided it and not the user."""
    if whole_image is not None:
        return not whole_image, []
    if are_leaves_on_a_ground([sample.path for sample in samples]):
        return True, ["the images are leaves on a ground, so the model reads each leaf cut out"]
    return False, ["the images are not leaves on a plain ground, so the model reads each one whole"]


def _file_hash(path: str) -> str | None:
    with suppress(OSError):
        return content_hash(path)[:32]
    return None


class Extraction:
    """Runs an extractor, with a large backbone in half precision where that is faster.

    Args:
        extractor: It stays on its device.
        read: A function of this package, to take the place of the extractor's pipeline.
    """

    def __init__(self, extractor: Extractor, read: Reader | None = None) -> None:
        self.extractor = extractor
        self.read = read or reader_of(extractor.spec.preprocess)
        self.device = next(extractor.parameters()).device
        self.large = sum(weight.numel() for weight in extractor.parameters()) > LARGE
        self.dtype = half_precision(self.device.type) if self.large else None
        self.network = lowered(extractor, self.dtype) if self.dtype else extractor
        self.batch_size = BATCH
        if self.device.type == "cuda":
            self.batch_size = GPU_VIEWS // extractor.spec.views

    @torch.inference_mode()
    def _on_device(self, pixels: np.ndarray) -> Tensor:
        inputs = network_inputs(self.network, pixels)
        with torch.autocast(self.device.type, self.dtype, enabled=self.dtype is not None):
            return self.network(inputs)

    def _forward(self, pixels: np.ndarray) -> np.ndarray:
        return self._on_device(pixels).cpu().numpy()

    def vectors(self, pixels: np.ndarray) -> np.ndarray:
        """Return the (B, D) vectors of (B, H, W, 3) RGB leaves, each as it would be alone."""
        if self.large and self.device.type == "cpu":
            return np.concatenate(list(network_workers().map(self._forward, pixels[:, None])))
        # A GPU rounds by the batch's size, so a short one is filled up.
        missing = max(0, self.batch_size - len(pixels)) if self.large else 0
        return self._forward(np.concatenate([pixels, pixels[:1].repeat(missing, 0)]))[: len(pixels)]

    def afresh(self, paths: Sequence[str], doing: str) -> Iterator[Seen | InputError]:
        """Yield each file's vectors with its leaves, and keep nothing."""
        return through_network(self.read, self.vectors, paths, self.batch_size, doing)

    def cached(self, paths: Sequence[str], doing: str) -> Iterator[Seen | InputError]:
        """Yield each file's vectors, from the cache if this extractor has seen the same bytes."""
        if not (self.large and (version := self.extractor.version)):
            yield from self.afresh(paths, doing)
            return
        kind = f"vectors {version} {self.read.__name__} {self.device.type} {self.dtype}"
        hashes = list(in_threads(_file_hash, paths))
        hits = [cache.holds(f"{kind} {own}") for own in hashes]
        fresh = self.afresh([path for path, hit in zip(paths, hits) if not hit], doing)
        for path, own, hit in zip(paths, hashes, hits):
            if hit and (kept := cache.fetch(f"{kind} {own}")):
                yield Seen(kept[0], kept[1], kept[2], str(kept[3]))
                continue
            found = next(self.afresh([path], doing) if hit else fresh)
            # The file may have changed between its hashing and its decoding.
            if isinstance(found, Seen) and own and own == _file_hash(path):
                cache.keep(
                    f"{kind} {own}",
                    [found.rows, found.qualities, found.boxes, np.array(found.left_out)],
                )
            yield found
        next(fresh, None)  # ends the progress bar

    def all_leaves(self, paths: Sequence[str], doing: str) -> tuple[Tensor, Tensor, np.ndarray]:
        """Return all leaves' vectors in float16, the place of each one's file, and its quality."""
        vectors = torch.empty(len(paths), sum(self.extractor.widths), dtype=torch.float16)
        images: list[int] = []
        qualities = [np.empty((0, MEASURES), np.float32)]
        for place, found in enumerate(self.cached(paths, doing)):
            if isinstance(found, NoLeafError):
                continue
            if isinstance(found, InputError):
                raise found
            end = len(images) + len(found.rows)
            if end > len(vectors):
                vectors.resize_(int(_GROWTH * end), vectors.shape[1])
            vectors[len(images) : end] = torch.from_numpy(found.rows)
            images += [place] * len(found.rows)
            qualities.append(found.qualities)
        return vectors[: len(images)], torch.tensor(images).long(), np.concatenate(qualities)


def _shifts(extractor: Extractor, paths: Sequence[str], vectors: Tensor) -> Tensor:
    """Return how far another light and lens move the vectors of these files' leaves."""
    spec = extractor.spec
    read = reader_of(spec.preprocess)

    def relit_leaves(path: str) -> Sheet:
        sheet = read(path)
        return sheet._replace(leaves=[relit(leaf, spec.leaves) for leaf in sheet.leaves])

    once = Extraction(extractor.with_spec(views=1), relit_leaves)
    moved, _, _ = once.all_leaves(paths, "Relighting")
    if moved.shape != vectors.shape:
        raise InputError("an image changed while it was being read; run the command again")
    return moved.sub_(vectors)


def extract(
    extractor: Extractor, findings: Findings, samples: Sequence[Sample], relight: bool = True
) -> tuple[Gallery, list[str]]:
    """Return the gallery of some images, and a note on any in which no leaf was found.

    Args:
        extractor: On the device that is to run it.
        findings: What checking the images found.
        samples: The images. Each class needs a leaf, here or in the model that they are for.
        relight: Also find how another light would move each leaf, which takes one more view.
    """
    paths = [sample.path for sample in samples]
    vectors, images, qualities = Extraction(extractor).all_leaves(paths, "Fitting")
    coded = [sample._replace(group=group_code(sample.group)) for sample in samples]
    fingerprints = np.array([findings.fingerprints[path] for path in paths])
    gallery = Gallery.of_vectors(vectors, images, extractor.widths, coded, fingerprints)
    tuned = np.array(extractor.spec.tuned_on.among(samples), bool)
    gallery = replace(gallery, qualities=qualities, tuned=tuned)
    if relight:
        gallery = replace(gallery, shifts=_shifts(extractor, paths, vectors))
    empty = [sample for sample, count in zip(samples, gallery.leaf_counts) if not count]
    learned = {samples[place].label for place in images.tolist()} | set(findings.learned)
    if lost := [sample for sample in empty if sample.label not in learned or not len(images)]:
        raise InputError(
            f"{lost[0].path}: has no leaf, nor has any other image of {lost[0].label!r}; "
            "see `gaeor leaves`, or give --whole-image"
        )
    if any(note.startswith(NO_LEAF) for note in findings.notes):  # The check has named them.
        return gallery, []
    names = listing(findings.catalog.short(sample.path) for sample in empty)
    return gallery, [f"passed over images with no leaf ({len(empty)}): {names}"] if empty else []
