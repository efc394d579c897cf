"""Test pictures as another day's light or another camera would have taken them."""

import tempfile
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import numpy as np
from PIL import Image

from gaeor_mm.collection.extraction import Extraction
from gaeor_mm.collection.gallery import Gallery
from gaeor_mm.weights.extractors import pretrained_extractor


def _scaled(image: Image.Image, factors: tuple[float, float, float]) -> Image.Image:
    return Image.fromarray((np.asarray(image) * factors).clip(0, 255).astype(np.uint8))


def _coarser(image: Image.Image) -> Image.Image:
    small = image.resize((image.width // 3, image.height // 3), Image.Resampling.LANCZOS)
    return small.resize(image.size, Image.Resampling.BICUBIC)


CONDITIONS: dict[str, Callable[[Image.Image], Image.Image]] = {
    "a warm cast": lambda image: _scaled(image, (1.15, 1, 0.8)),
    "60% of the brightness": lambda image: _scaled(image, (0.6, 0.6, 0.6)),
    "a third of the detail": _coarser,
}


def changed(gallery: Gallery, condition: str) -> Gallery:
    """Return the gallery of the same images under one of ``CONDITIONS``."""
    with tempfile.TemporaryDirectory() as folder:
        paths = [str(Path(folder, f"{number}.png")) for number in range(len(gallery.samples))]
        for sample, path in zip(gallery.samples, paths):
            CONDITIONS[condition](Image.open(sample.path).convert("RGB")).save(
                path, compress_level=1
            )
        run = Extraction(pretrained_extractor(leaves=True))
        vectors, images, qualities = run.all_leaves(paths, condition)
    return replace(gallery, vectors=vectors, images=images, qualities=qualities)
