"""Pipeline steps. Images are BGR between steps, as MMPretrain's own transforms expect."""

from typing import Any

import cv2
import numpy as np
from mmcv.transforms import BaseTransform
from mmpretrain.registry import TRANSFORMS
from PIL import Image

from gaeor_mm.scans.cache import cached_scan
from gaeor_mm.scans.images import read_scan, squash


def swap_channels(pixels: np.ndarray) -> np.ndarray:
    return cv2.cvtColor(pixels, cv2.COLOR_RGB2BGR)


@TRANSFORMS.register_module()
class LoadScan(BaseTransform):
    """Reads ``img_path`` as every command does, and squashes it to a square.

    An ``img`` that is already there, as MMPretrain's inferencer supplies, is only resized.

    Args:
        size: The square's side, or ``None`` to keep the image's own size.
        cache: Keep large scans at that size on disk, so that each is decoded once.
        interpolation: ``"bicubic"`` or ``"bilinear"``, both antialiased.
    """

    def __init__(
        self, size: int | None = None, cache: bool = True, interpolation: str = "bicubic"
    ) -> None:
        self.size, self.cache, self.interpolation = size, cache, interpolation

    def transform(self, results: dict[str, Any]) -> dict[str, Any]:
        if "img" in results:
            results["img"] = squash(Image.fromarray(results["img"]), self.size, self.interpolation)
        else:
            read = cached_scan if self.cache else read_scan
            scan = read(results["img_path"], self.size, self.interpolation)
            results.update(img=swap_channels(scan.pixels), ori_shape=scan.shape)
        results["img_shape"] = results["img"].shape[:2]
        return results


@TRANSFORMS.register_module()
class RandomTurn(BaseTransform):
    """Turns the image by a random number of quarter turns: a leaf has no up on a scanner."""

    def transform(self, results: dict[str, Any]) -> dict[str, Any]:
        results["img"] = np.ascontiguousarray(np.rot90(results["img"], np.random.randint(4)))
        results["img_shape"] = results["img"].shape[:2]
        return results
