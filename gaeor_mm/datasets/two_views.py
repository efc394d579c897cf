"""CLE-ViT's pair of views of an image."""

import copy
from typing import Any

import numpy as np
from mmcv.transforms import BaseTransform
from mmengine.dataset import Compose
from mmpretrain.registry import TRANSFORMS

from gaeor_mm.errors import InputError


@TRANSFORMS.register_module()
class ShuffleParts(BaseTransform):
    """Cuts the image into ``parts`` by ``parts`` tiles, and lays them down in a random order."""

    def __init__(self, parts: int = 2) -> None:
        self.parts = parts

    def transform(self, results: dict[str, Any]) -> dict[str, Any]:
        image, parts = results["img"], self.parts
        if image.shape[0] % parts or image.shape[1] % parts:
            raise InputError(f"ShuffleParts: {parts} does not divide the size {image.shape[:2]}")
        tiles = [tile for row in np.vsplit(image, parts) for tile in np.hsplit(row, parts)]
        rows = np.random.permutation(len(tiles)).reshape(parts, parts)
        results["img"] = np.vstack([np.hstack([tiles[place] for place in row]) for row in rows])
        return results


@TRANSFORMS.register_module()
class TwoViews(BaseTransform):
    """Augments the image twice, and puts the first view above the second.

    As one image, the pair passes through MMPretrain's packing and scaling. ``img_shape`` stays
    that of one view.

    Args:
        both: The steps that each view goes through, with random draws of its own.
        second: The further steps of the second view.
    """

    def __init__(self, both: list[dict[str, Any]], second: list[dict[str, Any]]) -> None:
        self.first, self.second = Compose(both), Compose([*both, *second])

    def transform(self, results: dict[str, Any]) -> dict[str, Any]:
        first, second = (steps(copy.deepcopy(results)) for steps in (self.first, self.second))
        pair = np.vstack([first["img"], second["img"]])
        return first | {"img": pair, "img_shape": first["img"].shape[:2]}
