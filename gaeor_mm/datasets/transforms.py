"""Pipeline steps. Images are BGR between steps, as MMPretrain's own transforms expect."""

from typing import Any

import numpy as np
from mmcv.transforms import BaseTransform
from mmpretrain.registry import TRANSFORMS
from PIL import Image

from gaeor_mm.scans.batching import as_results
from gaeor_mm.scans.preprocess import NoLeafError, Preprocess


@TRANSFORMS.register_module()
class LoadScan(BaseTransform):
    """Reads ``img_path`` as every command does, and squashes it to a square or cuts out a leaf.

    An ``img`` that is already there, as MMPretrain's inferencer supplies, takes the file's place.

    Args:
        size: The square's side, or ``None`` to keep the image's own size.
        cache: Keep large scans at that size on disk, so that each is decoded once.
        interpolation: ``"bicubic"`` or ``"bilinear"``, both antialiased.
        leaves: Cut out the ``leaf`` that the data set names, or else the largest.
        draft: Decode a large JPEG no larger than is needed.
        masked: Make a cut-out carry its mask: only its ground has every channel at 245 or above.
    """

    def __init__(
        self,
        size: int | None = None,
        cache: bool = True,
        interpolation: str = "bicubic",
        leaves: bool = False,
        draft: bool = False,
        masked: bool = False,
    ) -> None:
        self.preprocess = Preprocess(size, interpolation, leaves, draft, masked=masked)
        self.cache = cache

    def transform(self, results: dict[str, Any]) -> dict[str, Any]:
        if "img" not in results:
            views = self.preprocess.load(results["img_path"], self.cache)
        elif not (views := self.preprocess.of_image(Image.fromarray(results["img"][..., ::-1]))):
            raise NoLeafError("no leaf was found in the image")
        if results.get("leaf"):
            return results | as_results(views[results["leaf"] - 1])
        largest = max(views, key=lambda v: (v.box[2] - v.box[0]) * (v.box[3] - v.box[1]))
        return results | as_results(largest)


@TRANSFORMS.register_module()
class RandomTurn(BaseTransform):
    """Turns the image by a random number of quarter turns: a leaf has no up on a scanner."""

    def transform(self, results: dict[str, Any]) -> dict[str, Any]:
        results["img"] = np.ascontiguousarray(np.rot90(results["img"], np.random.randint(4)))
        results["img_shape"] = results["img"].shape[:2]
        return results
